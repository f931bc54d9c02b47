"""The one cache: JSON values under a hash of everything that produced them."""

import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from platformdirs import user_cache_dir

T = TypeVar("T")


def digest(*parts: object) -> str:
    """A stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def cache_folder() -> Path:
    return Path(os.environ.get("SIGHTCHECK_CACHE") or user_cache_dir("sightcheck"))


class Cache:
    """Safe to share between threads, and its file between processes."""

    def __init__(self, folder: Path | None = None) -> None:
        folder = folder or cache_folder()
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._lock = threading.Lock()
        path = folder / "cache.sqlite"
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        # SQLite does not wait its turn to change the journal mode, so processes that start together must.
        with FileLock(folder / "cache.lock"):
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT)"
            )

    def get(self, key: str) -> Any | None:
        with self._lock:
            row = self._db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def set(self, key: str, value: object) -> None:
        with self._lock:
            self._db.execute("INSERT OR REPLACE INTO entries VALUES (?, ?)", (key, json.dumps(value)))

    def remember(self, key: str, compute: Callable[[], T]) -> T:
        """The stored value, else `compute()`, which is stored unless it raises."""
        value: T | None = self.get(key)
        if value is None:
            value = compute()
            self.set(key, value)
        return value


def shared_cache() -> Cache:
    """This process's connection to the user's cache."""
    return _connect(cache_folder(), os.getpid())


@lru_cache(maxsize=4)
def _connect(folder: Path, process: int) -> Cache:
    return Cache(folder)
