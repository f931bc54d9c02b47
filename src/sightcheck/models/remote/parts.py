"""The parts of a prompt in forms that every server takes."""

import re
from collections.abc import Iterator

from sightcheck.media import encode_picture
from sightcheck.models.model import Part

# A server does not tell its vocabulary, so these are the shapes that control tokens take.
_CONTROL = re.compile(
    r"<(?=[|｜]|\w{1,40}\|>|/?(?:s|bos|eos|image|img|video|audio|think|\w{0,40}_\w{0,40})>"
    r"|global-img>|/?seed:|</?SYS>)|\[(?=/?(?:INST|IMG|THINK|[A-Z]{2,20}_[A-Z]{2,20})])"
)


def defuse(text: str) -> str:
    """Break control tokens with a zero-width space, and replace what is not valid Unicode."""
    return _CONTROL.sub("\\g<0>\u200b", text.encode(errors="replace").decode())


def text_and_jpegs(part: Part) -> Iterator[str | bytes]:
    """A clip becomes its sampled frames, each after its time."""
    if isinstance(part, str):
        if part.strip():  # Some providers reject a blank part.
            yield defuse(part)
        return
    for frame, seconds in zip(part.frames, part.times, strict=True):
        if part.is_clip:
            yield f"Frame at {seconds:.2f} s:"
        yield encode_picture(frame, "jpeg")
