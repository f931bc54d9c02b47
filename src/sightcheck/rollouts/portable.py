"""A sample's media as plain data that can leave the process, with no pixel changed."""

import hashlib
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from pydantic import Field, ValidationError

from sightcheck.errors import MediaError, SampleError
from sightcheck.responses import action_text
from sightcheck.types import MediaInput, Record, Sample

T = TypeVar("T")
Many = Annotated[list[T], Field(fail_fast=True)]
"""Checking stops at the first bad item, since an error for each takes a thousand times the request's size."""


class Array(Record):
    dtype: Annotated[str, Field(pattern=r"^[<>|](b1|[ui][1248]|f[248])$")]
    shape: Annotated[list[Annotated[int, Field(ge=0)]], Field(max_length=8)]
    content: bytes

    def numpy(self) -> NDArray[Any]:
        return np.frombuffer(self.content, self.dtype).reshape(self.shape)


class File(Record):
    kind: Literal["file"] = "file"
    content: bytes | str
    """Its bytes, or a data URI. Never a path."""
    name: str = ""


class Raw(Record):
    """The arguments of `Pixels`. In a list of frames, bytes are a picture file."""

    kind: Literal["raw"] = "raw"
    data: Array | Many[Array | bytes]
    layout: str | None = None
    value_range: tuple[float, float] | None = None
    fps: float | None = None
    sound: Array | None = None
    sample_rate: int | None = None


Portable = File | Raw


@dataclass(frozen=True, eq=False)
class Rollout:
    """A sample whose media are portable."""

    sample: Sample
    group: str
    """The same for rivals: a hash of the instruction and of all that the policy was given."""

    @cached_property
    def size(self) -> int:
        """The candidate's bytes."""
        return sum(map(len, _contents(self.sample.candidate)))


@dataclass(frozen=True)
class Lost:
    """A sample that cannot be sent. If only its candidate is at fault, it still has rivals."""

    error: SampleError
    group: str | None = None


def make_portable(samples: Sequence[Sample | SampleError]) -> list[Rollout | Lost]:
    """Files are read now, since trainers reuse their names. Equal inputs become one object."""
    by_object: dict[int, tuple[str, Portable]] = {}
    by_content: dict[str, Portable] = {}

    def shared(values: Sequence[MediaInput], role: str) -> tuple[list[str], list[Portable]]:
        if not isinstance(values, list | tuple):
            raise SampleError(f"A sample's {role}s must be a list, not {type(values).__name__}")
        for number, value in enumerate(values, 1):
            if id(value) not in by_object:
                key = _digest(media := _portable(value, f"{role} {number}"))
                by_object[id(value)] = key, by_content.setdefault(key, media)
        found = [by_object[id(value)] for value in values]
        return [key for key, _ in found], [media for _, media in found]

    def convert(sample: Sample) -> Rollout | Lost:
        group = None
        try:
            if not isinstance(sample.instruction, str):
                raise SampleError(f"The instruction must be text, not {type(sample.instruction).__name__}")
            masks = [] if sample.mask is None else [sample.mask]
            given = [
                shared(sample.sources, "source"),
                shared(sample.references, "reference"),
                shared(masks, "mask"),
            ]
            keys, (sources, references, masks) = zip(*given, strict=True)
            group = hashlib.sha256(ascii((str(sample.instruction), keys)).encode()).hexdigest()[:16]
            candidate = None if sample.candidate is None else _portable(sample.candidate, "the candidate")
            if not isinstance(sample.response, str | None):
                raise SampleError(f"The response must be text, not {type(sample.response).__name__}")
            sample = replace(sample, action=None if sample.response is None else action_text(sample.action))
        except SampleError as error:
            return Lost(error, group)
        mask = masks[0] if masks else None
        return Rollout(
            replace(sample, candidate=candidate, sources=sources, references=references, mask=mask), group
        )

    return [Lost(sample) if isinstance(sample, SampleError) else convert(sample) for sample in samples]


