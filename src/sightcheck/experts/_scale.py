"""From a measurement to a probability."""

import math


def above(value: float, threshold: float, softness: float) -> float:
    """0.5 at the threshold, 0.73 at one `softness` above it, 0.95 at three."""
    return 0.5 + 0.5 * math.tanh((float(value) - threshold) / (2 * softness))


def below(value: float, threshold: float, softness: float) -> float:
    return above(-value, -threshold, softness)
