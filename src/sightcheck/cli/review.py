"""`sightcheck review`: label a judge's results in a local page."""

from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sightcheck.cli.dataset import Columns, open_dataset, say, scored
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.cli.report import is_scored, result_rows, stored_verdicts
from sightcheck.errors import UsageError

if TYPE_CHECKING:
    from sightcheck.serve.review import LabelFile, Queue


@with_judge_options
def review(
    options: JudgeOptions,
    data: Annotated[
        Path, Argument(help="A dataset, a result file, or a folder that `filter` wrote.", show_default=False)
    ],
    output: Annotated[Path, Option("--output", "-o", help="The labels file.")] = Path("labels.jsonl"),
    columns: Columns = None,
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1. 0 takes any free one.")] = 0,
) -> None:
    """Label samples in a local page, the most informative first. Run it again to resume."""
    from sightcheck.serve.review import LabelFile, ReviewServer

    # The port and the file come first, so that neither is refused after a long wait for scores.
    with closing(ReviewServer(port)) as server, LabelFile(output) as labels:
        if labels.aside:
            say(f"Unfinished or replaced lines of {output} are now in {labels.aside}.")
        queue = _choose(options, data, columns, labels)
        if not queue.items:
            raise UsageError(f"No row of {data} has a score. `sightcheck score` says why.")
        if queue.failed:
            say(f"{queue.failed:,} rows have no score and are not shown. `sightcheck score` says why.")
        say(f"{len(queue.items) - queue.start:,} to label, {queue.start:,} labelled. Ctrl-C stops. Open")
        print(server.url, flush=True)
        with suppress(KeyboardInterrupt):
            server.run(queue, labels)
        say(f"{len(labels.rows):,} labels are in {output}.")


def _choose(options: JudgeOptions, data: Path, columns: list[str] | None, labels: "LabelFile") -> "Queue":
    from sightcheck.runs import Result
    from sightcheck.serve.review import choose

    if data.is_dir() or any(map(is_scored, dataset := open_dataset(data, columns))):
        if options != JudgeOptions():
            raise UsageError(f"{data} already holds verdicts, so a judge's options would change nothing.")
        return choose(
            lambda: (Result(row, stored_verdicts(row)) for _, row in result_rows(data, columns)), labels.rows
        )
    with scored(dataset, options.load()) as run:
        return choose(run.results, labels.rows)
