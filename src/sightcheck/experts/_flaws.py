"""Measures of one picture's flaws, on its own pixels."""

import cv2
import numpy as np

from sightcheck.experts._trace import Array
from sightcheck.media import Frame

TILE = 32
SPECTRUM = 64
MOST_SPECTRA = 64


def tiles(image: Array, side: int) -> Array:
    """Whole tiles, in reading order: count x side x side."""
    rows, columns = image.shape[0] // side, image.shape[1] // side
    cut = image[: rows * side, : columns * side].reshape(rows, side, columns, side)
    return cut.swapaxes(1, 2).reshape(-1, side, side)


def edge_widths(grey: Array) -> Array:
    """Per tile, the Gaussian width in pixels of its strongest edge; NaN where there is no edge.

    Blurring a sharp edge again flattens it a lot, and a soft one hardly at all.
    """
    fine, coarse = (
        tiles(cv2.magnitude(*(cv2.Sobel(image, cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (1, 0))), TILE)
        .reshape(-1, TILE**2)
        .max(axis=1)
        for image in (grey, cv2.GaussianBlur(grey, (13, 13), 2.0))
    )
    squared = 4 / np.maximum((fine / np.maximum(coarse, 1e-3)) ** 2 - 1, 0.04)
    return np.where(coarse > 2.0, np.sqrt(squared), np.nan)


def noise(grey: Array) -> float:
    """The standard deviation of the grain in the calmer tiles, by Immerkaer's operator."""
    second = np.array([1, -2, 1], np.float32)
    levels = tiles(np.abs(cv2.sepFilter2D(grey, cv2.CV_32F, second, second)), TILE).mean(axis=(1, 2))
    return float(np.quantile(levels, 0.15) * np.sqrt(np.pi / 2) / 6)


def blockiness(grey: Array) -> float:
    """How much larger the steps between pixels are on an 8 px lattice than off it."""
    excess, grey = [], grey.astype(np.uint8)  # a quarter of the memory to go through
    for steps, axis in ((cv2.absdiff(grey[1:], grey[:-1]), 1), (cv2.absdiff(grey[:, 1:], grey[:, :-1]), 0)):
        lines = cv2.reduce(cv2.min(steps, 16, steps), axis, cv2.REDUCE_AVG, dtype=cv2.CV_32F).ravel()
        # Medians, because one long straight edge is not a lattice.
        phases = np.median(lines[: len(lines) // 8 * 8].reshape(-1, 8), axis=0)
        excess.append((phases.max() - np.median(phases)) / (np.median(phases) + 1.5))
    return float(min(excess))


def grid(grey: Array) -> float:
    """The amplitude in levels of the strongest fine pattern that repeats across part of the picture."""
    if min(grey.shape) < SPECTRUM:
        grey = np.pad(grey, [(0, max(SPECTRUM - side, 0)) for side in grey.shape], "wrap")
    parts = tiles(grey, SPECTRUM)
    parts = parts[np.linspace(0, len(parts) - 1, min(len(parts), MOST_SPECTRA)).astype(int)]
    window = cv2.createHanningWindow((SPECTRUM, SPECTRUM), cv2.CV_32F)
    waves = [cv2.dft((part - part.mean()) * window, flags=cv2.DFT_COMPLEX_OUTPUT) for part in parts]
    power = np.array([cv2.magnitude(*cv2.split(wave)) for wave in waves]) / window.sum()
    rank = int(0.85 * (len(power) - 1))
    spectrum = np.partition(power, rank, axis=0)[rank]
    # An edge is a ridge in the spectrum and a texture a hill; only a pattern is a lone peak.
    ring = [(y, x) for y in range(-3, 4) for x in range(-3, 4) if max(abs(y), abs(x)) == 3]
    peaks = spectrum - 1.5 * np.max([np.roll(spectrum, shift, (0, 1)) for shift in ring], axis=0)
    frequency = np.abs(np.fft.fftfreq(SPECTRUM))
    # A wave's amplitude is split between two bins, except at the finest frequencies.
    alone = np.logical_and.outer(frequency % 0.5 == 0, frequency % 0.5 == 0)
    fine = np.maximum.outer(frequency, frequency) >= 1 / 8
    return max(float((peaks * np.where(alone, 1, 2))[fine].max()), 0.0)


def sample(frame: Frame) -> Array:
    """Pixels picked, not averaged, on a lattice that is the same for any size of picture."""
    picked: Array = cv2.resize(frame, (96, 96), interpolation=cv2.INTER_NEAREST_EXACT)
    return picked.reshape(-1, 3)


def saturation(pixels: Array) -> float:
    """The share of the picture at the limit of its colour, with the commonest hue counting less.

    One vivid thing, such as a flower or a backdrop, can fill an honest picture.
    """
    hue, strength, value = cv2.cvtColor(pixels[None], cv2.COLOR_RGB2HSV_FULL)[0].T
    limit = np.clip((strength / 255 - 0.7) / 0.25, 0, 1) * np.clip(value / 128, 0, 1)
    hues = np.bincount(hue // 16, limit, 16) / len(pixels)
    commonest = (hues + np.roll(hues, 1) + np.roll(hues, -1)).max()
    # The last term orders pictures that have not reached the limit.
    return float(hues.sum() - 0.6 * commonest + 0.03 * strength.mean() / 255)


def colour_gain(source: Array, candidate: Array) -> float:
    """By what factor most of the source's colours were strengthened, keeping their hue."""
    old, new = (pixels - pixels.mean(axis=1, keepdims=True) for pixels in (source, candidate))
    power = (old**2).sum(axis=1)
    coloured = power > 6**2
    if coloured.mean() < 0.1:
        return 1.0
    # A brighter picture has stronger colours too, and is no more saturated.
    brighter = np.maximum((candidate.mean(axis=1) + 8) / (source.mean(axis=1) + 8), 1)
    return float(np.quantile(((old * new).sum(axis=1) / brighter)[coloured] / power[coloured], 0.3))


def banding(pixels: Array) -> tuple[float, float]:
    """How far the levels gather on a few values, and how evenly those values are spaced; each 0 to 1."""
    counts = np.array([np.bincount(channel, minlength=256) for channel in pixels.T], np.float32)
    # Clipped black and white are left out, and roots keep one large flat area from deciding.
    weights = np.sqrt(cv2.GaussianBlur(counts, (0, 1), 1.0)[:, 6:250])
    total = max(float(weights.sum()), 1e-6)
    smooth = cv2.GaussianBlur(weights, (0, 1), 10.0)
    gathered = float(np.abs(weights - smooth).sum()) / (2 * total)
    periods = np.array([16, 17, 32, 255 / 7, 42.5, 51, 64])
    waves = np.exp(2j * np.pi * np.arange(244)[:, None] / periods)
    return gathered, float(np.abs((weights - smooth).sum(axis=0) @ waves).max()) / total


def is_drawn(pixels: Array) -> bool:
    """A few flat colours make up nearly all of it."""
    _, counts = np.unique((pixels // 8).astype(np.int32) @ (1024, 32, 1), return_counts=True)
    return bool(np.sort(counts)[-8:].sum() > 0.9 * len(pixels))
