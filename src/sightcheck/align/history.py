"""A judge folder's history: every version whole, with its diff and the labels that it has learnt from."""

import difflib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from sightcheck.align.agreement import Gain
from sightcheck.align.alignment import Outcome
from sightcheck.align.labels import Label, read_labels, write_labels
from sightcheck.align.loop import Attempt
from sightcheck.cache import cache_folder, digest
from sightcheck.errors import UsageError
from sightcheck.judge import JudgeFolder
from sightcheck.judge.folder import BUILT_IN, PARTS
from sightcheck.types import Record

FILES = tuple(f"{name}.toml" for name in (*PARTS, "judge"))
"""Without the last, a folder is no judge. So one that is half written cannot be loaded."""


class Entry(Record):
    what: str
    parent: int | None = None
    """Where a rollback goes from here."""
    gain: Gain | None = None
    attempts: list[Attempt] = []


class History:
    """`JUDGE-history/N/` holds `judge/`, `changes.diff`, `version.json` and `labels.jsonl`.

    It lies beside the judge, since people share a judge, and labels, notes and paths are private.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.root = folder, beside(folder, "history")
        self._draft = self.root / "new"

    def __len__(self) -> int:
        versions = (int(path.name) for path in self.root.glob("*") if path.name.isdecimal())
        return max(versions, default=-1) + 1

    def path(self, version: int) -> Path:
        return self.root / str(version)

    def entry(self, version: int) -> Entry:
        path = self.path(version) / "version.json"
        try:
            return Entry.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise UsageError(f"{path} is damaged: {error.errors()[0]['msg']}") from None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Refuses a folder that is in use, or not ours to write. Finishes a change that was cut short."""
        folder = self.folder.resolve()
        if folder.is_relative_to(BUILT_IN.resolve()) or (folder.exists() and not folder.is_dir()):
            raise UsageError(f"{self.folder} cannot hold a judge. Choose another output.")
        if set(self.root.glob("*")) - {self._draft} and not any(self.root.glob("*/version.json")):
            raise UsageError(f"{self.root} is in the way of the judge's history. Choose another output.")
        if links := [
            p for p in (*_texts(folder), *folder.glob("library"), *self.root.glob("*")) if p.is_symlink()
        ]:
            raise UsageError(f"{links[0]} is a link. Copy it in, so that nothing is written elsewhere.")
        try:
            lock = FileLock(cache_folder() / "locks" / f"{digest(str(folder))}.lock").acquire(timeout=0)
        except Timeout:
            raise UsageError(f"Another command is changing {self.folder}. Wait for it to end.") from None
        with lock:
            self._finish()
            try:
                yield
            finally:
                self._finish()  # after Ctrl-C

    def check_output(self, start: str) -> None:
        """Refuses a folder that is not empty, not ours, and not the judge to `start` from."""
        is_judge = (self.folder / "judge.toml").is_file()
        if len(self) and not is_judge:
            raise UsageError(
                f"{self.folder} is gone, but {self.root} remains. Delete that to start afresh, or get the "
                f"judge back: sightcheck rollback {self.folder} --to {len(self) - 1}"
            )
        in_place = is_judge and Path(start).resolve() == self.folder.resolve()
        if not len(self) and not in_place and any(self.folder.glob("*")):
            raise UsageError(
                f"{self.folder} is not empty, and has no history from `align` beside it. Choose another "
                "output, or give it as --judge too if it is a judge to improve in place."
            )

    def labels(self) -> list[Label]:
        """Those that the current version has learnt from."""
        path = self.path(len(self) - 1) / "labels.jsonl"
        if not path.is_file():
            return []
        found = read_labels([path])
        if found.failures:
            raise UsageError(
                f"An earlier label cannot be checked. {found.failures[0]}\n"
                "Put its media back, or delete its line."
            )
        return found.labels

    def save(self, start: JudgeFolder, outcome: Outcome, home: Path) -> int:
        """Make the outcome the folder's judge, and return its version. `start` was read from `home`."""
        if (self.folder / "judge.toml").is_file():
            self._keep_edits()
        else:
            start.write(self._begin(self.folder), weights=False)
            for name in filter(None, (start.model, start.writer)):
                if (home / name).is_dir() and (home / name).resolve().is_relative_to(home.resolve()):
                    shutil.copytree(home / name, self._draft / "weights" / name, dirs_exist_ok=True)
            self._commit(Entry(what="the judge that it started from"))
        outcome.folder.write(self._begin(self.folder), weights=False)
        named = [
            each if each.batch else replace(each, batch=f"version {len(self)}") for each in outcome.labels
        ]
        write_labels(named, self._draft / "labels.jsonl")
        what = f"aligned to {sum(not label.seen for label in named)} new labels"
        self._commit(
            Entry(what=what, parent=len(self) - 1, gain=outcome.gain, attempts=list(outcome.attempts))
        )
        return len(self) - 1

    def roll_back(self, to: int | None = None) -> int:
        """Make an earlier version the folder's judge, by default the one before this. Returns which."""
        if not len(self):
            raise UsageError(f"{self.folder} has no history. `sightcheck align` keeps one in {self.root}.")
        if to is not None and not 0 <= to < len(self):
            raise UsageError(f"{self.folder} has versions 0 to {len(self) - 1}, not {to}.")
        self._keep_edits()
        if to is None and (to := self.entry(len(self) - 1).parent) is None:
            raise UsageError(f"{self.folder} is the judge that it started from. Nothing came before.")
        entry = Entry(what=f"rolled back to version {to}", parent=self.entry(to).parent)
        JudgeFolder.read(self.path(to) / "judge")  # which refuses one that is damaged
        self._begin(self.path(to) / "judge", labels_of=to)
        self._commit(entry)
        return to

    def _keep_edits(self) -> None:
        """As they were typed, even if they broke the judge."""
        last = len(self) - 1
        if _texts(self.folder) and difference(self.path(last) / "judge", self.folder):
            self._begin(self.folder, labels_of=last)
            self._commit(Entry(what="written by hand", parent=last if len(self) else None))

    def _begin(self, judge: Path, labels_of: int | None = None) -> Path:
        """A draft of the next version, which starts as a copy of `judge`."""
        shutil.rmtree(self._draft, ignore_errors=True)
        _copy_judge(judge, self._draft / "judge")
        if labels_of is not None and (labels := self.path(labels_of) / "labels.jsonl").is_file():
            shutil.copy(labels, self._draft)
        return self._draft / "judge"

    def _commit(self, entry: Entry) -> None:
        if len(self):
            changes = difference(self.path(len(self) - 1) / "judge", self._draft / "judge")
            (self._draft / "changes.diff").write_text(changes, encoding="utf-8")
        (self._draft / "version.part").write_text(entry.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (self._draft / "version.part").rename(self._draft / "version.json")
        self._finish()

    def _finish(self) -> None:
        """A complete draft becomes the judge. After a crash half way, the next command does it again."""
        if (self._draft / "version.json").is_file():
            self.folder.mkdir(parents=True, exist_ok=True)
            for weights in self._draft.glob("weights/*"):
                shutil.move(weights, self.folder / weights.name)
            _copy_judge(self._draft / "judge", self.folder)
            self._draft.rename(self.path(len(self)))


def beside(folder: Path, what: str) -> Path:
    """`my-judge-history`, for `my-judge`."""
    return Path(f"{folder.resolve()}-{what}")


def difference(old: Path, new: Path) -> str:
    """A unified diff of two written judge folders."""

    def lines(path: Path) -> list[str]:
        return path.read_text("utf-8", errors="replace").splitlines(keepends=True) if path.is_file() else []

    names = sorted({path.relative_to(side) for side in (old, new) for path in _texts(side)})
    diffs = (difflib.unified_diff(lines(old / n), lines(new / n), f"a/{n}", f"b/{n}") for n in names)
    return "".join(line for diff in diffs for line in diff)


def _texts(judge: Path) -> list[Path]:
    return [
        path for path in (*(judge / name for name in FILES), *judge.glob("library/**/*")) if path.is_file()
    ]


def _copy_judge(source: Path, target: Path) -> None:
    """In place of the judge that was there. Whatever else the target holds stays."""
    target.mkdir(parents=True, exist_ok=True)
    for name in reversed(FILES):
        (target / name).unlink(missing_ok=True)
    shutil.rmtree(target / "library", ignore_errors=True)
    if (source / "library").is_dir():
        shutil.copytree(source / "library", target / "library", symlinks=True)
    for name in FILES:
        if (source / name).is_file():
            shutil.copyfile(source / name, target / name)
