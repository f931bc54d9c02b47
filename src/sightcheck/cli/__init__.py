"""Thin commands. Each imports what it needs when it runs, so that `--help` is quick."""

import sys

import typer

from sightcheck.cli.align import align, rollback
from sightcheck.cli.coevolve import coevolve
from sightcheck.cli.distill import distill
from sightcheck.cli.doctor import doctor
from sightcheck.cli.eval import evaluate_dataset
from sightcheck.cli.filter import filter_dataset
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
)
app.command()(demo)
app.command()(score)
app.command()(compare)
app.command()(rubrics)
app.command("filter")(filter_dataset)
app.command("eval")(evaluate_dataset)
app.command()(report)
app.command()(review)
app.command()(align)
app.command()(rollback)
app.command()(distill)
app.command()(train)
app.command()(coevolve)
app.command()(serve)
app.command()(doctor)


def main() -> None:
    try:
        app()
    except (SightcheckError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
