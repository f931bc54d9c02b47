"""`sightcheck coevolve`: improve a policy, its curriculum and its judge together."""

from pathlib import Path
from typing import Annotated

import typer

from sightcheck.cli.dataset import say

PAUSED = 3


def coevolve(
    config: Annotated[Path, typer.Argument(help="A TOML file; see docs/coevolve.md.", show_default=False)],
) -> None:
    """Train a policy against a judge, and teach the judge when it is the limit. Run it again to resume."""
    from sightcheck.coevolve import Coevolution, NeedsLabels

    run = Coevolution(config, say)

    from transformers.utils import logging

    logging.disable_progress_bar()  # TRL loads the starting policy again for each stretch
    try:
        run.run()
    except NeedsLabels as pause:
        for line in str(pause).splitlines():
            say(line)
        raise typer.Exit(PAUSED) from None
    if judge := run.state.latest("judge", run.output):
        say(f"The newest judge is {judge}.")
    say(f"The policy is {run.output / 'policy'}, and the report {run.output / 'report.html'}.")
