"""Verdicts as people read them."""

import json
import re

from rich.console import Console
from rich.status import Status
from rich.table import Table
from rich.text import Text

from sightcheck.types import Answer, Verdict

COLOURS = {"keep": "green", "review": "yellow", "reject": "red", None: "red"}
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

console = Console(markup=False, highlight=False, emoji=False)


def working() -> Status:
    return Console(stderr=True).status("Judging. The first run downloads the models.")


def plain(text: str, style: str = "") -> Text:
    """Users' text on one line. Control codes and half a surrogate pair are shown as escapes, not obeyed."""
    line = re.sub(r"[\t\n\r]", " ", text)
    return Text(UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line), style)


def headline(verdict: Verdict) -> Text:
    label = "ERROR" if verdict.score is None else f"{str(verdict.decision).upper()}  {verdict.score:.2f}"
    return Text(label, f"bold {COLOURS[verdict.decision]}")


def show_verdict(verdict: Verdict) -> None:
    console.print(headline(verdict), plain(verdict.error or verdict.reason), sep="  ", soft_wrap=True)
    if verdict.explanation:
        console.print(plain("  " + "  ".join(f"{name} {n:.2f}" for name, n in verdict.categories.items())))
    table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    table.add_column(justify="right", no_wrap=True)
    table.add_column()
    for answer in verdict.rubrics:
        probability = answer.probability
        colour = "yellow" if probability is None else "green" if probability >= 0.5 else "red"
        table.add_row(
            Text("?" if probability is None else f"{probability:.2f}", colour), plain(answer.question)
        )
        if why := _why(answer):
            table.add_row("", plain(why, "dim"))
    if verdict.rubrics:
        console.print(table)
    for name, use in verdict.library.items():
        findings = f": {json.dumps(use.findings, ensure_ascii=False)}" if use.findings else ""
        console.print(plain(f"  {use.kind.title()} {name}{findings}", "dim"))
    if verdict.calibrated is False:
        console.print(
            "  Not calibrated for this model and setting: the decision rests on raw answers.", style="dim"
        )
    if verdict.hard_answers:
        console.print("  The model gives no probabilities, so its answers are 0 or 1.", style="dim")


def _why(answer: Answer) -> str:
    faults = [found for found in answer.evidence if found.note and found.probability < 0.5]
    return " ".join(filter(None, [*(f"{found.source}: {found.note}" for found in faults), answer.note]))
