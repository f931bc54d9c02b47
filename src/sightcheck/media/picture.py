"""Pictures and animations, through Pillow."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from sightcheck.errors import MediaError
from sightcheck.media.colour import flatten, resize
from sightcheck.media.encoded import Encoded, cause
from sightcheck.media.limits import MAX_PIXELS, check_length, check_size
from sightcheck.media.media import Frame
from sightcheck.media.recent import recent
from sightcheck.media.reel import Reel

FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "TIFF", "JPEG2000", "PPM")
"""Not all that Pillow opens: some of the rest run other programs."""
ANIMATED = ("PNG", "GIF", "WEBP", "AVIF")
"""In other formats, further frames are thumbnails or depth maps."""


class PictureFile(Reel):
    """A still picture, or an animated GIF, WebP, PNG or AVIF."""

    def __init__(self, file: Encoded) -> None:
        self.name, self.digest, self._file = file.name, file.digest, file
        self.times, self.duration = recent.remember(
            (file.digest, "timing"), self._probe, lambda t: t[0].nbytes
        )

    def read(self, indices: Sequence[int], max_side: int | None) -> Iterator[Frame]:
        with self._file.open() as stream, pillow_errors(self.name):
            image = Image.open(stream, formats=FORMATS)
            numbers = frame_numbers(image)
            for index in indices:
                image.seek(numbers[index])
                yield resize(to_frame(image, self.name), max_side)

    def _probe(self) -> tuple[NDArray[np.float64], float]:
        with self._file.open() as stream, pillow_errors(self.name):
            image = Image.open(stream, formats=FORMATS)
            check_size(self.name, *image.size)
            _check_whole(image, stream)
            return timing(Image.open(stream, formats=FORMATS), self.name)


def is_picture(file: Encoded) -> bool:
    with file.open() as stream, pillow_errors(file.name):
        try:
            Image.open(stream, formats=FORMATS)
        except UnidentifiedImageError:
            return False
    return True


@contextmanager
def pillow_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (MediaError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise MediaError(f"{name} is too large; the limit is {MAX_PIXELS:,} pixels a frame") from error
    except Exception as error:  # Pillow's parsers raise nearly every built-in type on bad bytes
        raise MediaError(f"{name} is damaged: {cause(error)}") from error


def frame_numbers(image: Image.Image) -> range:
    """The frames that are shown. An animated PNG may begin with a cover that is not one of them."""
    count = getattr(image, "n_frames", 1) if image.format in ANIMATED else 1
    if count == 1:
        return range(image.tell(), image.tell() + 1)
    return range(int(getattr(image, "default_image", False)), count)


def timing(image: Image.Image, name: str) -> tuple[NDArray[np.float64], float]:
    """When each frame appears, and the whole length: 0 for a still."""
    numbers = frame_numbers(image)
    if len(numbers) == 1:
        return np.zeros(1), 0.0
    check_length(name, 0, len(numbers))
    starts = [0.0]
    for number in numbers:
        image.seek(number)
        check_size(name, *image.size)
        image.load()
        delay = image.info.get("duration", 0)
        starts.append(starts[-1] + (delay if delay > 10 else 100))  # milliseconds, as browsers play them
        check_length(name, starts[-1] / 1000)
    return np.array(starts[:-1]) / 1000, starts[-1] / 1000


def to_frame(image: Image.Image, name: str) -> Frame:
    """Upright, sRGB and opaque. The image is left as it was."""
    check_size(name, *image.size)
    profile, key = image.info.get("icc_profile"), image.info.get("transparency")
    deep = image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM")
    if image.mode in ("I", "F") and not deep:
        raise MediaError(f"{name} has 32-bit pixels of unknown range. Pass Pixels(array, value_range=...).")
    image = ImageOps.exif_transpose(image)
    if deep:  # Pillow's own conversion clips at 255
        values = np.asarray(image)
        image = Image.fromarray(np.rint(values / np.float32(257)).astype(np.uint8))
        if key is not None:
            image.putalpha(Image.fromarray(values != key))
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA", "La") else "RGBA")
        alpha = image.getchannel("A")
    if image.mode not in ("RGB", "CMYK", "LAB"):
        image = image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
    if profile:
        # Converted pictures often keep a profile that no longer fits them; viewers ignore it too.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    rgb = np.array(image if image.mode == "RGB" else image.convert("RGB"))
    return rgb if alpha is None else flatten(np.dstack([rgb, np.asarray(alpha)]))


def _check_whole(image: Image.Image, stream: BinaryIO) -> None:
    """Training code often sets Pillow's LOAD_TRUNCATED_IMAGES for the whole process, so look for the end."""
    if image.format in ("JPEG", "MPO") and b"\xff\xd9" not in stream.read():
        raise OSError("the JPEG is cut short")
    if image.format == "GIF" and not stream.read().rstrip(b"\0\r\n ").endswith(b";"):
        raise OSError("the GIF is cut short")
    if image.format == "PNG":
        image.verify()