def _portable(value: MediaInput, role: str) -> Portable:
    if isinstance(value, SampleError):  # Making it failed.
        raise value
    if isinstance(value, Mapping) and ("bytes" in value or "path" in value):  # from Hugging Face datasets
        value = value.get("bytes") or value.get("path")
    if value is None:
        raise MediaError(f"{role} is missing")
    if isinstance(value, bytes | bytearray | memoryview):
        return File(content=bytes(value))
    if isinstance(value, str) and value[:5].lower() == "data:":
        return File(content=value)
    if isinstance(value, str) and "://" in value[:32]:
        raise MediaError(f"{role} is a URL, and URLs are never fetched. Download it first.")
    if isinstance(value, str | os.PathLike):
        return _read(Path(value), role)
    if isinstance(value, Image.Image):
        still = _image(value, role)
        return File(content=still) if isinstance(still, bytes) else Raw(data=still, layout="HWC")
    declared = vars(value) if is_dataclass(value) else value  # `Pixels`, or its arguments as a dict
    try:
        return _raw(role, **declared) if isinstance(declared, Mapping) else _raw(role, value)
    except (TypeError, ValidationError) as error:
        raise MediaError(f"{role} is not declared as Pixels would take it: {error}") from error


def _read(path: Path, role: str) -> File:
    name = str(path)[:500].encode(errors="replace").decode()
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            raise MediaError(f"{name} ({role}) does not exist, or is not a file")
        return File(content=path.read_bytes(), name=name)
    except OSError as error:
        raise MediaError(f"{name} ({role}) cannot be read: {error.strerror}") from error


def _raw(role: str, data: Any, value_range: Any = None, sound: Any = None, **declared: Any) -> Portable:
    if isinstance(data, Image.Image) and sound is None:
        return _portable(data, role)
    frames: Array | list[Array | bytes]
    if isinstance(data, list | tuple):
        frames = [_image(f, role) if isinstance(f, Image.Image) else _array(_numpy(f, role)) for f in data]
        if data and all(isinstance(frame, Image.Image) for frame in data):
            value_range, declared["layout"] = None, "HWC"
    else:
        values = _numpy(data, role)
        if value_range is not None and (rounded := _rounded(values, value_range)) is not None:
            values, value_range = rounded, None
        frames = _array(values)
    sound = None if sound is None else _array(_numpy(sound, f"the sound of {role}"))
    return Raw(data=frames, value_range=value_range, sound=sound, **declared)


def _rounded(values: NDArray[Any], value_range: Any) -> NDArray[np.uint8] | None:
    """Floats as the 8 bits that a judge would see. It is left to rule on NaN, or a value out of range."""
    try:
        low, high = map(float, value_range)
    except ValueError:
        return None
    if not (values.size and 0 < high - low < np.inf and low <= values.min() and values.max() <= high):
        return None
    scaled = (values.astype(np.float32, copy=False) - low) * (255 / (high - low))
    return np.asarray(np.rint(scaled, out=scaled), np.uint8)


def _numpy(data: Any, role: str) -> NDArray[Any]:
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        data = (data.float() if data.is_floating_point() else data).numpy()  # NumPy has no bfloat16
    if not isinstance(data, np.ndarray) or data.dtype.kind not in "buif":
        raise MediaError(
            f"{role} is a {type(data).__name__}; "
            "expected a path, bytes, a PIL image, or an array or tensor of real numbers"
        )
    return data


def _array(values: NDArray[Any]) -> Array:
    return Array(dtype=values.dtype.str, shape=list(values.shape), content=values.tobytes())


def _image(image: Image.Image, role: str) -> Array | bytes:
    """Plain RGB as it is. Any other picture as a lossless file, which keeps its profile and orientation."""
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise MediaError(f"{role} is an animation. Pass its path or its bytes.")
    try:
        exif, buffer = Image.Exif(), io.BytesIO()
        exif[ExifTags.Base.Orientation] = turn = image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.mode == "RGB" and turn == 1 and not image.info.keys() & {"icc_profile", "transparency"}:
            return _array(np.asarray(image))
        format = "TIFF" if image.mode in ("CMYK", "LAB", "I", "F") else "PNG"
        image.save(buffer, format, exif=exif, compress_level=1)
    except (OSError, ValueError, SyntaxError) as error:
        raise MediaError(f"{role} cannot be read: {error}") from error
    return buffer.getvalue()


def _contents(media: Portable | None) -> list[bytes]:
    if isinstance(media, File):
        return [media.content if isinstance(media.content, bytes) else media.content.encode()]
    parts = [] if media is None else [*(media.data if isinstance(media.data, list) else [media.data])]
    parts += [media.sound] if media and media.sound else []
    return [part if isinstance(part, bytes) else part.content for part in parts]


def _digest(media: Portable) -> str:
    def outline(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(outline, part))
        return (part.dtype, part.shape) if isinstance(part, Array) else isinstance(part, bytes) or part

    declared = [] if isinstance(media, File) else [outline(value) for _, value in media]
    content = hashlib.sha256(repr(declared).encode())
    for part in _contents(media):
        content.update(part)
    return content.hexdigest()
