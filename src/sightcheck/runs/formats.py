"""JSON Lines, CSV and Parquet as streams of dictionaries, and dictionaries back to JSON Lines."""

import base64
import csv
import datetime
import io
import json
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from sightcheck.errors import UsageError
from sightcheck.runs.cells import parse_json

CSV_SUFFIXES = (".csv", ".tsv")
PARQUET_SUFFIXES = (".parquet", ".pq")
HEADER_WITHIN = 50
"""Lines searched for a CSV file's header."""
LONGEST_HEADER = 2**20
LONGEST_CELL = 2**27
LONGEST_LINE = 2**29
"""All three in characters."""
REREADS = 10
"""How many times over, on average, unclosed quotes may have a CSV file's lines read again."""


class Line(NamedTuple):
    """One record. A line that cannot be read has an `error`, and keeps its text in `fields`."""

    number: int
    fields: dict[str, Any]
    error: str = ""


def read(path: Path, known: Callable[[str], bool], *, skim: bool = False) -> Iterator[Line]:
    """`known` tells a CSV header from a title. With `skim`, embedded media may be left unread."""
    suffix = path.suffix.lower()
    if suffix in PARQUET_SUFFIXES:
        yield from _read_parquet(path, skim)
        return
    # Undecodable bytes survive as surrogates, so that they cost one row and not the file.
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        yield from _read_csv(file, known) if suffix in CSV_SUFFIXES else _read_json_lines(file)


def check_json_lines_name(output: Path) -> None:
    if not output.name or output.suffix.lower() in CSV_SUFFIXES + PARQUET_SUFFIXES:
        raise UsageError(f"The output is JSON Lines, so {output} would be misnamed. End it in .jsonl.")


def to_json(fields: Mapping[str, Any]) -> str:
    """One line of strict JSON. Bytes become data URIs; NaN null; dates, decimals and infinity text."""
    try:
        return _ENCODER.encode(fields)
    except ValueError:
        loose = json.dumps(fields, default=_as_text)
        return _ENCODER.encode(json.loads(loose, parse_constant=lambda name: None if name == "NaN" else name))


def create(path: Path) -> TextIO:
    """A file for `to_json` lines. Half a surrogate pair is written as its JSON escape."""
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n")


