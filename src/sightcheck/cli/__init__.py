"""Thin commands. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from sightcheck.cli.align import align, rollback
from sightcheck.cli.coevolve import coevolve
from sightcheck.cli.distill import distill
from sightcheck.cli.doctor import doctor
from sightcheck.cli.eval import evaluate_dataset
from sightcheck.cli.filter import filter_dataset
from sightcheck.cli.help import Command
from sightcheck.cli.report import report
from sightcheck.cli.review import review
from sightcheck.cli.rubrics import rubrics
from sightcheck.cli.score import compare, demo, score
from sightcheck.cli.serve import serve
from sightcheck.cli.train import train
from sightcheck.errors import SightcheckError

app = typer.Typer(
    help="Did this generated image or video do what was asked?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo,
    "score": score,
    "compare": compare,
    "rubrics": rubrics,
    "filter": filter_dataset,
    "eval": evaluate_dataset,
    "report": report,
    "review": review,
    "align": align,
    "rollback": rollback,
    "distill": distill,
    "train": train,
    "coevolve": coevolve,
    "serve": serve,
    "doctor": doctor,
}
for name, command in COMMANDS.items():
    # Left to itself, the list of commands cuts a first sentence short.
    app.command(name, cls=Command, short_help=str(command.__doc__).partition(". ")[0].rstrip(".") + ".")(
        command
    )


def _print_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print(f"sightcheck {metadata.version('sightcheck')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except (SightcheckError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
