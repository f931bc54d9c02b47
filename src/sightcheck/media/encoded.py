"""The bytes of a media file, on disk or in memory."""

import hashlib
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sightcheck.errors import MediaError


class Encoded:
    """Always gives the bytes it was made from: a file that has changed since is an error."""

    def __init__(self, content: Path | bytes, name: str) -> None:
        self.name = name = writable(name)
        self._content = content.absolute() if isinstance(content, Path) else content
        with self._open() as file:
            self._stamp = _stamp(file)
            self.digest = _hash(file)
            self.size = file.seek(0, os.SEEK_END)
        if not self.size:
            raise MediaError(f"{name} is empty")

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with self._open() as file:
            self._check_unchanged(file)
            try:
                yield file
            finally:
                self._check_unchanged(file)

    def _open(self) -> BinaryIO:
        if isinstance(self._content, bytes):
            return io.BytesIO(self._content)
        try:
            if not stat.S_ISREG(self._content.stat().st_mode):  # opening a pipe would wait for ever
                raise MediaError(f"{self.name} is not a file")
            file = io.FileIO(self._content)
            file.name = ""  # or FFmpeg would go by the extension
            return io.BufferedReader(file)
        except FileNotFoundError:
            raise MediaError(f"{self.name} does not exist") from None
        except (OSError, ValueError) as error:
            raise MediaError(f"{self.name} cannot be read: {cause(error)}") from error

    def _check_unchanged(self, file: BinaryIO) -> None:
        if not file.closed and (stamp := _stamp(file)) != self._stamp:
            if _hash(file) != self.digest:
                raise MediaError(f"{self.name} changed on disk while it was being judged")
            self._stamp = stamp
            file.seek(0)


def writable(text: str) -> str:
    """A file's name need not be valid Unicode, but a verdict's error must."""
    return text.encode(errors="backslashreplace").decode()


def cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)


def _stamp(file: BinaryIO) -> tuple[int, ...]:
    if isinstance(file, io.BytesIO):
        return ()
    status = os.fstat(file.fileno())
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _hash(file: BinaryIO) -> str:
    file.seek(0)
    content = hashlib.sha256()
    while block := file.read(1 << 20):
        content.update(block)
    return content.hexdigest()[:32]
