"""`sightcheck doctor`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from sightcheck.cli.options import JudgeOptions, with_judge_options

if TYPE_CHECKING:
    from sightcheck.judge.doctor import Check

_MARKS = {True: ("ok", "green"), False: ("FAIL", "bold red"), None: ("", "")}


@with_judge_options
def doctor(options: JudgeOptions) -> None:
    """Show what is installed and which model would be used, and test that model. Exits 1 if a check fails."""
    from rich.console import Console

    from sightcheck.cli.terminal import plain

    console, failures = Console(soft_wrap=True), 0
    for check in _checks(options):
        mark, style = _MARKS[check.passed]
        console.print(plain(f"{mark:4}", style), plain(f"{check.name:20}", "bold"), plain(check.finding))
        failures += check.passed is False
    console.print(plain(f"Checks failed: {failures}." if failures else "All checks passed."))
    raise typer.Exit(1 if failures else 0)


def _checks(options: JudgeOptions) -> Iterator["Check"]:
    from sightcheck.errors import ModelUnavailableError
    from sightcheck.judge.doctor import Check, check_installation, check_judge

    yield from check_installation()
    try:
        yield from check_judge(options.load())
    except ModelUnavailableError as error:
        yield Check("Model", str(error), False)
