"""What the commands that read a dataset share: options, progress, the summary and the exit status."""

import mimetypes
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
from sightcheck.errors import ModelUnavailableError, UsageError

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
AsJson = Annotated[bool, Option("--json", help="Print JSON, not a table.")]
StopEarly = Annotated[bool, Option("--stop-early", help="Ask nothing more after a failed pre-check.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Score on a running Ray cluster, or 'auto'.")]

LOG_SECONDS = 30


def open_dataset(data: Path, columns: Sequence[str] | None, *, need_candidate: bool = True) -> "Dataset":
    from sightcheck.runs import Dataset

    names = column_names(columns)
    try:
        return Dataset(data, names, need_candidate=need_candidate)
    except UsageError:
        if (mimetypes.guess_type(data.name)[0] or "").startswith(("image/", "video/")):
            remedy = "sightcheck score --instruction TEXT --candidate FILE"
            raise UsageError(f"{data} is not a dataset. To judge it: {remedy}") from None
        raise


def column_names(columns: Sequence[str] | None) -> dict[str, str]:
    return _pairs(columns, "--column", "instruction=prompt")


def make_scorer(
    options: JudgeOptions,
    weights: Sequence[str] | None,
    threshold: float | None,
    reject_below: float | None,
    stop_early: bool,
    ray: str | None,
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


@contextmanager
def watching(run: "Run", *, bar: bool = True) -> Iterator[Callable[[int], None]]:
    """A run's progress, with its decisions so far. However it is stopped, it says how to go on."""

    def tally() -> str:
        return f"new: {_outcomes(run.new)}"

    try:
        with progress(len(run.dataset) + run.dataset.pairs, note=tally, bar=bar) as advance:
            yield advance
    except (KeyboardInterrupt, ModelUnavailableError) as error:
        if (saved := run.scored + run.reused) or isinstance(error, KeyboardInterrupt):
            say(f"Stopped with {saved:,} samples saved. Run the same command to resume.")
        raise


def score_with_progress(run: "Run") -> None:
    with watching(run) as advance:
        run.score(advance)


@contextmanager
def scored(dataset: "Dataset", judge: "Judge") -> Iterator["Run"]:
    """A finished run whose verdicts are kept in the cache alone."""
    from sightcheck.runs import Output, Run, Scorer

    with Output.stream(dataset, judge.evidence_fingerprint) as output:
        run = Run(dataset, Scorer(judge), output)
        score_with_progress(run)
        say_usage(judge)
        yield run


@contextmanager
def progress(
    total: int, verb: str = "Scoring", *, note: Callable[[], str] = str, bar: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yields `advance(count)`. Standard error gets a bar if it is a terminal, else a line now and then.

    Turn `bar` off while results are printed to the terminal, since it would draw over them.
    """
    from rich.console import Console, RenderableType
    from rich.progress import MofNCompleteColumn, Progress

    class Noted(Progress):
        def get_renderables(self) -> Iterator[RenderableType]:
            yield from super().get_renderables()
            yield from filter(None, [note()])

    console = Console(stderr=True)
    drawn = bar and console.is_terminal
    display = Noted(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not drawn,
    )
    task, done, logged = display.add_task(verb, total=total), 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, logged
        done += count
        if drawn:
            display.advance(task, count)
        elif time.monotonic() - logged > LOG_SECONDS:
            logged = time.monotonic()
            say(f"{verb}: {done:,} of {total:,}  {note()}".rstrip())

    with display:
        yield advance


def say(text: str) -> None:
    """One line on standard error."""
    from sightcheck.cli.terminal import plain

    print(plain(text), file=sys.stderr, flush=True)


def say_usage(judge: "Judge") -> None:
    """What model servers were asked for, if any was."""
    from sightcheck.runs.scorer import server_usage

    _say_tokens(server_usage(judge))


def _say_tokens(usage: Counter[str]) -> None:
    if usage["requests"]:
        say(
            f"Server: {usage['requests']:,} requests, {usage['prompt_tokens']:,} prompt tokens "
            f"({usage['cached_tokens']:,} cached), {usage['completion_tokens']:,} completion tokens."
        )


def _outcomes(counts: "Counter[Outcome]") -> str:
    return (
        f"{counts['keep']:,} kept, {counts['review']:,} to review, "
        f"{counts['reject']:,} rejected, {counts['error']:,} failed"
    )


def finish(run: "Run", counts: "Counter[Outcome]") -> None:
    say(
        f"{counts.total():,} rows: {_outcomes(counts)}. "
        f"Samples: {run.scored:,} scored, {run.reused:,} reused. Judge {run.judge.fingerprint}."
    )
    _say_tokens(run.scorer.usage)
    if counts["error"]:
        say(f"First failure: {run.first_failure:.500}")
        say("The same command tries the failed rows again.")
        raise typer.Exit(1)
