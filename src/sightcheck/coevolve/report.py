"""The run's page: plots in plain SVG, and no script."""

from collections import Counter
from dataclasses import dataclass
from importlib.resources import files
from itertools import accumulate, groupby
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from sightcheck.coevolve.state import State, write_whole

LEFT, RIGHT, TOP, BOTTOM = 48, 780, 16, 196
"""Where a plot lies in its picture."""
SCENARIOS = 7
"""The most that get a colour of their own."""


@dataclass(frozen=True)
class Axes:
    steps: int
    top: float

    def x(self, step: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * step / self.steps, 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / self.top, 1)

    def line(self, points: list[tuple[int, float]]) -> str:
        return " ".join(f"{self.x(step)},{self.y(value)}" for step, value in points)


def write_report(state: State, path: Path) -> None:
    steps = max([1, state.step, *(each.step + each.steps for each in state.selections)])
    means = [(check, *check.scored.means) for check in state.checks]
    # Two judges' scores are on different scales, so each has its own line.
    judges = [[(c.step, j) for c, j, _ in some] for _, some in groupby(means, lambda each: each[0].round)]
    spent: list[tuple[int, float]] = [(0, 0)]
    for each, total in zip(state.rounds, accumulate(r.labels for r in state.rounds), strict=True):
        spent += [(each.step, total - each.labels), (each.step, total)]
    spent.append((state.step, spent[-1][1]))
    rows = sum((Counter(each.mix) for each in state.selections), Counter[str]())
    template = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    page = template.from_string((files("sightcheck.coevolve") / "report.html").read_text("utf-8")).render(
        state=state,
        style=(files("sightcheck.report") / "page.css").read_text("utf-8"),
        points=Axes(steps, 100),
        labels=Axes(steps, max(4, spent[-1][1])),
        judges=judges,
        anchor=[(check.step, anchor) for check, _, anchor in means],
        spent=spent,
        scenarios=sorted(name for name, _ in rows.most_common(SCENARIOS)),
        has_others=len(rows) > SCENARIOS,
    )
    write_whole(path, page)
