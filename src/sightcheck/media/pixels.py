"""Arrays, tensors and PIL images. Their layout and range are declared, never guessed."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sightcheck.errors import MediaError, NonFiniteError
from sightcheck.media.colour import flatten, resize
from sightcheck.media.limits import check_length, check_size
from sightcheck.media.media import Frame
from sightcheck.media.picture import frame_numbers, pillow_errors, timing, to_frame
from sightcheck.media.reel import Reel
from sightcheck.media.sound import resample

CHANNELS = (1, 3, 4)
USUAL_LAYOUTS = {
    2: ("HW",),
    3: ("HWC", "CHW"),
    4: ("THWC", "TCHW", "CTHW"),
    5: ("NTHWC", "NTCHW", "NCTHW"),
}
OVERSHOOT = 0.25
"""Decoders overshoot their range a little, which is clipped. Past this share of it, the range is wrong."""


@dataclass(frozen=True, eq=False)
class Pixels:
    """A picture or clip held in memory, with what its shape and type cannot say.

    >>> Pixels(video, layout="CTHW", value_range=(-1, 1), fps=16)
    """

    data: Any = field(repr=False)
    """An array, a tensor on any device, a PIL image, or a list of frames."""
    layout: str | None = None
    """A letter for each axis: Time, Channel, Height, Width, and N for a batch of one."""
    value_range: tuple[float, float] | None = None
    """Black and white. Needed for every type but uint8 and bool."""
    fps: float | None = None
    """Needed for a clip."""
    sound: Any = field(default=None, repr=False)
    """Floats in -1..1 or signed integers, from the first frame on; channels on the shorter axis, if any."""
    sample_rate: int | None = None


class Frames(Reel):
    """Footage in memory. It is a copy, since a trainer will reuse its buffers."""

    def __init__(
        self,
        name: str,
        frames: list[Frame],
        times: NDArray[np.float64],
        duration: float,
        sound: NDArray[np.float32] | None = None,
    ) -> None:
        if len({frame.shape for frame in frames}) > 1:
            raise MediaError(f"{name} has frames of different sizes")
        self.name, self.times, self.duration, self.has_sound = name, times, duration, sound is not None
        self._frames, self._sound = frames, sound
        content = hashlib.sha256(repr((len(frames), frames[0].shape, duration, self.has_sound)).encode())
        for part in (times, *frames, *([] if sound is None else [sound])):
            content.update(np.asarray(part).data)
        self.digest = content.hexdigest()[:32]

    def read(self, indices: Sequence[int], max_side: int | None) -> Iterator[Frame]:
        return (np.array(resize(self._frames[index], max_side)) for index in indices)

    def sound(self) -> NDArray[np.float32] | None:
        return self._sound


def from_image(image: Image.Image, name: str) -> Frames:
    with pillow_errors(name):
        position, frames = image.tell(), []
        times, duration = timing(image, name)
        for number in frame_numbers(image):
            image.seek(number)
            frames.append(to_frame(image, name))
        image.seek(position)
    return Frames(name, frames, times, duration)


def from_pixels(pixels: Pixels, name: str) -> Frames:
    parts, layout, is_clip = _split(pixels, name)
    if not is_clip:
        if pixels.sound is not None:
            raise MediaError(f"{name} is a picture, so it cannot have sound")
        return Frames(name, [_frame(parts[0], layout, pixels.value_range, name)], np.zeros(1), 0.0)
    if not _is_positive(pixels.fps) or pixels.fps is None:
        raise MediaError(f"{name} is a clip, so it needs a frame rate above 0. Pass Pixels(data, fps=...).")
    if not parts:
        raise MediaError(f"{name} has no frames")
    fps = float(pixels.fps)
    duration = len(parts) / fps
    check_length(name, duration, len(parts))
    frames = [_frame(part, layout, pixels.value_range, name) for part in parts]
    sound = None if pixels.sound is None else _sound(pixels, duration, name)
    return Frames(name, frames, np.arange(len(frames)) / fps, duration, sound)


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or (hasattr(value, "detach") and hasattr(value, "shape"))


def _split(pixels: Pixels, name: str) -> tuple[Sequence[Any], str | None, bool]:
    """The frames, still in the caller's memory; the layout of one; whether they are a clip."""
    data, layout = pixels.data, pixels.layout
    if isinstance(data, list | tuple):
        return data, layout and str(layout).upper().removeprefix("T"), True
    if not is_array(data):
        return [data], None, False
    if layout is None and pixels.fps is not None and len(data.shape) == 3:
        raise MediaError(
            f"{name} has a frame rate but shape {tuple(data.shape)}. "
            'Pass layout="THW" for a grey clip, or layout="HWC" or layout="CHW" for a picture.'
        )
    layout = _layout(tuple(data.shape), layout, name)
    if "T" not in layout:
        return [data], layout, False
    axis = layout.index("T")
    check_length(name, 0, data.shape[axis])
    frames = [data[(slice(None),) * axis + (index,)] for index in range(data.shape[axis])]
    return frames, layout.replace("T", ""), True


