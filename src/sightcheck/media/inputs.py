"""Whatever a user passes as media, to footage."""

import base64
import os
import re
from collections.abc import Mapping
from pathlib import Path

from PIL import Image

from sightcheck.cache import digest
from sightcheck.errors import MediaError
from sightcheck.media.encoded import Encoded
from sightcheck.media.picture import PictureFile, is_picture
from sightcheck.media.pixels import Frames, Pixels, from_image, from_pixels, is_array
from sightcheck.media.reel import Reel
from sightcheck.media.video import VideoFile
from sightcheck.responses import action_text
from sightcheck.types import MediaInput, Sample

URL = re.compile(r"([a-z][a-z0-9+.-]{1,30})://", re.IGNORECASE)
DATA_URI = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)


def open_footage(value: MediaInput, role: str) -> Reel:
    """Errors name a file by its path, and anything else by its `role`: "the candidate"."""
    content = _resolve(value, role)
    if isinstance(content, Frames):
        return content
    return PictureFile(content) if is_picture(content) else VideoFile(content)


def content_digest(value: MediaInput) -> str:
    """The digest its footage will have: of a file's bytes, without decoding them, or of an array's pixels."""
    return _resolve(value, "the input").digest


def sample_digest(sample: Sample) -> str:
    """A hash of all in a sample that can move its verdict. Input that cannot be read is a MediaError."""
    media = [(role, _resolve(value, role).digest) for role, value in roles(sample).items()]
    rubrics = None if sample.rubrics is None else [rubric.model_dump() for rubric in sample.rubrics]
    said = () if sample.response is None else (sample.response, action_text(sample.action))
    return digest(sample.instruction, sample.task, media, rubrics, *said)


def roles(sample: Sample) -> dict[str, MediaInput]:
    """Each of a sample's media, under the name that errors give it."""
    return {
        **{f"source {number}": value for number, value in enumerate(sample.sources, 1)},
        **({"the candidate": sample.candidate} if sample.response is None else {}),
        **{f"reference {number}": value for number, value in enumerate(sample.references, 1)},
        **({} if sample.mask is None else {"the mask": sample.mask}),
    }


def _resolve(value: MediaInput, role: str) -> Encoded | Frames:
    if isinstance(value, Mapping) and ("bytes" in value or "path" in value):  # from Hugging Face datasets
        if value.get("bytes") is None:
            value = value.get("path")
        else:
            value, role = value["bytes"], str(value.get("path") or role)
    if value is None or (isinstance(value, str) and not value):
        raise MediaError(f"{role} is missing")
    if isinstance(value, str) and value[:5].lower() == "data:":
        return Encoded(_from_data_uri(value, role), role)
    if isinstance(value, str) and (url := URL.match(value)):  # not repeated in the error: it may be signed
        raise MediaError(f"{role} is a URL ({url[1]}), and URLs are never fetched. Download it first.")
    if isinstance(value, str | os.PathLike):
        path = os.fsdecode(value)
        return Encoded(Path(path), path if len(path) <= 500 else f"{path[:60]}...")
    if isinstance(value, bytes | bytearray | memoryview):
        return Encoded(bytes(value), role)
    if isinstance(value, Image.Image):
        return from_image(value, str(getattr(value, "filename", "") or role))
    if isinstance(value, Pixels):
        return from_pixels(value, role)
    if is_array(value) or isinstance(value, list | tuple):
        return from_pixels(Pixels(value), role)
    raise MediaError(
        f"{role} is a {type(value).__name__}; "
        "expected a path, bytes, a data URI, a PIL image, an array, a tensor or Pixels"
    )


def _from_data_uri(uri: str, role: str) -> bytes:
    header = DATA_URI.match(uri)
    if header is None:
        raise MediaError(f"{role} is a data URI that does not start with data:TYPE;base64,")
    try:
        return base64.b64decode("".join(uri[header.end() :].split()), validate=True)
    except ValueError as error:
        raise MediaError(f"{role} is a data URI with bad base64: {error}") from error
