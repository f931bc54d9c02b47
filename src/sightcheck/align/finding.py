"""Finding experts: try each registered expert on faulty and normal cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from sightcheck.align.calibrate import USABLE
from sightcheck.align.editing import with_criteria, with_formula, with_routes
from sightcheck.align.labels import Label
from sightcheck.experts import expert_names
from sightcheck.judge import JudgeFolder
from sightcheck.judge.folder import Route, kind_of
from sightcheck.judge.formula import CLEARLY_FAILED
from sightcheck.rubrics import Criterion
from sightcheck.types import Task

DETECTION = 0.8
FALSE_ALARMS = 0.1
FEWEST_CASES = 2
"""Of each kind."""
FAULTY = 0.4
"""A rating of at most this marks a faulty case."""
CUTS = (0.5, CLEARLY_FAILED, 0.7, 0.9)
"""What a formula can enforce: a gate, an ordinary rubric, or a gate under a higher threshold."""


@dataclass(frozen=True)
class Trial:
    """An expert that a judge does not use on every sample of a task, and how it would."""

    expert: str
    task: Task
    criterion: Criterion
    route: Route
    is_known: bool
    """Whether the default judge gives it this job."""

    @property
    def route_name(self) -> str:
        return f"found-{self.expert}-for-{self.task}"

    def adopted_by(self, folder: JudgeFolder, gate: bool) -> JudgeFolder:
        kind, name = kind_of(self.task), self.criterion.name
        folder = with_routes(with_criteria(folder, kind, [self.criterion]), {self.route_name: self.route})
        return with_formula(folder, kind, gates=[name] * gate)


@dataclass(frozen=True)
class Rates:
    caught: int
    faulty: int
    alarms: int
    normal: int

    @classmethod
    def of(cls, values: ArrayLike, faulty: ArrayLike, cut: float) -> "Rates":
        """A value under the cut raises the alarm. NaN, a failure to tell, is always the wrong answer."""
        value, bad = np.asarray(values, float), np.asarray(faulty, bool)
        caught, spared = np.count_nonzero(value[bad] < cut), np.count_nonzero(value[~bad] >= cut)
        return cls(int(caught), int(bad.sum()), int((~bad).sum() - spared), int((~bad).sum()))

    @property
    def passes(self) -> bool:
        enough = min(self.faulty, self.normal) >= FEWEST_CASES
        return enough and self.caught >= DETECTION * self.faulty and self.alarms <= FALSE_ALARMS * self.normal

    @property
    def margin(self) -> float:
        return self.caught / max(self.faulty, 1) - self.alarms / max(self.normal, 1)

    def __str__(self) -> str:
        return f"flags {self.caught} of {self.faulty} faulty cases and {self.alarms} of {self.normal} normal"


def is_faulty(label: Label) -> bool | None:
    """None for a label that is neither clearly faulty nor clearly normal."""
    middling = label.usable is None and label.rating is not None and FAULTY < label.rating < USABLE
    return None if middling or label.is_good is None else not label.is_good


def trials(folder: JudgeFolder, task: Task) -> list[Trial]:
    if folder.setting == "single":
        return []
    in_use = {expert for _, route in _standing_routes(folder, task) for expert in route.experts}
    routed = {name for route in folder.routes.values() for name in route.criteria}
    jobs = [(c, route) for c, route in _standing_routes(_default(), task) if c.name not in routed]
    found = []
    for expert in (name for name in expert_names() if name not in in_use):
        criterion, route = next(((c, r) for c, r in jobs if expert in r.experts), (None, None))
        if criterion and route:
            held = folder.handbook(task).find(criterion.name)
            criterion = held if held and held.question and held.applies_to(task) else criterion
        else:
            criterion = _own_criterion(expert, task)
        # Where the expert cannot tell, the rubric goes unchecked: a model's guess was no part of the trial.
        pre_check = bool(route and route.pre_check)
        own = Route(criteria=(criterion.name,), experts=(expert,), model="if-it-hears", pre_check=pre_check)
        found.append(Trial(expert, task, criterion, own, is_known=route is not None))
    return found


def best_cut(values: Sequence[float], faulty: Sequence[bool], missed: Sequence[bool]) -> tuple[float, Rates]:
    """Detection is over all faulty cases or, as faults have many causes, those that the judge misses."""
    value, bad = np.asarray(values, float), np.asarray(faulty, bool)
    among = (np.ones_like(bad), ~bad | np.asarray(missed, bool))
    tried = [(cut, Rates.of(value[rows], bad[rows], cut)) for cut in CUTS for rows in among]
    return max(tried, key=lambda each: (each[1].passes, each[1].margin))


def _own_criterion(expert: str, task: Task) -> Criterion:
    return Criterion(
        category="Measurements",
        name=f"Passes {expert} ({task})",
        description=f"The {expert} expert finds no fault.",
        question=f"Does the result pass the {expert} check?",
        view="candidate",
        tasks=(task,),
    )


def _standing_routes(folder: JudgeFolder, task: Task) -> Iterator[tuple[Criterion, Route]]:
    for criterion in folder.handbook(task).criteria:
        if criterion.question and criterion.applies_to(task):
            yield from ((criterion, r) for r in folder.routes.values() if criterion.name in r.criteria)


@cache
def _default() -> JudgeFolder:
    return JudgeFolder.read("default")
