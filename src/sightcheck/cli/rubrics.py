"""`rubrics`: write them ahead of time, to read, edit and freeze; or audit them."""

import mimetypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

from typer import Argument, Exit, Option

from sightcheck.cli.dataset import Columns, open_dataset, progress, say, say_usage
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.cli.score import Instruction, Sources
from sightcheck.errors import SampleError, UsageError

if TYPE_CHECKING:
    from sightcheck.judge import Judge
    from sightcheck.rubrics import Brief
    from sightcheck.runs import Row
    from sightcheck.types import Sample, Task

AS_CLIP: "dict[Task, Task]" = {"text-to-image": "text-to-video", "image-edit": "image-to-video"}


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
    from sightcheck.judge.together import together
    from sightcheck.runs import Row, to_json
    from sightcheck.runs.formats import check_json_lines_name
    from sightcheck.runs.scorer import batched

    if (data is None) == (instruction is None):
        raise UsageError("Give either a dataset or --instruction.")
    if data and (sources or task):
        raise UsageError("--source and --task go with --instruction. A dataset has columns for them.")
    if output:
        check_json_lines_name(output)
        if output.exists():
            raise UsageError(f"{output} exists, and may hold your edits. Delete it, or name another file.")
    one = {"instruction": instruction, "source": [str(source) for source in sources or ()], "task": task}
    one = {name: value for name, value in one.items() if value}
    single = [Row(one, {name: name for name in one}, Path.cwd(), need_candidate=False)]
    rows = single if data is None else open_dataset(data, columns, need_candidate=False)
    judge = options.load()
    rival = replace(options, writer=against).load() if against else None

    def fill(row: Row) -> tuple[dict[str, Any], str]:
        fields = row.moved_to(output.parent if output else Path.cwd())
        fields.pop("rubrics_error", None)
        try:
            return fields | _written(row, judge, rival, audit), ""
        except SampleError as error:
            return fields | {"rubrics_error": str(error)}, f"Row {row.id}: {error}"

    failures, bar = 0, bool(output) or not sys.stdout.isatty()
    busiest = judge.model if audit else judge.writer_model or (rival.writer_model if rival else None)
    with _sink(output) as file, progress(len(rows), "Writing", bar=bar) as advance:
        for batch in batched(rows, busiest.batch_size if busiest else 1):
            for fields, failure in together(busiest, fill, batch):
                print(to_json(fields), file=file)
                if failure:
                    failures += 1
                    say(failure)
            advance(len(batch))
    for each in (judge, rival) if rival else (judge,):
        say_usage(each)
    raise Exit(failures > 0)


@contextmanager
def _sink(output: Path | None) -> Iterator[TextIO]:
    """A run that stops half way must not leave a file that looks whole."""
    from sightcheck.runs import formats

    if output is None:
        yield formats.standard_output()
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    draft = output.with_name(f".{output.name}.partial")
    try:
        with formats.create(draft) as file:
            yield file
        draft.replace(output)
    finally:
        draft.unlink(missing_ok=True)


def _brief(judge: "Judge", sample: "Sample") -> "Brief":
    """A candidate tells only whether the result is a clip. Of one not made yet, the name must tell."""
    from sightcheck.media import check_sample

    check_sample(sample)
    candidate = sample.candidate
    if not isinstance(candidate, Path) or os.path.exists(candidate):  # noqa: PTH110
        return judge.brief(sample)
    brief = judge.brief(replace(sample, candidate=None))
    is_clip = not sample.task and str(mimetypes.guess_type(candidate)[0]).startswith("video/")
    return replace(brief, task=AS_CLIP.get(brief.task, brief.task)) if is_clip else brief


def _written(row: "Row", judge: "Judge", rival: "Judge | None", audited: bool) -> dict[str, Any]:
    from sightcheck.rubrics import audit, compare_rubrics

    sample = row.samples()[0]
    brief = _brief(judge, sample)
    written = judge.write_rubrics(brief, sample.rubrics)
    added: dict[str, Any] = {row.names.get("rubrics", "rubrics"): [rubric.model_dump() for rubric in written]}
    if audited:
        added["audit"] = audit(judge.model, brief, written).model_dump()
    if rival:
        theirs = rival.write_rubrics(brief)
        added["comparison"] = compare_rubrics(written, theirs).model_dump()
        if audited:
            added["comparison"]["audit"] = audit(judge.model, brief, theirs).model_dump()
    for key in added.keys() & {"audit", "comparison"}:
        old = row.fields.get(key)
        if old not in (None, "") and not (isinstance(old, dict) and old.keys() & added[key].keys()):
            added[f"input_{key}"] = old  # The user's own column of that name.
    return added
