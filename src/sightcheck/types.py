"""The vocabulary: sample, rubric, evidence, verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

RESULT_FORMAT = 1

Task = Literal[
    "image-edit", "video-edit", "text-to-image", "text-to-video", "image-to-video", "driving", "navigation"
]
REASONING: tuple[Task, ...] = ("driving", "navigation")
"""The tasks in which the thing judged is a text response."""
View = Literal["candidate", "source", "both", "change"]
Decision = Literal["keep", "review", "reject"]
Probability = Annotated[float, Field(ge=0, le=1)]

Box = tuple[float, float, float, float]
"""Left, top, right, bottom, as shares of the picture's width and height."""

MediaInput = Any
"""A path, encoded bytes, a data URI, a PIL image, an array, a tensor, or `Pixels`."""

Action = str | Sequence[float] | Mapping[str, Sequence[float]]
"""What an agent really did: words, its speeds, or series named `speeds`, `headings` and `offsets`."""


def _is_empty(value: object) -> bool:
    return value is None or value in ("", {}, ())


Omitted = Field(exclude_if=_is_empty)
"""Marks a field that is left out of stored results while it is empty."""


class Record(BaseModel):
    """Immutable data that is stored as JSON or TOML. An unknown key is a mistake, never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Rubric(Record):
    """One yes/no question about one sample. Yes means satisfied."""

    question: str = Field(min_length=1)
    category: str = "Custom"
    criterion: str = "Custom"
    view: Annotated[View | None, Omitted] = None
    """What to look at. None leaves it to the judge."""
    subject: Annotated[str, Omitted] = ""
    """The thing in the source that the requirement is about: "the cup"."""
    shows: Annotated[str, Omitted] = ""
    """What the candidate shows, or sounds like, when this is met, as a caption: "a red cup"."""
    hides: Annotated[str, Omitted] = ""
    """What the candidate must not show or sound like, as a caption: "a girl"."""
    words: Annotated[str, Omitted] = ""
    """Literal words that must be written or spoken."""
    old_words: Annotated[str, Omitted] = ""
    """Literal words that must not be written or spoken."""
    label: Annotated[bool | None, Omitted] = None
    """The right answer, where known. No model or expert sees it."""


@dataclass(frozen=True, slots=True)
class Sample:
    """An instruction, any source media, and the thing to be judged: a candidate, or else a response."""

    instruction: str
    candidate: MediaInput = None
    sources: Sequence[MediaInput] = ()
    references: Sequence[MediaInput] = ()
    """A subject or style to follow; not the thing edited."""
    mask: MediaInput | None = None
    """White where the edit belongs."""
    task: Task | None = None
    """Told from the media when None."""
    rubrics: Sequence[Rubric] | None = None
    """The user's own; written from the instruction when None."""
    response: str | None = None
    """An agent's reasoning about the sources, which are its frames. The instruction is its goal."""
    action: Action | None = None


class Evidence(Record):
    """One finding about one rubric, from the model or an expert."""

    source: str
    probability: Probability
    """That the rubric is met, going by this finding alone."""
    note: Annotated[str, Omitted] = ""
    measurements: Annotated[dict[str, float], Omitted] = {}
    box: Annotated[Box | None, Omitted] = None
    time: Annotated[float | None, Omitted] = None
    """Seconds into the candidate."""


class Answer(Rubric):
    """A rubric, decided."""

    probability: Probability | None
    """None when it was skipped, or nothing could check it; `note` says which."""
    evidence: tuple[Evidence, ...] = ()
    note: Annotated[str, Omitted] = ""


class Use(Record):
    """An entry of the library that was selected for a sample."""

    kind: Literal["skill", "tool"]
    findings: Annotated[dict[str, JsonValue], Omitted] = {}
    """What a Tool found. Empty when its conditions did not hold."""


class Verdict(Record):
    """What a judge found about one sample. A failure has `status="error"` and never a score."""

    status: Literal["ok", "error"]
    score: Probability | None = None
    decision: Decision | None = None
    reason: Annotated[str, Omitted] = ""
    """Why the decision is not `keep`."""
    explanation: Annotated[str, Omitted] = ""
    """For a response: what each dimension's score rests on."""
    error: Annotated[str, Omitted] = ""
    categories: dict[str, float] = {}
    rubrics: tuple[Answer, ...] = ()
    library: Annotated[dict[str, Use], Omitted] = {}
    """The Skills and Tools that were selected, by name."""
    task: Annotated[Task | None, Omitted] = None
    calibrated: Annotated[bool | None, Omitted] = None
    """False when the judge was not calibrated for this model, so the decision rests on raw answers."""
    hard_answers: Annotated[bool | None, Omitted] = None
    """True when the model gave only yes or no, without probabilities."""
    judge: str = ""
    """The judge's fingerprint."""
    format: int = RESULT_FORMAT

    @property
    def failed(self) -> list[Answer]:
        """The rubrics more likely failed than met, worst first."""
        failed = (a for a in self.rubrics if a.probability is not None and a.probability < 0.5)
        return sorted(failed, key=lambda answer: answer.probability or 0.0)
