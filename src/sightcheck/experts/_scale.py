"""From a measurement to a probability."""

import math


def above(value: float, threshold: float, softness: float) -> float:
    """0.5 at the threshold, 0.73 at one `softness` above it, 0.95 at three."""
    return 0.5 + 0.5 * math.tanh((float(value) - threshold) / (2 * softness))


def below(value: float, threshold: float, softness: float) -> float:
    return above(-value, -threshold, softness)


def passes(excess: float, steepness: float = 5) -> float:
    """For a fault as a multiple of its limit: 1 with none, 0.5 at the limit, and always lower for worse.

    The linear term keeps slight faults in order, so that a reward still has a slope there.
    """
    return float(1 / (1 + 0.02 * excess + 0.98 * excess**steepness))
