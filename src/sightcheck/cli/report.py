"""`sightcheck report`: results as a page to browse."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sightcheck.cli.dataset import Columns, column_names, open_dataset, say
from sightcheck.errors import SampleError, UsageError

if TYPE_CHECKING:
    from sightcheck.report import ReportRow
    from sightcheck.runs import Row
    from sightcheck.types import Sample, Verdict


def report(
    results: Annotated[
        Path, Argument(help="A result file, or a folder that `filter` wrote.", show_default=False)
    ],
    output: Annotated[Path, Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    columns: Columns = None,
    samples: Annotated[int, Option(min=0, help="Most samples to show. Totals count them all.")] = 400,
    seed: Annotated[int, Option(help="Which samples are drawn.")] = 0,
) -> None:
    """Write a page that shows the totals, and why each sample got its verdict."""
    from sightcheck.report import write_report

    rows = ((name, row, stored_verdicts(row)) for name, row in result_rows(results, columns))
    totals = write_report(report_rows(rows), output, samples=samples, seed=seed)
    say(f"Wrote {output}: {totals.total():,} samples, {min(samples, totals.total()):,} shown.")


def stored_verdicts(row: "Row") -> list["Verdict"]:
    """One for each candidate. An error stands in for one that is absent, so that no row is dropped."""
    from sightcheck.media.encoded import writable
    from sightcheck.types import Verdict

    try:
        verdicts, problem = row.verdicts, f"line {row.line}: {row.error or 'the row has no verdict'}"
    except UsageError as error:
        verdicts, problem = [], str(error)
    if len(verdicts) == 1 + row.is_pair:
        return verdicts
    return [Verdict(status="error", error=writable(problem))] * (1 + row.is_pair)


def readable_samples(row: "Row") -> list["Sample"]:
    try:
        return row.samples()
    except SampleError:
        return []


def is_scored(row: "Row") -> bool:
    from sightcheck.runs.row import VERDICT_KEYS, stored_verdict

    return any(stored_verdict(row.fields.get(key)) for key in VERDICT_KEYS)


def result_rows(results: Path, columns: list[str] | None) -> Iterator[tuple[str, "Row"]]:
    """The rows of a result file, or of a folder that `filter` wrote, each with a name."""
    return _filtered(results, columns) if results.is_dir() else _scored(results, columns)


def report_rows(results: Iterable[tuple[str, "Row", list["Verdict"]]]) -> Iterator["ReportRow"]:
    """One for each candidate."""
    from sightcheck.report import ReportRow

    for name, row, verdicts in results:
        samples = readable_samples(row)
        for index, verdict in enumerate(verdicts):
            side = f" ({'ab'[index]})" if row.is_pair else ""
            yield ReportRow(name + side, samples[index] if samples else None, verdict)


def _scored(file: Path, columns: list[str] | None) -> Iterator[tuple[str, "Row"]]:
    dataset = open_dataset(file, columns)
    if not any(map(is_scored, dataset)):
        raise UsageError(f"{file} holds no verdicts. Run `sightcheck score {file} -o results.jsonl` first.")
    return ((row.id, row) for row in dataset)


def _filtered(folder: Path, columns: list[str] | None) -> Iterator[tuple[str, "Row"]]:
    from sightcheck.runs import OUTCOME_FILES, Row, formats
    from sightcheck.runs.columns import Columns as Names

    if absent := [name for name in OUTCOME_FILES.values() if not (folder / name).is_file()]:
        raise UsageError(
            f"{folder} has no {absent[0]}. Give a result file, or a folder that `filter` finished."
        )
    for outcome, name in OUTCOME_FILES.items():
        file = folder / name
        if outcome == "error":
            # These rows may lack the very columns that a dataset must have.
            match = Names(column_names(columns))
            rows = (
                Row(line.fields, match.match(tuple(line.fields)), folder, number, line.number, line.error)
                for number, line in enumerate(formats.read(file, match.knows), 1)
            )
        else:
            rows = (row for _, row in (_scored(file, columns) if file.stat().st_size else ()))
        yield from ((f"{name}:{row.line}" if row.get("id") is None else row.id, row) for row in rows)
