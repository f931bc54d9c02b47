"""`score`, `compare` and `demo`."""

import json
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from sightcheck.cli import dataset as shared
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.errors import UsageError

if TYPE_CHECKING:
    from sightcheck.runs import Dataset, Scorer

Instruction = Annotated[str | None, Option(help="What was asked for.")]
Sources = Annotated[list[Path] | None, Option("--source", help="What was edited; repeat it for several.")]
References = Annotated[list[Path] | None, Option("--reference", help="A subject or style to follow.")]
Mask = Annotated[Path | None, Option(help="White where the edit belongs.")]
Rubrics = Annotated[list[str] | None, Option("--rubric", help="Your own yes/no question; repeat it.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


@with_judge_options
def score(
    options: JudgeOptions,
    data: Annotated[Path | None, Argument(help="A JSON Lines, CSV or Parquet dataset.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Where a dataset's results go.")] = None,
    columns: shared.Columns = None,
    stop_early: shared.StopEarly = False,
    ray: shared.Ray = None,
    instruction: Instruction = None,
    sources: Sources = None,
    candidate: Annotated[Path | None, Option(help="The image or video to judge.")] = None,
    references: References = None,
    mask: Mask = None,
    rubrics: Rubrics = None,
    as_json: AsJson = False,
    weights: shared.Weights = None,
    threshold: shared.Threshold = None,
    reject_below: shared.RejectBelow = None,
) -> None:
    """Judge one sample, or every row of a dataset."""
    if data is not None:
        if any((instruction, sources, candidate, references, mask, rubrics)):
            raise UsageError("Give either a dataset, or --instruction and --candidate, not both.")
        dataset = shared.open_dataset(data, columns)
        scorer = shared.make_scorer(options, weights, threshold, reject_below, stop_early, ray)
        _score_dataset(dataset, scorer, output)
        return
    if instruction is None or candidate is None:
        raise UsageError("Give a dataset, or --instruction and --candidate.")
    if output or columns or ray or stop_early:
        raise UsageError(
            "--output, --column, --stop-early and --ray are for datasets. For one sample, use --json."
        )

    from sightcheck.cli.terminal import show_verdict, working

    judge = shared.load_judge(options, weights, threshold, reject_below)
    with working():
        verdict = judge.score(
            instruction,
            candidate=candidate,
            source=sources,
            references=references,
            mask=mask,
            rubrics=rubrics,
        )
    if as_json:
        print(verdict.model_dump_json())
    else:
        show_verdict(verdict)
    shared.say_usage(judge)
    raise Exit(verdict.status == "error")


def _score_dataset(dataset: "Dataset", scorer: "Scorer", file: Path | None) -> None:
    from sightcheck.runs import OUTCOME_FILES, Output, Run, standard_output

    output = Output.file(dataset, file) if file else Output.stream(dataset, scorer.judge.evidence_fingerprint)
    run, bar = Run(dataset, scorer, output), bool(file) or not sys.stdout.isatty()
    with output, shared.watching(run, bar=bar) as advance, closing(run.stream(advance)) as results:
        if file:
            counts = run.write(dict.fromkeys(OUTCOME_FILES, file.name), results)
        else:
            counts = run.send(dict.fromkeys(OUTCOME_FILES, standard_output()), results)
    shared.finish(run, counts)


@with_judge_options
def compare(
    options: JudgeOptions,
    instruction: Annotated[str, Option(help="What was asked for.")],
    files: Annotated[list[Path] | None, Argument(help="The rival candidates.")] = None,
    more: Annotated[list[Path] | None, Option("--candidate", help="A rival; repeat it.")] = None,
    sources: Sources = None,
    references: References = None,
    mask: Mask = None,
    rubrics: Rubrics = None,
    as_json: AsJson = False,
) -> None:
    """Rank rivals: candidates for the same instruction and source."""
    from sightcheck.cli.terminal import console, headline, plain, working

    candidates = [*(files or ()), *(more or ())]
    if len(candidates) < 2:
        raise UsageError("Give at least two candidates.")
    judge = options.load()
    with working():
        ranking = judge.compare(
            instruction,
            candidates=candidates,
            source=sources,
            references=references,
            mask=mask,
            rubrics=rubrics,
        )
    if as_json:
        print(
            json.dumps(
                [{"candidate": str(candidates[r.index]), **r.model_dump(mode="json")} for r in ranking]
            )
        )
    else:
        for entry in ranking:
            place = f"{entry.rank}." if entry.rank else "- "
            console.print(place, plain(str(candidates[entry.index])), headline(entry.verdict), sep="  ")
            if entry.reason:
                console.print(plain(f"    {entry.reason}", "dim"))
    shared.say_usage(judge)
    raise Exit(any(entry.rank is None for entry in ranking))


@with_judge_options
def demo(options: JudgeOptions) -> None:
    """Judge the bundled examples."""
    from sightcheck.cli.terminal import console, plain, show_verdict, working
    from sightcheck.examples import FOLDER, examples

    judge, failed = options.load(), False
    for example in examples():
        sample = example.sample
        with working():
            [verdict] = judge.score_batch([sample])
        console.print(
            plain(f"{sample.instruction}  {sample.sources[0].name} -> {sample.candidate.name}", "bold")
        )
        show_verdict(verdict)
        console.print()
        failed |= verdict.status == "error"
    console.print(plain(f"These files are in {FOLDER}"), soft_wrap=True)
    shared.say_usage(judge)
    raise Exit(failed)
