"""`sightcheck eval`: how well a judge agrees with labels."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from sightcheck.cli.dataset import AsJson, Columns, open_dataset, scored
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.cli.report import is_scored, readable_samples, result_rows, stored_verdicts
from sightcheck.errors import SampleError, UsageError

if TYPE_CHECKING:
    from sightcheck.judge import Judge
    from sightcheck.metrics import Comparison, EvalRow, Evaluation
    from sightcheck.runs import Dataset, Row
    from sightcheck.types import MediaInput, Rubric, Verdict


@with_judge_options
def evaluate_dataset(
    options: JudgeOptions,
    data: Annotated[
        Path, Argument(help="A dataset, a result file, or a folder that `filter` wrote.", show_default=False)
    ],
    against: Annotated[
        str | None, Option(help="Results for the same rows, or a judge, to compare with.")
    ] = None,
    as_json: AsJson = False,
    columns: Columns = None,
    tie_margin: Annotated[float, Option(min=0, max=1, help="Scores this close count as a tie.")] = 0.0,
    seed: Annotated[int, Option(min=0, help="For the intervals' resampling.")] = 0,
) -> None:
    """Measure agreement with labels. A result file needs no model; a dataset is scored first."""
    from sightcheck.cli.eval_table import show
    from sightcheck.metrics import compare, evaluate

    dataset = None if data.is_dir() else open_dataset(data, columns)
    unscored = None if dataset is None or any(map(is_scored, dataset)) else dataset
    against_file = against is not None and _is_results(Path(against))
    if (
        unscored is None
        and options != JudgeOptions()
        and (against is None or against_file or options.judge != "default")
    ):
        raise UsageError(
            f"{data} already holds verdicts, so a judge's options would change nothing. "
            "Leave them out, or name the other judge with --against."
        )
    every = dataset or (row for _, row in result_rows(data, columns))
    if not sum(map(_labelled, every)):  # Reads every label, so a bad one is named before any scoring.
        raise UsageError(
            f"No row of {data} has a label. Add `rating`, `ratings`, `usable`, `preference` or labelled "
            "`rubrics`, or name yours as in --column rating=YOUR_COLUMN."
        )
    rows = _stored(data, columns) if unscored is None else _score(unscored, options.load())
    result: Evaluation | Comparison
    if against is None:
        result = evaluate(rows, tie_margin=tie_margin, seed=seed)
        sides = [result]
    else:
        if against_file:
            others = _stored(Path(against), columns)
        elif dataset is None:
            raise UsageError(
                f"To compare {data} with a judge, first filter the same dataset with that judge."
            )
        else:
            others = _score(dataset, replace(options, judge=against).load())
        result = compare(rows, others, tie_margin=tie_margin, seed=seed)
        sides = [result.first, result.second]

    if as_json:
        print(json.dumps(result.model_dump(), indent=2))
    else:
        show(result)
    if any(side.coverage.errors for side in sides):
        raise typer.Exit(1)


def _labelled(row: "Row") -> bool:
    if row.is_pair:
        return row.preference is not None
    labels = [row.rating, row.usable, *row.ratings.values(), *(r.label for r in _rubrics(row))]
    return any(label is not None for label in labels)


def _rubrics(row: "Row") -> list["Rubric"]:
    with suppress(UsageError):  # Rubrics are inputs too, so bad ones make an error row.
        return row.rubrics or []
    return []


def _is_results(path: Path) -> bool:
    """A judge is a folder too."""
    from sightcheck.runs import OUTCOME_FILES

    return path.is_file() or (path / OUTCOME_FILES["keep"]).is_file()


def _stored(results: Path, columns: list[str] | None) -> Iterator["EvalRow"]:
    return (_eval_row(name, row, stored_verdicts(row)) for name, row in result_rows(results, columns))


def _score(dataset: "Dataset", judge: "Judge") -> Iterator["EvalRow"]:
    with scored(dataset, judge) as run:
        yield from (_eval_row(result.row.id, result.row, result.verdicts) for result in run.results())


def _eval_row(name: str, row: "Row", verdicts: list["Verdict"]) -> "EvalRow":
    from sightcheck.cache import digest
    from sightcheck.metrics import EvalRow

    samples = readable_samples(row)
    sources = [_name(source) for source in samples[0].sources] if samples else []
    candidates = [
        _name(each.candidate) if each.response is None else digest(str(each.response), str(each.action))
        for each in samples
    ]
    instruction = samples[0].instruction if samples else None
    return EvalRow(
        name,
        verdicts,
        rating=row.rating,
        ratings=row.ratings,
        usable=row.usable,
        preference=row.preference if row.is_pair else None,
        rubrics=_rubrics(row),
        group=row.group,
        rivals=None if instruction is None else digest(instruction, sources),
        candidates=candidates,
        # Without folders, so that a dataset has one hash wherever it or its results lie.
        content=digest(instruction, [os.path.basename(file) for file in (*sources, *candidates)]),  # noqa: PTH119
    )


def _name(media: "MediaInput") -> str:
    """A file by its path, which need not exist any more. Embedded media by content."""
    from sightcheck.media import content_digest

    if isinstance(media, Path):
        return os.path.normpath(media)
    try:
        return content_digest(media)
    except SampleError:
        return str(media)
