"""Where a run writes. Files appear whole or not at all, and only ever replace the run's own."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from sightcheck.cache import cache_folder, digest
from sightcheck.errors import UsageError
from sightcheck.runs.dataset import Dataset
from sightcheck.runs.formats import check_json_lines_name
from sightcheck.runs.journal import Journal

FOLDER_JOURNAL = ".journal"


def _journal_of(file: Path) -> Path:
    return file.with_name(f".{file.name}.journal")


class Output:
    """Some files in one folder, and the journal that makes them. Enter it to hold them for a run."""

    journal: Journal

    def __init__(
        self,
        dataset: Dataset,
        folder: Path,
        names: Sequence[str],
        journal: Path,
        replaceable: Callable[[Path], bool] | None = None,
    ) -> None:
        self._replaceable = replaceable
        self.folder, self._names, self._dataset, self._journal_path = folder, names, dataset, journal
        # Relative, so that a dataset and its results can move together.
        self._origin = ascii(os.path.relpath(dataset.folder / dataset.path.name, folder.resolve()))

    @classmethod
    def file(cls, dataset: Dataset, path: Path) -> Self:
        check_json_lines_name(path)
        return cls(dataset, path.parent, [path.name], _journal_of(path))

    @classmethod
    def files(
        cls,
        dataset: Dataset,
        folder: Path,
        names: Sequence[str],
        *,
        replaceable: Callable[[Path], bool] | None = None,
    ) -> Self:
        """`replaceable` tells a file that may be replaced although this run did not write it."""
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"{folder} is a file. The output is a folder.")
        return cls(dataset, folder, names, folder / FOLDER_JOURNAL, replaceable)

    @classmethod
    def stream(cls, dataset: Dataset, judge: str) -> Self:
        """No files: the journal goes in the cache, and paths start at the working folder."""
        journal = cache_folder() / "runs" / f"{digest(str(dataset.path.resolve()), judge)}.journal"
        return cls(dataset, Path(), [], journal)

    def __enter__(self) -> Self:
        if not self._journal_path.exists():
            self._check(self._names, None)  # A refusal leaves nothing behind.
        self._journal_path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(self._journal_path.parent, os.W_OK):
            raise UsageError(f"Cannot write in {self._journal_path.parent}. Choose another output.")
        self.journal = Journal(self._journal_path)
        try:
            self._check(self._names, self.journal)
        except BaseException:
            self.journal.close()
            raise
        # The dataset may be an earlier run's results, whose probabilities are then used again.
        for other in _journal_of(self._dataset.path), self._dataset.folder / FOLDER_JOURNAL:
            if other.is_file() and not other.samefile(self._journal_path):
                self.journal.borrow(other)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.journal.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise self.journal.trouble(error) from error

    @contextmanager
    def replacing(self, names: Sequence[str], *, derived: Sequence[str] = ()) -> Iterator[list[Path]]:
        """Paths to write, which then take these names. If that changes anything, `derived` files go."""
        drafts = [self.folder / f".{name}.partial" for name in names]
        try:
            _remove(drafts)  # A killed run leaves them.
            yield drafts
            old, new = self._check([*names, *derived], self.journal), list(map(_digest, drafts))
            if old[: len(new)] == new:
                return
            for name, draft, content in zip(names, drafts, new, strict=True):
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
                self.journal.claim(name, content, self._origin)
            # All old files go before a new one comes, so that a kill cannot leave two runs' results together.
            _remove(self.folder / name for name in (*derived, *names[1:]))
            for name, draft in zip(names, drafts, strict=True):
                draft.replace(self.folder / name)
        finally:
            _remove(drafts)

    def _check(self, names: Sequence[str], journal: Journal | None) -> list[str | None]:
        """Each file's digest, or None if it is absent. Raises UsageError for one that must stay."""
        digests: list[str | None] = []
        for path in (self.folder / name for name in names):
            if not path.exists():
                digests.append(None)
                continue
            if not path.is_file() or path.samefile(self._dataset.path):
                what = "the input" if path.is_file() else "not a regular file"
                raise UsageError(f"{path} is {what}. Choose another output.")
            digests.append(content := _digest(path))
            if self._replaceable and self._replaceable(path):
                continue
            origin = journal and journal.written_from(path.name, content)
            if origin != self._origin and path.stat().st_size:
                what = f"holds the results of {origin}" if origin else "exists, and is not as a run left it"
                raise UsageError(f"{path} {what}. Move or delete it, or choose another output.")
        return digests


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
