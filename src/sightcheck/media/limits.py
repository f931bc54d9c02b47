"""How much input is taken. Each limit is above real use, and is checked before memory is spent."""

from sightcheck.errors import MediaError

MAX_PIXELS = 80_000_000
MAX_KEPT_PIXELS = 1_000_000_000
"""In all the sampled frames of one clip."""
MAX_SECONDS = 3600
MAX_FRAMES = 500_000
MAX_INSTRUCTION = 20_000
MAX_RESPONSE = 20_000
MAX_SOURCES = 32
"""And as many references."""


def check_size(name: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise MediaError(f"{name} is {width}x{height}; the limit is {MAX_PIXELS:,} pixels a frame")
    if width * height == 0:
        raise MediaError(f"{name} has no pixels")


def check_kept(name: str, frames: int, width: int, height: int) -> None:
    if frames * width * height > MAX_KEPT_PIXELS:
        raise MediaError(
            f"{frames:,} frames of {name} at {width}x{height} are over the limit of "
            f"{MAX_KEPT_PIXELS:,} pixels; lower --max-frames or --resolution"
        )


def check_length(name: str, seconds: float, frames: int = 0) -> None:
    if seconds > MAX_SECONDS:
        raise MediaError(f"{name} lasts {seconds:,.0f} s or more; the limit is {MAX_SECONDS:,} s")
    if frames > MAX_FRAMES:
        raise MediaError(f"{name} has {frames:,} frames or more; the limit is {MAX_FRAMES:,}")