def _layout(shape: tuple[int, ...], declared: str | None, name: str) -> str:
    if declared is None:
        usual = USUAL_LAYOUTS.get(len(shape), ())
        fitting = [layout for layout in usual if "C" not in layout or shape[layout.index("C")] in CHANNELS]
        if len(fitting) != 1:
            options = " or ".join(f'layout="{layout}"' for layout in fitting) or "layout=..."
            raise MediaError(
                f"Cannot tell the axes of {name} from shape {shape}. Pass Pixels(data, ...) with {options}."
            )
        declared = fitting[0]
    layout = str(declared).upper().replace("B", "N").replace("F", "T")
    sizes = dict(zip(layout, shape, strict=False))
    if not (len(layout) == len(sizes) == len(shape) and set("HW") <= set(layout) <= set("NTCHW")):
        raise MediaError(
            f"{name} has shape {shape}, which layout {declared!r} does not describe. "
            "Name each axis once: H and W, and any of T, C and N."
        )
    if sizes.get("C", 1) not in CHANNELS:
        raise MediaError(f"{name} has {sizes['C']} channels as {layout} of shape {shape}; expected 1, 3 or 4")
    if sizes.get("N", 1) != 1:
        raise MediaError(f"{name} is a batch of {sizes['N']}. Pass each item as a sample of its own.")
    check_size(name, sizes["W"], sizes["H"])
    return layout


def _frame(data: Any, layout: str | None, value_range: tuple[float, float] | None, name: str) -> Frame:
    if isinstance(data, Image.Image):
        with pillow_errors(name):
            return to_frame(data, name)
    if not is_array(data):
        raise MediaError(f"{name} holds a {type(data).__name__}; expected an array, a tensor or a PIL image")
    layout = _layout(tuple(data.shape), layout, name)
    if "T" in layout:
        raise MediaError(f"{name} is a list of clips; each item must be one frame")
    values = _to_bytes(_to_numpy(data, name), value_range, name)
    values = values.transpose([layout.index(axis) for axis in "HWCN" if axis in layout])
    values = values.reshape(*values.shape[:2], -1)
    if values.shape[2] == 4:
        return flatten(values)
    return np.array(np.broadcast_to(values, (*values.shape[:2], 3)), order="C")


def _to_numpy(data: Any, name: str) -> NDArray[Any]:
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        data = (data.float() if data.is_floating_point() else data).numpy()  # NumPy has no bfloat16
    values = np.asarray(data)
    if values.dtype.kind not in "buif":
        raise MediaError(f"{name} holds {values.dtype} values; expected real numbers")
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise NonFiniteError(f"{name} holds NaN or infinity")
    return values


def _to_bytes(values: NDArray[Any], value_range: tuple[float, float] | None, name: str) -> NDArray[np.uint8]:
    if value_range is None:
        if values.dtype == np.uint8:
            return values
        if values.dtype != np.bool_:
            raise MediaError(
                f"{name} holds {values.dtype} values, whose range cannot be told from the pixels. "
                "Pass Pixels(data, value_range=(0, 1)), or (-1, 1), or (0, 255)."
            )
        value_range = (0, 1)
    try:
        low, high = map(float, value_range)
    except (TypeError, ValueError):
        low = high = 0.0
    if not _is_positive(high - low):
        raise MediaError(f"{name} has value_range={value_range!r}; expected (black, white), such as (-1, 1)")
    least, most, margin = float(values.min()), float(values.max()), OVERSHOOT * (high - low)
    if least < low - margin or most > high + margin:
        raise MediaError(f"{name} has values from {least:g} to {most:g}, outside value_range={value_range}")
    scaled = (values.astype(np.float32, copy=False) - low) * (255 / (high - low))
    return np.asarray(np.rint(scaled, out=scaled).clip(0, 255, out=scaled), np.uint8)


def _sound(pixels: Pixels, duration: float, name: str) -> NDArray[np.float32]:
    rate = pixels.sample_rate
    if rate is None or not _is_positive(rate) or not 1000 <= rate <= 768_000:
        raise MediaError(f"{name} has sound, so it needs a sample_rate in hertz, such as 48000")
    values = np.atleast_2d(_to_numpy(pixels.sound, f"the sound of {name}").squeeze())
    if values.ndim > 2 or min(values.shape) > 8 or values.dtype.kind not in "if":
        raise MediaError(
            f"The sound of {name} is {values.dtype} of shape {values.shape}; "
            "expected floats or signed integers, in up to 8 channels"
        )
    check_length(name, max(values.shape) / rate)
    if not values.size:
        raise MediaError(f"The sound of {name} is empty. Pass sound=None for a clip with no track.")
    mono = values.mean(axis=int(np.argmin(values.shape)), dtype=np.float32)
    if values.dtype.kind == "i":
        mono /= np.iinfo(values.dtype).max + 1.0
    return resample(mono, int(rate), duration, name)


def _is_positive(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf
