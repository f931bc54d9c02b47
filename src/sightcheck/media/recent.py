"""What was decoded lately, by content and never by path, so that rivals decode their source once."""

import copy
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Recent:
    """Drops the least recently used values past a number of bytes. Each caller gets a copy of its own."""

    def __init__(self, max_bytes: int, max_entries: int = 128) -> None:
        self.max_bytes, self.max_entries = max_bytes, max_entries
        self.clear()

    def clear(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def remember(self, key: Hashable, compute: Callable[[], T], size: Callable[[T], int]) -> T:
        with self._lock:
            if entry := self._entries.get(key):
                self._entries.move_to_end(key)
        value: T = entry[0] if entry else compute()
        if entry is None:
            if size(value) > self.max_bytes:
                return value
            with self._lock:
                self._entries[key] = (value, size(value))
                while len(self._entries) > self.max_entries or self._bytes() > self.max_bytes:
                    self._entries.popitem(last=False)
        return copy.deepcopy(value)

    def _bytes(self) -> int:
        return sum(size for _, size in self._entries.values())


recent = Recent(max_bytes=128 << 20)

if hasattr(os, "register_at_fork"):  # a forked worker may inherit the lock while another thread holds it
    os.register_at_fork(after_in_child=recent.clear)
