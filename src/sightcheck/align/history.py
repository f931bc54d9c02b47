"""A judge folder's history: every version whole, with its diff and the labels that it has learnt from."""

import difflib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from sightcheck.align.agreement import Gain
from sightcheck.align.labels import Label, read_labels, write_labels
from sightcheck.align.loop import Attempt
from sightcheck.cache import cache_folder, digest
from sightcheck.errors import UsageError
from sightcheck.judge import JudgeFolder
from sightcheck.judge.folder import BUILT_IN
from sightcheck.types import Record


class Entry(Record):
    what: str
    parent: int | None = None
    """Where a rollback goes from here."""
    gain: Gain | None = None
    attempts: list[Attempt] = []


class History:
    """`history/N/` holds `judge/`, `changes.diff`, `version.json` and `labels.jsonl`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._root = folder, folder / "history"

    def __len__(self) -> int:
        count = 0
        while (self.path(count) / "version.json").is_file():
            count += 1
        return count

    def path(self, version: int) -> Path:
        return self._root / str(version)

    def entry(self, version: int) -> Entry:
        path = self.path(version) / "version.json"
        try:
            return Entry.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise UsageError(f"{path} is damaged: {error.errors()[0]['msg']}") from None

    @contextmanager
    def held(self, start: str | None = None) -> Iterator[None]:
        """Refuses a folder in use, or one that is not empty, not ours, and not the judge named as `start`."""
        folder = self.folder.resolve()
        in_place = start is not None and Path(start).resolve() == folder and (folder / "judge.toml").is_file()
        if folder.is_relative_to(BUILT_IN.resolve()) or (folder.exists() and not folder.is_dir()):
            raise UsageError(f"{self.folder} cannot hold a judge. Choose another output.")
        if not len(self) and folder.exists():
            found = {path.name for path in folder.iterdir()}
            begun = found == {"history"} and {path.name for path in self._root.iterdir()} <= {"new"}
            if found and not begun and (not in_place or "history" in found):
                raise UsageError(
                    f"{self.folder} is not empty, and `align` did not make it. Choose another output, "
                    "or give it as --judge too if it is a judge to improve in place."
                )
        if links := [p for p in (*folder.glob("*"), *self._root.glob("*")) if p.is_symlink()]:
            raise UsageError(f"{links[0]} is a link. Copy it in, so that nothing is written elsewhere.")
        try:
            with FileLock(cache_folder() / "locks" / f"{digest(str(folder))}.lock", timeout=0):
                self._finish()
                yield
        except Timeout:
            raise UsageError(f"Another command is changing {self.folder}. Wait for it to end.") from None

    def labels(self) -> list[Label]:
        """Those that the current version has learnt from."""
        path = self.path(len(self) - 1) / "labels.jsonl"
        if not len(self) or not path.is_file():
            return []
        found = read_labels([path])
        if found.failures:
            raise UsageError(
                f"An earlier label cannot be checked. {found.failures[0]}\n"
                "Put its media back, or delete its line."
            )
        return found.labels

    def save(
        self,
        start: JudgeFolder,
        new: JudgeFolder,
        labels: Sequence[Label],
        gain: Gain,
        attempts: Sequence[Attempt],
    ) -> int:
        """Make `new` the folder's judge, and return its version."""
        if len(self):
            self._keep_edits()
        else:
            self._add(start, Entry(what="the judge that it started from"))
        batch = f"version {len(self)}"
        named = [label if label.batch else replace(label, batch=batch) for label in labels]
        what = f"aligned to {sum(not label.seen for label in labels)} new labels"
        return self._add(
            new, Entry(what=what, parent=len(self) - 1, gain=gain, attempts=list(attempts)), named
        )

    def roll_back(self, to: int | None = None) -> int:
        """Make an earlier version the folder's judge, by default the one before this. Returns which."""
        if not len(self):
            raise UsageError(f"{self.folder} has no history. Only `sightcheck align` makes one.")
        if to is not None and not 0 <= to < len(self):
            raise UsageError(f"{self.folder} has versions 0 to {len(self) - 1}, not {to}.")
        self._keep_edits()
        if to is None and (to := self.entry(len(self) - 1).parent) is None:
            raise UsageError(f"{self.folder} is the judge that it started from. Nothing came before.")
        self._add(
            self._judge(to), Entry(what=f"rolled back to version {to}", parent=self.entry(to).parent), to
        )
        return to

    def _judge(self, version: int) -> JudgeFolder:
        return JudgeFolder.read(self.path(version) / "judge")

    def _keep_edits(self) -> None:
        last = len(self) - 1
        if (edited := JudgeFolder.read(self.folder)) != self._judge(last):
            self._add(edited, Entry(what="edited by hand", parent=last), last)

    def _add(self, judge: JudgeFolder, entry: Entry, labels: Sequence[Label] | int = ()) -> int:
        """`labels` may be the version whose labels these are."""
        version, draft = len(self), self._root / "new"
        shutil.rmtree(draft, ignore_errors=True)
        judge.write(draft / "judge")
        if isinstance(labels, int):
            if (earlier := self.path(labels) / "labels.jsonl").is_file():
                shutil.copy(earlier, draft)
        elif labels:
            write_labels(labels, draft / "labels.jsonl")
        if version:
            changes = difference(self.path(version - 1) / "judge", draft / "judge")
            (draft / "changes.diff").write_text(changes, encoding="utf-8")
        (draft / "version.part").write_text(entry.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (draft / "version.part").rename(draft / "version.json")
        self._finish()
        return version

    def _finish(self) -> None:
        """A complete draft becomes the judge. After a crash half way, the next command does it again."""
        draft = self._root / "new"
        if (draft / "version.json").is_file():
            JudgeFolder.read(draft / "judge").write(self.folder)
            draft.rename(self.path(len(self)))


def difference(old: Path, new: Path) -> str:
    """A unified diff of two written judge folders."""

    def lines(path: Path) -> list[str]:
        return path.read_text(encoding="utf-8").splitlines(keepends=True) if path.is_file() else []

    names = sorted({p.relative_to(side) for side in (old, new) for p in side.rglob("*") if p.is_file()})
    diffs = (difflib.unified_diff(lines(old / n), lines(new / n), f"a/{n}", f"b/{n}") for n in names)
    return "".join(line for diff in diffs for line in diff)
