"""From the size of a fault to a probability."""


def passes(excess: float, steepness: float = 5) -> float:
    """For a fault as a multiple of its limit: 1 with none, 0.5 at the limit, and always lower for worse.

    The linear term keeps slight faults in order, so that a reward still has a slope there.
    """
    return float(1 / (1 + 0.02 * excess + 0.98 * excess**steepness))
