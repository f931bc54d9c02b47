"""`rubrics`: write them ahead of time, to read, edit and freeze; or audit them."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from sightcheck.cli.dataset import Columns, open_dataset, progress, say
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.cli.score import Instruction, Sources
from sightcheck.errors import SampleError, UsageError

if TYPE_CHECKING:
    from sightcheck.judge import Judge
    from sightcheck.runs import Row


@with_judge_options
def rubrics(
    options: JudgeOptions,
    data: Annotated[Path | None, Argument(help="A dataset; it needs no candidates yet.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A new file for the rows.")] = None,
    columns: Columns = None,
    instruction: Instruction = None,
    sources: Sources = None,
    task: Annotated[str | None, Option(help="For one instruction, where the source does not tell.")] = None,
    audit: Annotated[
        bool, Option("--audit", help="Have the model rate them and list what they miss.")
    ] = False,
    against: Annotated[str | None, Option(help="Compare with this writer: 'built-in', or a model.")] = None,
) -> None:
    """Write each row's rubrics into its `rubrics` column. Scoring that file then uses them as they stand."""
    from dataclasses import replace

    from sightcheck.runs import Row, to_json

    if (data is None) == (instruction is None):
        raise UsageError("Give either a dataset or --instruction.")
    if output is not None and output.exists():
        raise UsageError(f"{output} exists, and may hold your edits. Delete it, or name another file.")
    one = {"instruction": instruction, "source": [str(source) for source in sources or ()], "task": task}
    one = {name: value for name, value in one.items() if value}
    single = [Row(one, {name: name for name in one}, Path.cwd(), need_candidate=False)]
    rows = single if data is None else open_dataset(data, columns, need_candidate=False)
    judge = options.load()
    rival = replace(options, writer=against).load() if against else None

    # A run that stops half way must not leave a file that looks whole.
    partial = output.with_name(f"{output.name}.partial") if output else None
    failures = 0
    sink = partial.open("w", encoding="utf-8") if partial else nullcontext(sys.stdout)
    with sink as file, progress(len(rows), "Writing") as advance:
        for row in rows:
            fields = row.moved_to(output.parent if output else Path.cwd())
            fields.pop("rubrics_error", None)
            try:
                fields |= _written(row, judge, rival, audit)
            except SampleError as error:
                failures += 1
                fields["rubrics_error"] = str(error)
                say(f"Row {row.id}: {error}")
            print(to_json(fields), file=file)
            advance(1)
    if partial and output:
        partial.replace(output)
    raise Exit(failures > 0)


def _written(row: "Row", judge: "Judge", rival: "Judge | None", audited: bool) -> dict[str, Any]:
    from sightcheck.rubrics import audit, compare_rubrics

    sample = row.samples()[0]
    brief = judge.brief(sample)
    written = judge.write_rubrics(brief, sample.rubrics)
    added: dict[str, Any] = {row.names.get("rubrics", "rubrics"): [rubric.model_dump() for rubric in written]}
    if audited:
        added["audit"] = audit(judge.model, brief, written).model_dump()
    if rival:
        theirs = rival.write_rubrics(brief)
        added["comparison"] = compare_rubrics(written, theirs).model_dump()
        if audited:
            added["comparison"]["audit"] = audit(judge.model, brief, theirs).model_dump()
    return added
