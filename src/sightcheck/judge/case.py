"""One sample on its way from rubrics to answers."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from sightcheck.errors import SampleError
from sightcheck.judge.calibration import Pool, Scale, all_hold
from sightcheck.judge.folder import Route
from sightcheck.judge.probes import Probe
from sightcheck.judge.views import Views
from sightcheck.media import Scene
from sightcheck.types import Answer, Evidence, Rubric, Task, Use


@dataclass
class Bundle:
    """A rubric and the evidence gathered for it."""

    rubric: Rubric
    route: Route
    plain: Probe
    """How to ask when there is no calibration to go by."""
    pool: Pool | None = None
    measured: list[Evidence] = field(default_factory=list)
    """From experts."""
    probed: list[Evidence] = field(default_factory=list)
    close_look: Evidence | None = None
    ruling: float | None = None
    """The arbiter's probability, where there was a conflict."""
    note: str = ""
    implied: bool = False
    """A pre-check that the user's own rubrics did not ask for. It is shown only when it fails."""
    scale: Scale | None = None

    @property
    def experts_say(self) -> float | None:
        return math.prod(found.probability for found in self.measured) if self.measured else None

    @property
    def model_says(self) -> float | None:
        if not self.probed:
            return None
        pool, criterion = self.pool, self.rubric.criterion
        said = (
            pool.probability(criterion, self.probed) if pool else all_hold(e.probability for e in self.probed)
        )
        if self.scale and 0 < said < 1:  # A flat answer is a rule's, or certain.
            said = self.scale.probability(said)
        if self.close_look:
            # A close look outweighs one direct answer, but not a calibrated pool of many.
            share = 0.25 if pool else 0.75
            said = share * self.close_look.probability + (1 - share) * said
        return self.route.floor + (1 - self.route.floor) * said

    @property
    def probability(self) -> float | None:
        experts, model = self.experts_say, self.model_says
        if self.ruling is not None:
            return self.ruling
        if experts is None or model is None:
            return model if experts is None else experts
        return experts * model if self.route.model == "also" else experts

    def answer(self) -> Answer:
        evidence = (*self.measured, *self.probed, *([self.close_look] if self.close_look else ()))
        probability = self.probability
        note = self.note or (
            "No expert could measure it, and the model cannot tell." if probability is None else ""
        )
        return Answer(**vars(self.rubric), probability=probability, evidence=evidence, note=note)


@dataclass
class Case:
    scene: Scene
    views: Views
    bundles: Sequence[Bundle]
    used: dict[str, Use] = field(default_factory=dict)
    """From the library."""
    stopped: bool = False
    """At a failed pre-check."""
    error: SampleError | None = None

    def answers(self) -> list[Answer]:
        return [
            b.answer() for b in self.bundles if not b.implied or (b.measured and (b.experts_say or 0) < 0.5)
        ]


def find_route(routes: dict[str, Route], rubric: Rubric, task: Task) -> tuple[str, Route]:
    for name, route in routes.items():
        if rubric.criterion in route.criteria:
            return name, route
    words = set(re.findall(r"\w+", rubric.question.lower())) if "video" in task and not rubric.view else set()
    for name, route in routes.items():
        if words.intersection(route.mentions):
            return name, route
    return "", _MODEL_ALONE


_MODEL_ALONE = Route()
