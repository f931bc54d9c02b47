"""The one cache: JSON values under a hash of everything that produced them."""

import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from platformdirs import user_cache_dir

from sightcheck.errors import UsageError

T = TypeVar("T")

DEFAULT_GB = 10.0
TRIM_EVERY = 1000
"""Entries. A full cache drops twice that many, so no write waits long."""


def digest(*parts: object) -> str:
    """A stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def cache_folder() -> Path:
    return Path(os.environ.get("SIGHTCHECK_CACHE") or user_cache_dir("sightcheck"))


def _most_bytes() -> float:
    text = os.environ.get("SIGHTCHECK_CACHE_GB") or DEFAULT_GB
    with suppress(ValueError):
        if (gigabytes := float(text)) > 0:
            return gigabytes * 1e9
    raise UsageError(f"SIGHTCHECK_CACHE_GB must be a positive number, not {text!r}.")


class Cache:
    """Safe to share between threads, and its file between processes. When full, it drops the oldest."""

    def __init__(self, folder: Path | None = None) -> None:
        folder = folder or cache_folder()
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._lock, self._most_bytes = threading.Lock(), _most_bytes()
        self._path = folder / "cache.sqlite"
        # SQLite does not wait its turn to change the journal mode, so processes that start together must.
        with FileLock(folder / "cache.lock"), self._held():
            self._db = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT)"
            )

    def get(self, key: str) -> Any | None:
        with self._held():
            row = self._db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def set(self, key: str, value: object) -> None:
        with self._held():
            added = self._db.execute("INSERT OR REPLACE INTO entries VALUES (?, ?)", (key, json.dumps(value)))
            if (added.lastrowid or 0) % TRIM_EVERY == 0 and self._bytes_in_use() > self._most_bytes:
                self._db.execute(
                    "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY rowid LIMIT ?)",
                    (2 * TRIM_EVERY,),
                )

    def remember(self, key: str, compute: Callable[[], T]) -> T:
        """The stored value, else `compute()`, which is stored unless it raises."""
        value: T | None = self.get(key)
        if value is None:
            value = compute()
            self.set(key, value)
        return value

    @contextmanager
    def _held(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            remedy = "Check for a full disk. Delete it if it is damaged, or move SIGHTCHECK_CACHE."
            raise UsageError(f"Cannot use the cache {self._path}: {error}. {remedy}") from error

    def _bytes_in_use(self) -> int:
        pragmas = ("page_count", "freelist_count", "page_size")
        pages, free, size = (self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in pragmas)
        return int((pages - free) * size)


def shared_cache() -> Cache:
    """This process's connection to the user's cache."""
    return _connect(cache_folder(), os.getpid())


@lru_cache(maxsize=4)
def _connect(folder: Path, process: int) -> Cache:
    return Cache(folder)
