"""The JSON that the server takes and gives, and the samples in it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from fastapi import HTTPException
from pydantic import Base64Bytes, BaseModel, Field, ValidationInfo, field_validator, model_validator

from sightcheck.media.inputs import URL
from sightcheck.rollouts.portable import Many, Raw
from sightcheck.rollouts.wire import MAX_RUBRICS, MAX_SAMPLES
from sightcheck.types import MediaInput, Record, Rubric, Sample, Task, Verdict

Text = Annotated[str, Field(min_length=1)]
Medium = Annotated[Text, Field(description="A data URI, or a path in a folder that the server allows.")]


class ScoreRow(BaseModel):
    """A dataset's row. Other columns are passed over."""

    instruction: Text
    response: Annotated[str | None, Field(description="Text to judge, in place of a candidate.")] = None
    action: str | Many[float] | dict[str, Many[float]] | None = None
    candidate: Annotated[Medium | None, Field(validate_default=True)] = None
    source: Medium | Many[Medium] | None = None
    references: Medium | Many[Medium] | None = None
    mask: Medium | None = None
    task: Task | None = None
    rubrics: Annotated[Many[Rubric | Text], Field(max_length=MAX_RUBRICS)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _candidate_first(cls, row: Any) -> Any:
        """Beside a candidate, `response` and `action` are other columns."""
        has_candidate = isinstance(row, dict) and row.get("candidate") is not None
        return row | {"response": None, "action": None} if has_candidate else row

    @field_validator("candidate")
    @classmethod
    def _or_a_response(cls, candidate: str | None, info: ValidationInfo) -> str | None:
        if candidate is None and info.data.get("response", "") is None:
            raise ValueError("give a candidate or a response")
        return candidate

    def sample(self, folders: Sequence[Path]) -> Sample:
        def media(value: str | list[str] | None) -> list[MediaInput]:
            return [_admit(each, folders) for each in ([value] if isinstance(value, str) else value or ())]

        rubrics = [Rubric(question=r) if isinstance(r, str) else r for r in self.rubrics or ()]
        candidate, mask = (each and _admit(each, folders) for each in (self.candidate, self.mask))
        given = media(self.source), media(self.references), mask, self.task, rubrics or None
        return Sample(self.instruction, candidate, *given, self.response, self.action)


class ScoreRequest(Record):
    samples: Annotated[Many[ScoreRow], Field(max_length=MAX_SAMPLES)]
    weights: Annotated[dict[Text, float], Field(description="By category, in place of the judge's.")] = {}


class ScoreReply(Record):
    verdicts: list[Verdict]
    judge: str


class ComputeRequest(BaseModel):
    """Flow-Factory's request: parallel lists, in which each picture or frame is a file in bare base64."""

    prompt: Annotated[list[Text], Field(max_length=MAX_SAMPLES)]
    image: Many[Base64Bytes] | None = None
    video: Many[Many[Base64Bytes]] | None = None
    condition_images: Many[Many[Base64Bytes]] | None = None
    condition_videos: Many[Many[Many[Base64Bytes]]] | None = None

    @model_validator(mode="after")
    def _parallel(self) -> Self:
        if self.image is None and self.video is None:
            raise ValueError("there is neither image nor video")
        for name, values in self:
            if values is not None and len(values) != len(self.prompt):
                raise ValueError(f"{name} has {len(values)} items for {len(self.prompt)} prompts")
        return self

    def samples(self, fps: float | None) -> list[Sample]:
        def clip(frames: list[bytes]) -> Raw:
            if fps is None:
                raise HTTPException(422, "Frames carry no frame rate. Start the server with --video-fps.")
            return Raw(data=list(frames), fps=fps)

        def sample(n: int, prompt: str) -> Sample:
            clips = map(clip, self.condition_videos[n] if self.condition_videos else ())
            pictures = self.condition_images[n] if self.condition_images else []
            candidate = clip(self.video[n]) if self.video else (self.image or [])[n]
            return Sample(prompt, candidate, [*clips, *pictures])

        return [sample(n, prompt) for n, prompt in enumerate(self.prompt)]

    def groups(self) -> list[int]:
        """The same number for rivals."""
        given = [column for column in (self.prompt, self.condition_images, self.condition_videos) if column]
        rows = list(zip(*given, strict=True))
        return [rows.index(row) for row in rows]


class ComputeReply(Record):
    rewards: list[float]
    judge: str
    failed: Annotated[dict[int, str], Field(description="By position: why it got its rivals' mean.")]


class Health(Record):
    status: Literal["ok"]
    judge: str
    waiting: int


class Refusal(Record):
    error: str


def _admit(value: str, folders: Sequence[Path]) -> MediaInput:
    if value[:5].lower() == "data:":
        return value
    if URL.match(value):
        raise HTTPException(403, "URLs are never fetched. Send the media as a data URI.")
    if folders and len(value) <= 4096 and "\0" not in value:
        # Resolved first, so that neither `..` nor a link leads out.
        path = Path(os.path.realpath(folders[0] / value))
        if any(path.is_relative_to(folder.resolve()) for folder in folders):
            return path
    raise HTTPException(403, f"{value[:80]!r} is neither a data URI nor in a folder given to --allow-folder.")
