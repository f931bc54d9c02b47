"""Probes: the ways in which a rubric is put to a model. A small model needs several."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import model_validator

from sightcheck.media import Scene
from sightcheck.models import Part
from sightcheck.rubrics.handbook import MOST_FIELDS
from sightcheck.types import Box, Record, Rubric

FIELD = re.compile(r"\{(question|subject|shows|hides|instruction)\}")
DIRECTION = r"[A-Za-z0-9+/]{2051}="


class Probe(Record):
    """Its log-odds are those of `yes` against `no`. A side is left out when the rubric lacks its fields."""

    yes: str = ""
    no: str = ""
    reader: Literal["model", "siglip", "learned"] = "model"
    """The model reads `yes` and `no` as questions, SigLIP as captions. A learned `yes` is a direction in
    SigLIP's space, for a look that no caption names."""
    view: Literal["rubric", "candidate", "change", "clip"] = "candidate"
    """What the rubric asks for; key frames one by one; crops around the edit; or the key frames together."""
    gain: bool = False
    """Subtract what the source gives, which leaves the effect of the edit."""

    @model_validator(mode="after")
    def _can_be_read(self) -> Self:
        if not (self.yes or self.no):
            raise ValueError("a probe needs yes, no or both")
        if max(len(FIELD.findall(side)) for side in (self.yes, self.no)) > MOST_FIELDS:
            raise ValueError(f"each side of a probe can hold {MOST_FIELDS} fields")
        if self.view in ("rubric", "clip") and (self.gain or self.reader != "model"):
            raise ValueError("gain, siglip and learned need the view 'candidate' or 'change'")
        if self.reader == "learned" and (self.no or not re.fullmatch(DIRECTION, self.yes)):
            raise ValueError("a learned probe's yes is 769 float16 numbers in base64, and it has no no")
        return self

    def sides(self, scene: Scene, rubric: Rubric) -> list[tuple[str, int]]:
        """Each text that can be filled in, with its sign. Empty when the probe does not apply."""
        if self.gain and not scene.sources:
            return []

        def value(name: str) -> str:
            return scene.instruction if name == "instruction" else str(getattr(rubric, name))

        return [
            (FIELD.sub(lambda field: value(field[1]), template), sign)
            for template, sign in ((self.yes, 1), (self.no, -1))
            if template and all(map(value, FIELD.findall(template)))
        ]


@dataclass(frozen=True)
class Look:
    """One prefix to ask about, and its share in the probe's log-odds."""

    prefix: Sequence[Part]
    weight: float = 1.0
    box: Box | None = None
    time: float | None = None
