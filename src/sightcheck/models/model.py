"""What a judge needs from a vision-language model, wherever it runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from sightcheck.errors import SampleError
from sightcheck.media import Media

Part = str | Media
"""A piece of a prompt: text, a picture or a clip."""

Layout = Literal["isolated", "joint"]


@dataclass(frozen=True)
class Ask:
    """Yes/no questions about one prefix."""

    prefix: Sequence[Part]
    questions: Sequence[str]


class Model(Protocol):
    """Making one is cheap: weights load, and servers are probed, on first need."""

    @property
    def name(self) -> str:
        """As the user named it. Calibration is tied to this."""

    @property
    def fingerprint(self) -> str:
        """A hash of all that moves an answer: revision, precision, layout, prompts. Loads no weights."""

    @property
    def hard_answers(self) -> bool:
        """Whether answers are only ever 0 or 1."""

    @property
    def hears(self) -> bool:
        """Whether a clip's sound reaches the model."""

    @property
    def is_remote(self) -> bool:
        """Whether it waits on a server, so that requests are best made from several threads."""

    @property
    def batch_size(self) -> int:
        """How many samples' asks to hand over at once, to keep the model busy."""

    def ask(self, asks: Sequence[Ask]) -> list[list[float] | SampleError]:
        """P(yes) for each question of each ask, in order. An ask that failed holds its error instead."""

    def generate(self, prompt: Sequence[Part], *, system: str = "", max_tokens: int = 1024) -> str:
        """The greedy reply. Raises ReplyError when there is none, or it was cut off."""
