"""The labels file: at every moment a whole dataset, with each label once."""

import json
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock
from typing import Any, Self

from filelock import FileLock, Timeout

from sightcheck.errors import SampleError, UsageError
from sightcheck.runs import Row, to_json
from sightcheck.runs.cells import explain
from sightcheck.runs.formats import check_json_lines_name
from sightcheck.serve.review.items import STANDARD_NAMES, Item, Key, Label, identify

LABELS_FORMAT = 1
MARK = b'{"labels_format": '


class LabelFile:
    """Enter it to hold the file for one sitting. A new label is appended; a change replaces the file."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        check_json_lines_name(path)
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a regular file. Choose another output.")
        self.batch = datetime.now(UTC).isoformat(timespec="milliseconds")
        self.rows: dict[Key, Row] = {}
        self.aside: Path | None = None
        """Where lines were put that were unfinished, or replaced by a later one, if there were any."""
        self._holder, self._saving = FileLock(self._beside("lock"), timeout=0), Lock()

    def __enter__(self) -> Self:
        self._read()  # A refusal leaves nothing behind.
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._holder.acquire()
        except Timeout:
            raise UsageError(f"Another review is writing {self.path}. Stop it, or choose another.") from None
        try:
            self._load()
        except BaseException:
            self._holder.release()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._holder.release()

    def label(self, key: Key) -> Label:
        return Label.of(row) if (row := self.rows.get(key)) else Label()

    def save(self, item: Item, label: Label) -> None:
        """On disk when this returns. An empty label takes the item out of the file."""
        with self._saving:
            if self._stamp() != self._seen:  # Someone edited it, or the last save failed half way.
                self._load()
            earlier = self.rows.get(item.key)
            if label == Label():
                self._replace({key: row for key, row in self.rows.items() if key != item.key})
                return
            name = earlier.fields["label_of"] if earlier else self._free_name(item)
            batch = earlier.fields.get("batch") if earlier and Label.of(earlier) == label else self.batch
            fields = {"labels_format": LABELS_FORMAT, "id": name, "label_of": name, "batch": batch}
            row = self._row(fields | item.fields(label, self.path.parent, earlier))
            if earlier:
                self._replace(self.rows | {item.key: row})
            else:
                _write(self.path, "ab", _line(row))
                self._saved(self.rows | {item.key: row})

    def _free_name(self, item: Item) -> str:
        """Another dataset may have used the id, and its label must not be replaced."""
        taken = any(row.id == item.id for row in self.rows.values())
        return f"{item.id}@{''.join(part[:8] for part in item.key)}" if taken else item.id

    def _load(self) -> None:
        rows, dropped = self._read()
        if dropped:
            self.aside = self._beside("aside")
            _write(self.aside, "ab", dropped)
        self._replace(rows)

    def _read(self) -> tuple[dict[Key, Row], bytes]:
        """The labels that count, and the lines that do not."""
        found: list[tuple[Key, Row]] = []
        torn = b""
        if not self.path.exists():
            return {}, torn
        with self.path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    fields = json.loads(line)
                except (ValueError, RecursionError):
                    if not line.strip():
                        continue
                    # A power cut can leave zeros where the line was to go.
                    start = line.rstrip(b"\0")[: len(MARK)]
                    if not line.endswith(b"\n") and MARK.startswith(start) and (found or start):
                        torn = line + b"\n"
                        continue
                    fields = None
                found.append(self._checked(fields, number))
        rows = dict({str(row.fields["label_of"]): (key, row) for key, row in found}.values())
        return rows, b"".join(_line(row) for key, row in found if rows.get(key) is not row) + torn

    def _checked(self, fields: Any, number: int) -> tuple[Key, Row]:
        if not isinstance(fields, dict) or not {"labels_format", "label_of"} <= fields.keys():
            raise UsageError(
                f"Line {number} of {self.path} is not a label that a review wrote. "
                "Choose another output, or mend that line."
            )
        if (version := fields["labels_format"]) != LABELS_FORMAT:
            raise UsageError(
                f"{self.path} holds labels in format {version}; "
                f"this Sightcheck reads {LABELS_FORMAT}. Upgrade it."
            )
        row = self._row(fields, number)
        try:
            Label.of(row)
            return identify(row.samples())[1], row
        except (ValueError, SampleError) as error:
            why = explain(error) if isinstance(error, ValueError) else str(error)
            raise UsageError(
                f"Mend line {number} of {self.path}: {why.removeprefix(f'line {number}: ')}"
            ) from error

    def _row(self, fields: dict[str, Any], line: int = 1) -> Row:
        return Row(fields, STANDARD_NAMES.match(tuple(fields)), self.path.parent, line, line)

    def _replace(self, rows: dict[Key, Row]) -> None:
        content, draft = b"".join(map(_line, rows.values())), self._beside("partial")
        if content != (self.path.read_bytes() if self.path.exists() else b""):
            _write(draft, "wb", content)
            shutil.copymode(self.path, draft)
            draft.replace(self.path)
        self._saved(rows)

    def _saved(self, rows: dict[Key, Row]) -> None:
        if os.name == "posix":  # A new name is safe only once its folder is on disk too.
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        self.rows, self._seen = rows, self._stamp()

    def _stamp(self) -> tuple[int, ...]:
        status = self.path.stat() if self.path.exists() else None
        return (status.st_ino, status.st_size, status.st_mtime_ns) if status else ()

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f".{self.path.name}.{suffix}")


def _line(row: Row) -> bytes:
    return f"{to_json(row.fields)}\n".encode(errors="backslashreplace")


def _write(path: Path, mode: str, content: bytes) -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
