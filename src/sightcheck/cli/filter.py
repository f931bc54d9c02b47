"""`sightcheck filter`: sort a dataset into kept, review, rejected and errors."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sightcheck.cli import dataset as shared
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.cli.report import report_rows
from sightcheck.errors import UsageError

if TYPE_CHECKING:
    from sightcheck.runs import Dataset, Row, Run

REPORT = "report.html"
CONFIDENCE = 0.95


@with_judge_options
def filter_dataset(
    options: JudgeOptions,
    data: shared.Data,
    folder: Annotated[Path, Option("--output", "-o", help="The folder to write.", show_default=False)],
    columns: shared.Columns = None,
    weights: shared.Weights = None,
    threshold: shared.Threshold = None,
    target_precision: Annotated[
        float | None, Option(help="Pick the threshold from rows labelled in `usable`, as in 0.9.")
    ] = None,
    reject_below: shared.RejectBelow = None,
    stop_early: shared.StopEarly = False,
    ray: shared.Ray = None,
) -> None:
    """Sort a dataset into kept, review, rejected and errors, with a report. Run it again to resume."""
    from sightcheck.report import is_report, write_report
    from sightcheck.runs import OUTCOME_FILES, Output, Run

    dataset = shared.open_dataset(data, columns)
    if target_precision is not None:
        _check_target(dataset, target_precision, threshold)
        threshold = reject_below  # Until the labels have spoken.
    scorer = shared.make_scorer(options, weights, threshold, reject_below, stop_early, ray)
    with Output.files(dataset, folder, [*OUTCOME_FILES.values(), REPORT], replaceable=is_report) as output:
        run = Run(dataset, scorer, output)
        shared.score_with_progress(run)
        if target_precision is not None and (keep := _pick_threshold(run, target_precision)) is not None:
            reject = keep if reject_below is None else min(keep, reject_below)
            run.judge = run.judge.with_formula(keep=keep, reject=reject)
        counts = run.write(OUTCOME_FILES, derived=[REPORT])
        if run.scored or not (folder / REPORT).exists():
            with output.replacing([REPORT]) as (draft,):
                write_report(report_rows((r.row.id, r.row, r.verdicts) for r in run.results()), draft)
    shared.say(f"Wrote {folder}. Open {folder / REPORT} to see why.")
    shared.finish(run, counts)


def _labelled(row: "Row") -> bool:
    return row.usable is not None and not row.is_pair


def _check_target(dataset: "Dataset", precision: float, threshold: float | None) -> None:
    if threshold is not None:
        raise UsageError("--target-precision picks the threshold. Give it or --threshold, not both.")
    if not 0 < precision < 1:
        raise UsageError(f"--target-precision is a share between 0 and 1, such as 0.9, not {precision:g}.")
    if not sum(map(_labelled, dataset)):  # Reads every label, so a bad one is named before any scoring.
        raise UsageError(
            f"--target-precision needs labels, and no row of {dataset.path} has `usable`. "
            "Mark a random sample of rows true or false, or pass --column usable=YOUR_COLUMN."
        )


def _pick_threshold(run: "Run", precision: float) -> float | None:
    from sightcheck.metrics.threshold import choose_threshold

    # A row that fails a gate, or has a rubric unchecked, is not kept under any threshold.
    lenient = run.judge.with_formula(keep=0.0, reject=0.0)
    scores, labels, all_usable = [], [], 0
    for result in run.results(_labelled):
        (verdict,) = result.verdicts
        all_usable += bool(result.row.usable)
        if verdict.score is not None and lenient.rescore(verdict).decision == "keep":
            scores.append(verdict.score)
            labels.append(bool(result.row.usable))
    target = f"precision {precision:g} with {CONFIDENCE:.0%} confidence"
    if not scores:
        shared.say(
            f"Too few labels to promise {target}: no threshold would keep a labelled row. None was set."
        )
        return None

    chosen = choose_threshold(scores, labels, precision, CONFIDENCE)
    shared.say(
        f"Threshold {chosen.value!r} keeps {chosen.kept:,} labelled rows, {chosen.usable:,} of them usable "
        f"(precision {chosen.usable / chosen.kept:.2f}, recall {chosen.usable / max(all_usable, 1):.2f})."
    )
    bound = f"The lower bound at this threshold is {chosen.bound:.2f}."
    if chosen.promised:
        shared.say(f"The labels support {target}.")
    elif chosen.usable >= precision * chosen.kept or len(scores) < chosen.needed:
        shared.say(
            f"Too few labels to promise {target}: it takes {chosen.needed:,} or more kept ones. {bound}"
        )
    else:
        shared.say(f"Cannot promise {target}: no threshold reaches it on these labels. {bound}")
    return chosen.value
