"""What the commands that read a dataset share: options, progress, the summary and the exit status."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from sightcheck.cli.options import JudgeOptions
from sightcheck.errors import UsageError

if TYPE_CHECKING:
    from sightcheck.judge import Judge
    from sightcheck.runs import Dataset, Outcome, Run, Scorer

Data = Annotated[Path, Argument(help="A JSON Lines, CSV or Parquet file.", show_default=False)]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="NAME=YOURS", help="Map a column, as in instruction=prompt. Repeatable."),
]
Weights = Annotated[
    list[str] | None,
    Option("--weight", metavar="CATEGORY=W", help='Reweigh, as in "Editing Quality=2". Repeatable.'),
]
Threshold = Annotated[float | None, Option(help="Keep scores of at least this, and reject the rest.")]
RejectBelow = Annotated[float | None, Option(help="Send scores from this up to the threshold to review.")]
StopEarly = Annotated[bool, Option("--stop-early", help="Ask nothing more after a failed pre-check.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Score on a running Ray cluster, or 'auto'.")]

LOG_SECONDS = 30


def open_dataset(data: Path, columns: Sequence[str] | None, *, need_candidate: bool = True) -> "Dataset":
    from sightcheck.runs import Dataset

    return Dataset(data, column_names(columns), need_candidate=need_candidate)


def column_names(columns: Sequence[str] | None) -> dict[str, str]:
    return _pairs(columns, "--column", "instruction=prompt")


def make_scorer(
    options: JudgeOptions,
    *,
    weights: Sequence[str] | None = None,
    threshold: float | None = None,
    reject_below: float | None = None,
    stop_early: bool = False,
    ray: str | None = None,
) -> "Scorer":
    from sightcheck.runs import RayScorer, Scorer, Settings

    make_judge = partial(load_judge, options, weights, threshold, reject_below)
    settings = Settings(stop_early=stop_early)
    if ray is None:
        return Scorer(make_judge(), settings)
    return RayScorer(ray, make_judge, settings, gpus=not options.base_url and options.device != "cpu")


def load_judge(
    options: JudgeOptions, weights: Sequence[str] | None, threshold: float | None, reject_below: float | None
) -> "Judge":
    texts = _pairs(weights, "--weight", "Editing Quality=2")
    try:
        numbers = {category: float(text) for category, text in texts.items()}
    except ValueError as error:
        raise UsageError(f"--weight takes a number after '=': {error}") from None
    judge = options.load()
    if numbers or threshold is not None or reject_below is not None:
        return judge.with_formula(weights=numbers, keep=threshold, reject=reject_below)
    return judge


def _pairs(texts: Sequence[str] | None, option: str, example: str) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        name, equals, value = map(str.strip, text.partition("="))
        if not equals:
            raise UsageError(f'{option} {text!r} has no "=". Write it like {option} "{example}".')
        if name in pairs:
            raise UsageError(f"{option} names {name!r} twice.")
        pairs[name] = value
    return pairs


def score_dataset(
    options: JudgeOptions,
    data: Path,
    output: Path | None,
    columns: Sequence[str] | None = None,
    *,
    weights: Sequence[str] | None = None,
    threshold: float | None = None,
    reject_below: float | None = None,
    stop_early: bool = False,
    ray: str | None = None,
) -> None:
    """`score DATA`: results go to `output`, or to standard output. Exits with 1 if some rows failed."""
    from sightcheck.runs import OUTCOME_FILES, Output, Run, standard_output

    dataset = open_dataset(data, columns)
    scorer = make_scorer(
        options,
        weights=weights,
        threshold=threshold,
        reject_below=reject_below,
        stop_early=stop_early,
        ray=ray,
    )
    judge = scorer.judge
    with (
        Output.file(dataset, output) if output else Output.stream(dataset, judge.evidence_fingerprint) as held
    ):
        run = Run(dataset, scorer, held)
        score_with_progress(run)
        if output:
            counts = run.write(dict.fromkeys(OUTCOME_FILES, output.name))
        else:
            counts = run.send(dict.fromkeys(OUTCOME_FILES, standard_output()))
    finish(run, counts)


def score_with_progress(run: "Run") -> None:
    with progress(len(run.dataset) + run.dataset.pairs) as advance:
        run.score(advance)


@contextmanager
def progress(total: int, verb: str = "Scoring") -> Iterator[Callable[[int], None]]:
    """Yields `advance(count)`. Standard error gets a bar if it is a terminal, else a line now and then."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task, done, logged = bar.add_task(verb, total=total), 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, logged
        done += count
        if console.is_terminal:
            bar.advance(task, count)
        elif time.monotonic() - logged > LOG_SECONDS:
            logged = time.monotonic()
            say(f"{verb}: {done:,} of {total:,}")

    with bar:
        yield advance


def say(text: str) -> None:
    """One line on standard error."""
    from sightcheck.cli.terminal import plain

    print(plain(text), file=sys.stderr, flush=True)


def say_usage(judge: "Judge") -> None:
    """What a model server was asked for, if one was."""
    usage = getattr(judge.model, "usage", None)
    if usage and usage.requests:
        say(
            f"Server: {usage.requests:,} requests, {usage.prompt_tokens:,} prompt tokens "
            f"({usage.cached_tokens:,} cached), {usage.completion_tokens:,} completion tokens."
        )


def finish(run: "Run", counts: "Counter[Outcome]") -> None:
    say(
        f"{counts.total():,} rows: {counts['keep']:,} kept, {counts['review']:,} to review, "
        f"{counts['reject']:,} rejected, {counts['error']:,} failed. "
        f"Samples: {run.scored:,} scored, {run.reused:,} reused. Judge {run.judge.fingerprint}."
    )
    say_usage(run.judge)
    if counts["error"]:
        say(f"First failure: {run.first_failure:.500}")
        say("The same command tries the failed rows again.")
        raise typer.Exit(1)
