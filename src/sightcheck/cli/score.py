"""`score`, `compare` and `demo`."""

import json
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from sightcheck.cli import dataset as shared
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.errors import UsageError

if TYPE_CHECKING:
    from sightcheck.judge import Judge
    from sightcheck.runs import Dataset, Scorer
    from sightcheck.types import Sample, Verdict

Instruction = Annotated[str | None, Option(help="What was asked for, or an agent's goal.")]
Sources = Annotated[list[Path] | None, Option("--source", help="What was edited, or seen. Repeatable.")]
References = Annotated[
    list[Path] | None, Option("--reference", help="A subject or style to follow. Repeatable.")
]
Mask = Annotated[Path | None, Option(help="White where the edit belongs.")]
Rubrics = Annotated[list[str] | None, Option("--rubric", help="Your own yes/no question. Repeatable.")]


@with_judge_options
def score(
    options: JudgeOptions,
    data: Annotated[Path | None, Argument(help="A JSON Lines, CSV or Parquet file.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Where a dataset's results go.")] = None,
    columns: shared.Columns = None,
    stop_early: shared.StopEarly = False,
    ray: shared.Ray = None,
    instruction: Instruction = None,
    sources: Sources = None,
    candidate: Annotated[Path | None, Option(help="The image or video to judge.")] = None,
    response: Annotated[str | None, Option(help="The text to judge, for driving or navigation.")] = None,
    action: Annotated[str | None, Option(help="What was really done: words, or speeds as 8,6,4,2.")] = None,
    references: References = None,
    mask: Mask = None,
    rubrics: Rubrics = None,
    as_json: shared.AsJson = False,
    weights: shared.Weights = None,
    threshold: shared.Threshold = None,
    reject_below: shared.RejectBelow = None,
) -> None:
    """Judge one sample, or every row of a dataset."""
    if data is not None:
        if any((instruction, sources, candidate, references, mask, rubrics, response, action)):
            raise UsageError("Give either a dataset, or --instruction and --candidate, not both.")
        dataset = shared.open_dataset(data, columns)
        scorer = shared.make_scorer(options, weights, threshold, reject_below, stop_early, ray)
        _score_dataset(dataset, scorer, output)
        return
    if instruction is None or (candidate is None) == (response is None):
        raise UsageError("Give a dataset, or --instruction and --candidate, or --instruction and --response.")
    if action is not None and response is None:
        raise UsageError("--action goes with --response.")
    if output or columns or ray or stop_early:
        raise UsageError(
            "--output, --column, --stop-early and --ray are for datasets. For one sample, use --json."
        )

    from sightcheck.cli.terminal import show_verdict
    from sightcheck.judge.samples import make_sample

    judge = shared.load_judge(options, weights, threshold, reject_below)
    sample = make_sample(instruction, candidate, sources, references, mask, None, rubrics, response, action)
    [verdict] = _judge_rivals(judge, [sample])
    if as_json:
        print(verdict.model_dump_json())
    else:
        show_verdict(verdict)
    shared.say_usage(judge)
    raise Exit(verdict.status == "error")


def _judge_rivals(judge: "Judge", samples: Sequence["Sample"]) -> list["Verdict"]:
    """They are decoded as a dataset's rows are, so that a file that hangs its decoder meets a deadline."""
    from sightcheck.cli.terminal import working
    from sightcheck.runs import Scorer, Settings

    with working():
        with closing(Scorer(judge, Settings(workers=1))) as scorer:
            scenes = [scene for _, scene in scorer.decode(enumerate(samples))]
        return judge.score_scenes(scenes, rivals=True)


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
    instruction: Annotated[str, Option(help="What was asked for, or an agent's goal.")],
    files: Annotated[list[Path] | None, Argument(help="The rival candidates.")] = None,
    more: Annotated[list[Path] | None, Option("--candidate", help="A rival. Repeatable.")] = None,
    responses: Annotated[list[str] | None, Option("--response", help="A rival text. Repeatable.")] = None,
    actions: Annotated[
        list[str] | None, Option("--action", help="What was really done: once, or once for each response.")
    ] = None,
    sources: Sources = None,
    references: References = None,
    mask: Mask = None,
    rubrics: Rubrics = None,
    as_json: shared.AsJson = False,
    weights: shared.Weights = None,
    threshold: shared.Threshold = None,
    reject_below: shared.RejectBelow = None,
) -> None:
    """Rank rivals: candidates or responses for the same instruction and source."""
    from sightcheck.cli.terminal import console, headline, plain
    from sightcheck.judge.ranking import rank
    from sightcheck.judge.samples import rival_samples

    candidates = [*(files or ()), *(more or ())]
    kind, names = ("response", responses) if responses else ("candidate", list(map(str, candidates)))
    if len(names) < 2:
        raise UsageError("Give at least two candidates, or two responses.")
    each = actions * len(names) if actions and len(actions) == 1 else actions or None
    given = {"source": sources, "references": references, "mask": mask, "rubrics": rubrics}
    samples = rival_samples(instruction, candidates or None, responses or None, each, **given)
    judge = shared.load_judge(options, weights, threshold, reject_below)
    ranking = rank(_judge_rivals(judge, samples))
    if as_json:
        print(json.dumps([{kind: names[r.index], **r.model_dump(mode="json")} for r in ranking]))
    else:
        for entry in ranking:
            place = f"{entry.rank}." if entry.rank else "- "
            console.print(place, plain(names[entry.index]), headline(entry.verdict), sep="  ")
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
    if judge.folder.task:
        raise UsageError("The examples are pictures and clips. Try this judge with `score --response`.")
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
