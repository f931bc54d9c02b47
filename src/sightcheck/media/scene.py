"""A sample with its media decoded."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from sightcheck.media.media import Media
from sightcheck.types import Record, Rubric, Task


class Sampling(Record):
    """Which pixels are kept in memory for the model and the experts."""

    fps: float = Field(default=2.0, gt=0)
    max_frames: int = Field(default=8, ge=1)
    """Per clip. A longer clip is sampled more thinly, over its whole length."""
    resolution: int = Field(default=1024, ge=32)
    """The longest side of a sampled frame."""


@dataclass(frozen=True, eq=False)
class Scene:
    """What a judge looks at. Frame i of a source clip goes with frame i of the candidate."""

    instruction: str
    task: Task
    candidate: Media
    sources: Sequence[Media] = ()
    references: Sequence[Media] = ()
    mask: Media | None = None
    rubrics: Sequence[Rubric] | None = None
    response: str | None = None
    """With a response, `candidate` is the last of the sources: what the agent sees now."""
    action: str | None = None
    task_is_open: bool = False
    """A response that named no task takes its judge's."""

    @property
    def source(self) -> Media | None:
        """The thing edited: the first source."""
        return self.sources[0] if self.sources else None