def standard_output() -> TextIO:
    """Standard output, encoded as `create` does whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    return sys.stdout


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return "data:application/octet-stream;base64," + base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_text)


def _bad_line(number: int, text: str, why: str) -> Line:
    text = text.rstrip("\r\n").encode(errors="surrogateescape").decode(errors="backslashreplace")
    return Line(number, {"line": number, "text": text}, why)


def _explain(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "not UTF-8 text; save the file as UTF-8"
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON at character {error.pos + 1} ({error.msg.removesuffix(' at')})"
    return f"not valid CSV ({error}); check its quotes" if isinstance(error, csv.Error) else str(error)


def _lines(file: TextIO) -> Iterator[str]:
    for number, text in enumerate(iter(lambda: file.readline(LONGEST_LINE + 1), ""), 1):
        if len(text) > LONGEST_LINE:
            raise UsageError(
                f"Line {number} of {file.name} has over {LONGEST_LINE:,} characters. "
                "Write one row a line, and give large media as paths."
            )
        yield text


def _read_json_lines(file: TextIO) -> Iterator[Line]:
    for number, text in enumerate(_lines(file), 1):
        text = text.lstrip("\ufeff")  # Joined files carry a mark each.
        if not text.strip():
            continue
        if number == 1 and text.strip()[:2] in ("[", "{", "[{"):
            raise UsageError(f"{file.name} is one JSON document. Write one object per line (JSON Lines).")
        try:
            fields = parse_json(text.encode().decode())
            line = Line(number, fields) if isinstance(fields, dict) else None
        except ValueError as error:
            line = _bad_line(number, text, _explain(error))
        yield line or _bad_line(number, text, "not a JSON object")


def _read_csv(file: TextIO, known: Callable[[str], bool]) -> Iterator[Line]:
    csv.field_size_limit(LONGEST_CELL)
    lines = _lines(file)
    top = list(islice(lines, HEADER_WITHIN))
    if not top:
        return
    # The header is the first line, under any delimiter, with the most columns that mean something.
    splits = (
        (
            index,
            delimiter,
            next(csv.reader([text[:LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), []),
        )
        for index, text in enumerate(top)
        for delimiter in ",;\t|"
    )
    index, delimiter, header = max(splits, key=lambda split: len(set(filter(known, split[2]))))
    if len(top[index]) > LONGEST_HEADER:
        raise UsageError(f"The header of {file.name} has over {LONGEST_HEADER:,} characters.")
    if any("\0" in name for name in header):
        raise UsageError(f"{file.name} is not UTF-8 text. Save it as CSV UTF-8.")
    names = [name if name.strip() else f"column {n}" for n, name in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"{file.name} has two columns named {repeated[0]!r}. Rename one.")

    for number, text, cells in _csv_records(chain(top[index + 1 :], lines), delimiter, index + 2):
        if isinstance(cells, Exception):
            yield _bad_line(number, text, _explain(cells))
        elif "".join(cells[len(names) :]).strip():
            why = f"{len(cells)} cells under {len(names)} columns; quote text that holds {delimiter!r}"
            yield _bad_line(number, text, why)
        elif "".join(cells).strip() and cells != header:
            yield Line(number, dict(zip(names, cells + [""] * len(names), strict=False)))


def _csv_records(
    lines: Iterator[str], delimiter: str, number: int
) -> Iterator[tuple[int, str, list[str] | Exception]]:
    """Each record's first line number, its text, and its cells or what is wrong with it."""
    taken: list[str] = []
    returned: deque[str] = deque()
    reread = 0

    def take() -> str:
        taken.append(returned.popleft() if returned else next(lines, ""))
        return taken[-1]

    while True:
        taken.clear()
        cells: list[str] | Exception
        try:
            cells = next(csv.reader(iter(take, ""), delimiter=delimiter, skipinitialspace=True, strict=True))
            "".join(cells).encode()
        except StopIteration:
            return
        except UnicodeError as error:
            cells = error
        except csv.Error as error:
            # An unclosed quote swallows the rows after it. Give them back.
            returned.extendleft(reversed(taken[1:]))
            reread += len(taken) - 1
            if reread > REREADS * (number + len(returned) + 1000):
                raise UsageError(
                    f"Line {number} is one of many that leave a quote open. "
                    "Quote the cells that hold quotes, and double the quotes in them."
                ) from None
            del taken[1:]
            cells = error
        yield number, "".join(taken), cells
        number += len(taken)


def _read_parquet(path: Path, skim: bool) -> Iterator[Line]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            schema = file.schema_arrow
            wanted = [field for field in schema if not (skim and "binary" in str(field.type))]
            plain = pa.schema([field.with_type(_python_type(field.type)) for field in wanted])
            blank = dict.fromkeys(schema.names)
            batches = file.iter_batches(64, columns=plain.names, use_threads=False)
            rows = chain.from_iterable(batch.cast(plain).to_pylist() for batch in batches)
            yield from (Line(number, blank | row) for number, row in enumerate(rows, 1))
    except (pa.ArrowException, OSError, OverflowError, UnicodeError) as error:
        raise UsageError(f"{path} cannot be read as Parquet: {error}") from error


def _python_type(kind: Any) -> Any:
    """The Arrow type with text in place of nanosecond times, which Python's own types would round."""
    import pyarrow as pa

    if "[ns" not in str(kind):
        return kind
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_python_type(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_python_type(kind.key_type), _python_type(kind.item_type))
    return pa.large_list(_python_type(kind.value_type)) if pa.types.is_nested(kind) else pa.string()
