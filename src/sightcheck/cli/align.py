"""`sightcheck align`: teach a judge from labels. `sightcheck rollback`: undo that."""

import json
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from sightcheck.cli.dataset import Columns, column_names, progress, say, say_usage
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.errors import UsageError

if TYPE_CHECKING:
    from sightcheck.align import Attempt, Gain, Label
    from sightcheck.judge import Judge, JudgeFolder
    from sightcheck.models import Model

FAILURES_SHOWN = 5


@with_judge_options
def align(
    options: JudgeOptions,
    labels: Annotated[list[Path], Argument(help="Labelled datasets, or files from `review`.")],
    output: Annotated[Path, Option("--output", "-o", help="The judge folder to make, or to go on teaching.")],
    reviser: Annotated[str | None, Option(help="A strong model, to revise the handbook and library.")] = None,
    reviser_base_url: Annotated[str | None, Option(help="The reviser's server, if it is another.")] = None,
    budget: Annotated[int, Option(min=0, help="Most proposals by the reviser.")] = 20,
    operators: Annotated[int, Option(min=0, help="Let the reviser try this many operators, sandboxed.")] = 0,
    columns: Columns = None,
    scale: Annotated[
        tuple[float, float] | None, Option(metavar="WORST BEST", help="The ratings' scale, else inferred.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="For the splits.")] = 0,
    as_json: Annotated[bool, Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Teach a judge your standard, or learn that these labels cannot."""
    from sightcheck.align import Aligner, History, with_earlier
    from sightcheck.align.alignment import check_labels

    revises = bool(reviser or reviser_base_url)
    if operators:
        from sightcheck.align.sandbox import Sandbox

        if not revises:
            raise UsageError("--operators needs a --reviser to write them.")
        Sandbox().check()
    history = History(output)
    with history.held(options.judge):
        given, failures = _read(labels, columns, scale)
        known = with_earlier(given, history.labels())
        if given and all(label.seen for label in known):
            say(f"{output} has already learnt these labels. To search afresh: sightcheck rollback {output}")
            return
        check_labels(known, tested=revises and budget > 0)
        if len(history):
            say(f"Going on from {output}, version {len(history) - 1}.")
            options = replace(options, judge=str(output.absolute()))

        judge, model = _load(options), _load_reviser(options, reviser, reviser_base_url)
        outcome = Aligner(judge, model, progress=progress, tell=_tell).align(known, budget=budget, seed=seed)
        version = None
        if not outcome.refusal:
            version = history.save(
                judge.folder, outcome.folder, outcome.labels, outcome.gain, outcome.attempts
            )
            _copy_models(judge.folder, Path(options.judge), output)
        if model and operators:
            _write_operators(model, outcome.labels, judge, operators, output, seed)

    if as_json:
        facts = {"version": version, "refusal": outcome.refusal or None, "gain": outcome.gain.model_dump()}
        more = {
            "attempts": [a.model_dump() for a in outcome.attempts],
            "failures": [*failures, *outcome.failures],
        }
        print(json.dumps(facts | more, indent=2))
    else:
        _show(outcome.gain, believed=version is not None)
        if version is None:
            print(f"No gain: {outcome.refusal}. The judge stays as it was.")
        else:
            print(
                f"Wrote {output}, version {version}. What changed: {history.path(version) / 'changes.diff'}"
            )
            print(f"Use it with: {_usage(options, outcome.folder, output)}")
    say_usage(judge)
    _say_failures(outcome.failures)
    if failures or outcome.failures:
        raise typer.Exit(1)


def rollback(
    judge: Annotated[Path, Argument(help="A judge folder that `align` wrote.")],
    to: Annotated[int | None, Option(help="A version in its history/. By default, the one before.")] = None,
) -> None:
    """Put back an earlier version of an aligned judge. No version is ever deleted."""
    from sightcheck.align import History

    history = History(judge)
    if not len(history):
        raise UsageError(f"{judge} has no history. Only `sightcheck align` makes one.")
    with history.held():
        version = history.roll_back(to)
    print(f"{judge} is now as it was in version {version}. To undo this: --to {len(history) - 2}")


def _read(
    paths: Sequence[Path], columns: Sequence[str] | None, scale: tuple[float, float] | None
) -> tuple[list["Label"], list[str]]:
    from sightcheck.align import read_labels

    found = read_labels(paths, column_names(columns), scale)
    for path, (low, high) in found.scales.items():
        if (low, high) != (0, 1) and scale is None:
            say(f"{path}: ratings are read as {low:g} (worst) to {high:g} (best). --scale sets another.")
    _say_failures(found.failures)
    return found.labels, found.failures


def _load(options: JudgeOptions) -> "Judge":
    """A model from the Hub is written into the folder. A folder may name no server and no outside file."""
    from sightcheck.models import is_hosted

    judge, name = options.load(), options.model
    if name and not (options.base_url or is_hosted(name) or Path(name).expanduser().exists()):
        return judge.with_folder(judge.folder.changed(model=name))
    return judge


def _load_reviser(options: JudgeOptions, name: str | None, base_url: str | None) -> "Model | None":
    from sightcheck.models import is_hosted, load_model

    if name is None and base_url is None:
        return None
    address = base_url or (None if is_hosted(name) else options.base_url)
    return load_model(name, base_url=address, device=options.device, precision=options.precision)


def _copy_models(folder: "JudgeFolder", start: Path, output: Path) -> None:
    """Weights that lie inside the judge that it started from."""
    for name in filter(None, (folder.model, folder.writer)):
        inside = (start / name).resolve()
        if inside.is_dir() and inside.is_relative_to(start.resolve()) and not (output / name).exists():
            shutil.copytree(inside, output / name, symlinks=True)


def _write_operators(
    model: "Model", labels: Sequence["Label"], judge: "Judge", count: int, output: Path, seed: int
) -> None:
    from sightcheck.align.operators import write_operators
    from sightcheck.align.sandbox import Sandbox
    from sightcheck.cache import digest

    for operator in write_operators(model, labels, judge.sampling, count, Sandbox(), seed):
        say(f"Operator {operator.name}: {operator.outcome}")
        if operator.module:
            # Beside the judge, since a judge folder holds no code.
            path = Path(f"{output.resolve()}-operators") / f"{operator.name}_{digest(operator.module)[:8]}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(operator.module, encoding="utf-8")
            say(f"It passed. Read {path}, install it as an expert, and `align` will try it.")


def _tell(attempt: "Attempt") -> None:
    figures = " (validation {:.3f} to {:.3f})".format(*attempt.validation) if attempt.validation else ""
    say(f"{attempt.by}: {attempt.what:.200} -> {attempt.refusal or 'passed the gate':.300}{figures}")


def _show(gain: "Gain", believed: bool) -> None:
    print(f"On {gain.labels} labels that chose nothing, by {gain.method}:")
    print(f"  {'':18}{'before':>8}{'after':>8}{'gain':>8}  95% interval")
    for name, change in gain.metrics.items():
        if name != "agreement" or len(gain.metrics) > 2:
            low, high = change.gain.low, change.gain.high
            span = change.gain.reason if low is None else f"{low:+.3f} to {high:+.3f}"
            before, after = change.before, change.after
            print(f"  {name:18}{before:8.3f}{after:8.3f}{after - before:+8.3f}  {span}")
    if believed and (gain.metrics["agreement"].gain.low or 0) <= 0:
        print("A gain is likely, but its interval includes zero. More labels would settle it.")


def _usage(options: JudgeOptions, folder: "JudgeFolder", output: Path) -> str:
    """The options that the folder cannot hold."""
    named = [("--judge", str(output)), ("--model", None if options.model == folder.model else options.model)]
    named += [("--writer", options.writer), ("--writer-base-url", options.writer_base_url and "URL")]
    named += [("--base-url", "URL" if options.base_url else None)]
    return shlex.join(word for option, value in named if value for word in (option, value))


def _say_failures(failures: Sequence[str]) -> None:
    for failure in failures[:FAILURES_SHOWN]:
        say(f"Left out: {failure:.300}")
    if len(failures) > FAILURES_SHOWN:
        say(f"Left out {len(failures) - FAILURES_SHOWN} more; --json lists them all.")
