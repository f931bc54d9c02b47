"""The one dataset reader."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from sightcheck.errors import UsageError
from sightcheck.runs import formats
from sightcheck.runs.columns import Columns
from sightcheck.runs.row import VERDICT_KEYS, Row, stored_verdict
from sightcheck.types import RESULT_FORMAT


class Dataset:
    """A JSON Lines, CSV or Parquet file, streamed afresh each time it is iterated.

    `columns` maps our names to the file's: `{"instruction": "prompt"}`. Opening reads the file once,
    and raises UsageError for missing columns, duplicate ids, or results in a newer format.
    """

    def __init__(
        self, path: str | Path, columns: Mapping[str, str] | None = None, *, need_candidate: bool = True
    ) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            why = "is not a regular file" if self.path.exists() else "does not exist"
            raise UsageError(f"{path} {why}. Give a JSON Lines, CSV or Parquet file.")
        self.folder = self.path.parent.resolve()
        self.names: set[str] = set()
        """Our names for the columns that some row has."""
        self.pairs = 0
        """How many rows have the columns of a preference row."""
        self._columns, self._need_candidate = Columns(columns), need_candidate
        self._version = self._current_version()
        self._length = 0
        self._check()

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Row]:
        return self._rows(skim=False)

    def _rows(self, skim: bool) -> Iterator[Row]:
        self._check_unchanged()
        lines = formats.read(self.path, self._columns.knows, skim=skim)
        for number, (line, fields, error) in enumerate(lines, 1):
            if number % 1000 == 0:  # Results appended to their own dataset would never let it end.
                self._check_unchanged()
            names = {} if error else self._columns.match(tuple(fields))
            yield Row(fields, names, self.folder, number, line, error, self._need_candidate)
        self._check_unchanged()

    def _current_version(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def _check_unchanged(self) -> None:
        if self._current_version() != self._version:
            raise UsageError(f"{self.path} changed while it was being read. Run the command again.")

    def _check(self) -> None:
        first: Row | None = None
        # A nameless database spills to disk, so a million ids take no memory.
        with closing(sqlite3.connect("")) as db:
            db.execute("CREATE TABLE ids (id BLOB PRIMARY KEY, line INTEGER) WITHOUT ROWID")
            for row in self._rows(skim=True):
                self._length += 1
                self.pairs += "candidate_a" in row.names
                self.names.update(row.names)
                if first is None or (first.error and not row.error):
                    first = row
                self._check_format(row)
                if row.get("id") is not None:
                    self._check_id(row, db)
        if first is None:
            raise UsageError(f"{self.path} has no rows.")
        if first.error:
            raise UsageError(
                f"No row of {self.path} can be read. Line {first.line} is {first.error}. "
                "A file is read as JSON Lines unless its name ends in .csv, .tsv or .parquet."
            )
        self._check_columns(first)

    def _check_id(self, row: Row, db: sqlite3.Connection) -> None:
        key = row.id.encode(errors="surrogatepass")
        if not db.execute("INSERT OR IGNORE INTO ids VALUES (?, ?)", (key, row.line)).rowcount:
            (earlier,) = db.execute("SELECT line FROM ids WHERE id = ?", (key,)).fetchone()
            raise UsageError(
                f"{self.path} has a duplicate id, {row.id!r}, on lines {earlier} and {row.line}. "
                "Make ids unique, or pass --column id= to number the rows."
            )

    def _check_format(self, row: Row) -> None:
        for key in VERDICT_KEYS:
            if key in row.fields and (verdict := stored_verdict(row.fields[key])):
                version = verdict.get("format", RESULT_FORMAT)
                if isinstance(version, int) and version > RESULT_FORMAT:
                    raise UsageError(
                        f"{self.path}, line {row.line}, holds a result in format {version}; "
                        f"this Sightcheck reads up to {RESULT_FORMAT}. Upgrade it."
                    )

    def _check_columns(self, first: Row) -> None:
        chosen = {name: theirs for name, theirs in self._columns.chosen.items() if theirs}
        needed = ["instruction", *chosen]
        if self._need_candidate and not self.names & {"candidate", "response"}:
            pair = ["candidate_a", "candidate_b"]
            needed += pair if self.names.intersection(pair) else ["candidate"]
        if missing := [name for name in dict.fromkeys(needed) if name not in self.names]:
            raise UsageError(
                f"{self.path} has no column {' or '.join(repr(chosen.get(name, name)) for name in missing)}. "
                f"It has {', '.join(map(repr, first.fields)):.400}. "
                f"Say which to use with --column {missing[0]}=YOUR_COLUMN."
                + " For text to judge, name the response."
                * (missing[0] == "candidate")
            )
