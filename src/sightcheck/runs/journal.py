"""What a run has done so far, kept in SQLite beside its output."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from sightcheck.errors import SightcheckError, UsageError
from sightcheck.types import RESULT_FORMAT, Verdict

COMMIT_SECONDS = 0.05
"""Batches quicker than this share a commit."""

# An exclusive connection is also the run's lock, and the system releases it however the run ends.
SETUP = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -8000;
CREATE TABLE IF NOT EXISTS verdicts (key TEXT PRIMARY KEY, verdict TEXT);
CREATE TABLE IF NOT EXISTS plan (position INTEGER PRIMARY KEY, key TEXT, failure TEXT);
CREATE TABLE IF NOT EXISTS files (name TEXT, digest TEXT, dataset TEXT, PRIMARY KEY (name, digest));
DELETE FROM plan;
"""


class Journal:
    """Verdicts by a hash of all that produced them, and this run's samples by position.

    A failure belongs to a position, so it ends with the run and the next one tries again.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db = sqlite3.connect(path, timeout=0.2)
        self._committed = time.monotonic()
        try:
            self._db.executescript(SETUP)
        except sqlite3.Error as error:
            self._db.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise UsageError(f"Another run is writing this output: it holds {path}.") from None
            raise self.trouble(error) from error

    def trouble(self, error: sqlite3.Error) -> SightcheckError:
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return UsageError(f"{self.path} is damaged ({error}). Delete it to score every row again.")
        return SightcheckError(
            f"Cannot write {self.path}: {error}. Check for a full disk, then run the same command to resume."
        )

    def close(self) -> None:
        with suppress(sqlite3.Error):  # On a full disk the last batch is lost, and is scored again.
            self._db.commit()
        self._db.close()

    def borrow(self, other: Path) -> None:
        """Take another journal's verdicts, unless a run holds it."""
        self._db.commit()
        with suppress(sqlite3.Error):
            self._db.execute("ATTACH ? AS other", (str(other),))
            try:
                with self._db:
                    self._db.execute("INSERT OR IGNORE INTO verdicts SELECT * FROM other.verdicts")
            finally:
                self._db.execute("DETACH other")

    def plan(self, position: int, key: str | None) -> bool:
        """Note the sample at a position. True when it already has a verdict."""
        key = key and f"{RESULT_FORMAT}{key}"
        self._db.execute("INSERT OR REPLACE INTO plan VALUES (?, ?, NULL)", (position, key))
        return bool(self._db.execute("SELECT 1 FROM verdicts WHERE key = ?", (key,)).fetchone())

    def record(self, verdicts: Iterable[tuple[int, Verdict]]) -> None:
        for position, verdict in verdicts:
            self._db.execute(
                "INSERT OR IGNORE INTO verdicts SELECT key, ? FROM plan WHERE position = ?"
                if verdict.status == "ok"
                else "UPDATE plan SET failure = ? WHERE position = ?",
                (verdict.model_dump_json(), position),
            )
        if time.monotonic() - self._committed > COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        self._db.commit()
        self._committed = time.monotonic()

    def verdicts(self, start: int = 0) -> Iterator[str]:
        """This run's verdicts as JSON, in order, from a position up to the first that is not there yet."""
        query = (
            "SELECT coalesce(failure, verdict) FROM plan LEFT JOIN verdicts USING (key) "
            "WHERE position >= ? ORDER BY position"
        )
        return takewhile(bool, (verdict for (verdict,) in self._db.execute(query, (start,))))

    def claim(self, name: str, digest: str, dataset: str) -> None:
        self._db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", (name, digest, dataset))
        self.commit()

    def written_from(self, name: str, digest: str) -> str | None:
        """The dataset from which a run wrote exactly this file, if one did."""
        query = "SELECT dataset FROM files WHERE name = ? AND digest = ?"
        found = self._db.execute(query, (name, digest)).fetchone()
        return found[0] if found else None
