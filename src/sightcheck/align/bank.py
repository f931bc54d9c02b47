"""The shipped bank: standing criteria that a judge may take on, each with several wordings and views."""

import tomllib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from sightcheck.align.editing import with_criteria, with_routes
from sightcheck.judge import JudgeFolder
from sightcheck.judge.folder import Route, kind_of
from sightcheck.judge.probes import Probe
from sightcheck.rubrics import Criterion
from sightcheck.types import Record, Task

VIEWS = {"": "candidate", "-close": "change"}
"""Those that a judge already pays for. A new view costs as much as forty questions."""


class Standard(Record):
    """It is a category of its own, so that it has its own weight."""

    route: str
    name: str
    description: str
    question: str
    questions: list[tuple[str, str]]
    captions: list[tuple[str, str]]

    def probes(self) -> dict[str, Probe]:
        wordings = (("model", "ask", self.questions), ("siglip", "match", self.captions))
        return {
            f"{self.route}-{verb}-{n}{suffix}": Probe(yes=yes, no=no, reader=reader, view=view)  # type: ignore[arg-type]
            for suffix, view in VIEWS.items()
            for reader, verb, pairs in wordings
            for n, (yes, no) in enumerate(pairs, 1)
        }


@cache
def standards() -> list[Standard]:
    bank = tomllib.loads((Path(__file__).parent / "bank.toml").read_text(encoding="utf-8"))
    return [Standard(route=f"bank-{key}", **fields) for key, fields in bank.items()]


def on_offer(folder: JudgeFolder, task: Task) -> list[Standard]:
    """Those that the judge does not hold for this task, and whose names it has not put to another use."""

    def is_free(standard: Standard) -> bool:
        held, route = folder.handbook(task).find(standard.name), folder.routes.get(standard.route)
        return not (held and held.applies_to(task)) and (route is None or route.criteria == (standard.name,))

    return [] if folder.task else list(filter(is_free, standards()))


def with_standards(folder: JudgeFolder, tasks: Iterable[Task], chosen: Sequence[Standard]) -> JudgeFolder:
    """They stand only for these tasks: no other has labels to fit them."""
    for task in tasks:
        for each in (each for each in on_offer(folder, task) if each in chosen):
            held, probes = folder.handbook(task).find(each.name), each.probes()
            criterion = Criterion(
                category=each.name,
                view="candidate",
                tasks=(*(held.tasks if held else ()), task),
                **each.model_dump(include={"name", "description", "question"}),
            )
            folder = with_criteria(folder, kind_of(task), [criterion])
            folder = with_routes(folder, {each.route: Route(criteria=(each.name,), probes=tuple(probes))})
            folder = folder.model_copy(update={"probes": folder.probes | probes})
    return folder
