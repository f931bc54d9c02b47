"""`sightcheck align`: teach a judge from labels. `sightcheck rollback`: undo that."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from sightcheck.cli.dataset import AsJson, Columns, column_names, progress, say, say_usage
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.errors import UsageError

if TYPE_CHECKING:
    from sightcheck.align import Attempt, Gain, Label, Outcome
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
    as_json: AsJson = False,
) -> None:
    """Teach a judge your standard, or learn that these labels cannot."""
    from sightcheck.align import Aligner, History, with_earlier
    from sightcheck.align.alignment import check_labels
    from sightcheck.judge.folder import find_folder

    revises = bool(reviser or reviser_base_url)
    if operators:
        from sightcheck.align.sandbox import Sandbox

        if not revises:
            raise UsageError("--operators needs a --reviser to write them.")
        Sandbox().check()
    history = History(output)
    with history.held():
        history.check_output(options.judge)
        given, failures = _read(labels, columns, scale)
        earlier = history.labels()
        known = with_earlier(given, earlier)
        if given and all(label.seen for label in known):
            said = f"{output} has already learnt these labels. To search afresh: sightcheck rollback {output}"
            print(_as_json(None, said, failures) if as_json else said)
            raise typer.Exit(1 if failures else 0)
        check_labels(known, tested=revises and budget > 0)
        if not revises and any(label.note or label.clarifications for label in known if not label.seen):
            say("Notes and clarifications are read only by a --reviser.")
        if len(history):
            say(f"Going on from {output}, version {len(history) - 1}.")
            options = replace(options, judge=str(output.absolute()))

        judge, model = _load(options, taught=bool(earlier)), _load_reviser(options, reviser, reviser_base_url)
        outcome = Aligner(judge, model, progress=progress, tell=_tell).align(known, budget=budget, seed=seed)
        home, version = find_folder(options.judge), None
        if not outcome.refusal:
            version = history.save(judge.folder, outcome, home)

    if as_json:
        print(_as_json(version, outcome.refusal, [*failures, *outcome.failures], outcome))
    else:
        _show(outcome.gain, believed=version is not None)
        if version is None:
            print(f"No gain: {outcome.refusal}. Nothing was written.")
        else:
            print(
                f"Wrote {output}, version {version}. What changed: {history.path(version) / 'changes.diff'}"
            )
            print(f"Use it with: {_usage(options, outcome.folder, output)}")
    say_usage(judge)
    _say_failures(outcome.failures)
    if model and operators:
        _write_operators(model, outcome.labels, judge, operators, output, seed)
    if failures or outcome.failures:
        raise typer.Exit(1)


def rollback(
    judge: Annotated[Path, Argument(help="A judge folder that `align` wrote.")],
    to: Annotated[int | None, Option(help="A version in its history. By default, the one before.")] = None,
) -> None:
    """Put back an earlier version of an aligned judge. No version is ever deleted."""
    from sightcheck.align import History

    history = History(judge)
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


def _load(options: JudgeOptions, taught: bool) -> "Judge":
    """A model from the Hub is written into the folder, since the default one depends on the machine.

    A folder may name no server and no outside file.
    """
    from sightcheck.judge import JudgeFolder

    if taught and not (options.model or options.base_url or JudgeFolder.read(options.judge).model):
        raise UsageError(
            f"{options.judge} cannot name the model that it was taught with. "
            "Give that --model or --base-url again."
        )
    judge = options.load()
    if judge.model.is_remote or Path(judge.model.name).expanduser().exists():
        return judge
    return judge.with_folder(judge.folder.changed(model=judge.model.name))


def _load_reviser(options: JudgeOptions, name: str | None, base_url: str | None) -> "Model | None":
    from sightcheck.models import is_hosted, load_model

    if name is None and base_url is None:
        return None
    address = base_url or (None if is_hosted(name) else options.base_url)
    return load_model(name, base_url=address, device=options.device, precision=options.precision)


def _write_operators(
    model: "Model", labels: Sequence["Label"], judge: "Judge", count: int, output: Path, seed: int
) -> None:
    from sightcheck.align.history import beside
    from sightcheck.align.operators import write_operators
    from sightcheck.align.sandbox import Sandbox
    from sightcheck.cache import digest

    for operator in write_operators(model, labels, judge.sampling, count, Sandbox(), seed):
        say(f"Operator {operator.name}: {operator.outcome}")
        if operator.module:
            # Beside the judge, since a judge folder holds no code.
            path = beside(output, "operators") / f"{operator.name}_{digest(operator.module)[:8]}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(operator.module, encoding="utf-8")
            say(f"It passed. Read {path}, install it as an expert, and `align` will try it.")


def _as_json(
    version: int | None, refusal: str, failures: Sequence[str], outcome: "Outcome | None" = None
) -> str:
    facts = {
        "version": version,
        "refusal": refusal or None,
        "gain": outcome and outcome.gain.model_dump(),
        "attempts": [each.model_dump() for each in outcome.attempts] if outcome else [],
        "failures": failures,
    }
    return json.dumps(facts, indent=2)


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
