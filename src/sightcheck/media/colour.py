"""Any depth, gamut and transparency to 8-bit sRGB."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sightcheck.media.media import Frame

BACKGROUND = (255, 255, 255)
"""What shows through transparent pixels."""

# Code points of ITU-T H.273, which FFmpeg uses for transfer curves and primaries.
PQ, HLG = 16, 18
TO_SRGB_PRIMARIES = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],  # BT.2020
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],  # Display P3
}
WHITE_NITS = 203
"""HDR reference white: a sheet of paper, or a caption."""
KNEE = 0.75
"""HDR light above this share of reference white is squeezed into the room that is left."""


def fit(width: float, height: float, max_side: int | None) -> tuple[int, int]:
    scale = min(1.0, max_side / max(width, height)) if max_side else 1.0
    return max(round(width * scale), 1), max(round(height * scale), 1)


def resize(frame: Frame, max_side: int | None) -> Frame:
    """The frame with its longest side within `max_side`. It is never enlarged."""
    height, width = frame.shape[:2]
    size = fit(width, height, max_side)
    if size == (width, height):
        return frame
    return np.array(Image.fromarray(frame).resize(size, Image.Resampling.BICUBIC, reducing_gap=2.0))


def flatten(rgba: NDArray[Any]) -> Frame:
    picture = Image.fromarray(rgba)
    flat = Image.new("RGB", picture.size, BACKGROUND)
    flat.paste(picture, mask=picture)
    return np.array(flat)


def to_srgb(rgb16: NDArray[Any], transfer: int, primaries: int) -> Frame:
    """HDR or wide-gamut pixels as an ordinary screen would show them. All frames get the same curve."""
    light = _light(transfer)[rgb16]
    if transfer == HLG:  # HLG stores the scene's light; a 1,000-nit screen raises its luminance to 1.2
        light *= (light @ np.array([0.2627, 0.678, 0.0593], np.float32))[..., None] ** 0.2 * (
            1000 / WHITE_NITS
        )
    if primaries in TO_SRGB_PRIMARIES:
        light = light @ np.array(TO_SRGB_PRIMARIES[primaries], np.float32).T
    if transfer in (PQ, HLG):  # all three channels by one factor, which keeps the hue
        peak = np.maximum(light.max(axis=2, keepdims=True), KNEE)
        light *= (1 - (1 - KNEE) ** 2 / (peak + 1 - 2 * KNEE)) / peak
    frame: Frame = _srgb_codes()[(light.clip(0, 1) * 65535).astype(np.uint16)]
    return frame


@cache
def _light(transfer: int) -> NDArray[np.float32]:
    """Linear light for each 16-bit code."""
    code = np.linspace(0, 1, 65536)
    if transfer == PQ:
        power = code ** (1 / 78.84375)
        light = (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (16384 / 2610)
        light *= 10_000 / WHITE_NITS
    elif transfer == HLG:
        light = np.where(
            code < 0.5, code**2 / 3, (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
        )
    else:
        light = np.where(code < 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4)
    return np.asarray(light, np.float32)


@cache
def _srgb_codes() -> NDArray[np.uint8]:
    light = np.linspace(0, 1, 65536)
    code = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(code * 255), np.uint8)
