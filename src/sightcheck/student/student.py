"""A student in the place of a judge's model."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from sightcheck.cache import digest
from sightcheck.errors import ModelUnavailableError, SampleError, UsageError
from sightcheck.experts import embed_caption
from sightcheck.media import Scene
from sightcheck.models.weights import file_digest
from sightcheck.student.design import DESIGN, WEIGHTS, Design, criterion_of, head_and_offset
from sightcheck.student.glance import glance
from sightcheck.types import Rubric, Task

if TYPE_CHECKING:
    from sightcheck.student.network import Network

STUDENT_VERSION = 1
"""Stored students were fitted to today's glance, so a change to it needs a new `Design.format`."""


class Student:
    """It reads scenes and rubrics, not prompts. Each sample runs alone, so no neighbour moves its answers."""

    hard_answers = False
    hears = False
    is_remote = False
    batch_size = 1

    def __init__(self, name: str) -> None:
        self.name, self._folder = name, Path(name).expanduser()
        self.design = Design.read(self._folder)
        self.tasks = sorted({head.partition(":")[0] for head in self.design.heads})
        self._heads = {head: n for n, head in enumerate(self.design.heads)}
        self._offsets = {offset: n for n, offset in enumerate(self.design.offsets)}

    @cached_property
    def fingerprint(self) -> str:
        return digest("student", STUDENT_VERSION, [file_digest(self._folder / n) for n in (DESIGN, WEIGHTS)])

    @cached_property
    def network(self) -> "Network":
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        from sightcheck.student.network import Network

        network = Network(self.design)
        try:
            network.load_state_dict(load_file(self._folder / WEIGHTS))
        except (OSError, RuntimeError, SafetensorError) as error:
            raise ModelUnavailableError(
                f"{self._folder / WEIGHTS} is damaged, or is not this student's. Copy it again."
            ) from error
        network.eval()
        return network

    def answer(self, scene: Scene, rubrics: Sequence[Rubric]) -> list[float | None]:
        """P(yes) for each rubric. None where its teacher's model gave no answer either."""
        import torch

        from sightcheck.student.network import Quiz

        if scene.task not in self.tasks:
            raise SampleError(f"This student was taught {' and '.join(self.tasks)}, not {scene.task}.")
        places = {rubric: place for rubric in rubrics if (place := self._place(scene.task, rubric))}
        if not (known := list(places)):
            return [None] * len(rubrics)
        heads, offsets = zip(*places.values(), strict=True)
        quiz = Quiz(glance(self.design, scene, known), list(heads), list(offsets))
        # A trainer that calls for a reward may have autocast on.
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            said = self.network([quiz]).double().sigmoid().tolist()
        if any(map(math.isnan, said)):
            raise SampleError("The student's answers are not numbers. Distil it again.")
        answers = dict(zip(known, said, strict=True))
        return [answers.get(rubric) for rubric in rubrics]

    def _place(self, task: Task, rubric: Rubric) -> tuple[int, int] | None:
        if criterion_of(task, rubric) in self.design.left_to_experts:
            return None
        head, offset = head_and_offset(task, rubric, self._heads)
        if head in self._heads and (
            offset in self._offsets or rubric.shows or rubric.hides or rubric.subject
        ):
            return self._heads[head], self._offsets.get(offset, -1)
        # Left unanswered, it would drop out of the total, and ignoring it would cost a policy nothing.
        raise SampleError(
            f"This student was taught no rubric like {rubric.question!r}. Add some to its pool."
        )

    def warm_up(self) -> None:
        """Load all the weights that an answer needs."""
        self.network.eval()
        if self.design.side:
            embed_caption("a photo.")

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise UsageError(
            "A student answers only the rubrics that it was taught, and writes nothing. "
            "Do this with its teacher, and distil again if the teacher changes."
        )

    ask = generate = _refuse
