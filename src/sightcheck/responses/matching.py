"""Whether the action that a response states is the one really taken."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from sightcheck.responses.motion import series
from sightcheck.responses.moves import COURSES, PLAIN, SPEEDS, Move, same
from sightcheck.responses.statement import read_response

STANDING = 0.5
"""Metres a second."""
SPEED_CHANGE = 1.0
"""Metres a second, from the first speed to the last."""
TURN, ABOUT_TURN = 20.0, 150.0
"""Degrees."""
LANE_CHANGE = 1.5
"""Metres."""

AGREES, IN_PART, DIFFERS = 1.0, 0.5, 0.0
_NEAR = ({"stop", "slow down"}, {"go on", "speed up"})


def moves_taken(action: str) -> tuple[Move, ...]:
    """Empty for words that the grammar does not know."""
    numbers = series(action)
    return (*_speed(numbers.get("speeds")), *_course(numbers)) if numbers else read_response(action).moves


def agreement(stated: Collection[Move], action: str) -> float:
    """Each change that is stated must have been made, and each that was made must be stated."""
    taken, is_measured = moves_taken(action), bool(series(action))
    changes, made = [m for m in stated if m not in PLAIN], [m for m in taken if m not in PLAIN]
    confirmed = any(same(a, b) for a in changes for b in made)

    def was_made(move: Move) -> float:
        axis = _axis(move)
        if any(same(move, each) for each in taken):
            return AGREES
        if any({move, each} in _NEAR for each in taken):
            return DIFFERS if is_measured else IN_PART
        if not axis.isdisjoint(taken):
            return DIFFERS
        if is_measured or (axis is SPEEDS and confirmed):
            return AGREES  # nothing is known of it, as of the speed in "turn left"
        return (
            IN_PART if move in ("slow down", "speed up") and "go straight" in stated and not made else DIFFERS
        )

    def is_stated(move: Move) -> float:
        axis = _axis(move)
        if any(same(a, b) for a in changes for b in made if b in axis):
            return AGREES
        if any({move, each} in _NEAR for each in stated):
            return AGREES if is_measured and move == "speed up" else IN_PART
        is_silent = axis.isdisjoint(stated) and move != "reverse" and (move != "stop" or "slow down" in made)
        return IN_PART if is_silent and (is_measured or confirmed) else DIFFERS

    return min([*map(was_made, changes), *map(is_stated, made)], default=AGREES)


def _axis(move: Move) -> frozenset[Move]:
    return SPEEDS if move in SPEEDS else COURSES if move in COURSES else frozenset([move])


def _speed(speeds: Sequence[float] | None) -> list[Move]:
    if not speeds:
        return []
    first, last = speeds[0], speeds[-1]
    if last < -STANDING:
        return ["reverse"]
    if last <= STANDING:
        return ["slow down", "stop"] if first > STANDING else ["stop"]
    if first - last >= SPEED_CHANGE:
        return ["slow down", "stop"] if last <= first / 2 else ["slow down"]  # a stop may outlast the series
    return ["speed up"] if last - first >= SPEED_CHANGE or first <= STANDING else ["keep speed"]


def _course(numbers: Mapping[str, Sequence[float]]) -> list[Move]:
    headings, offsets = numbers.get("headings", ()), numbers.get("offsets", ())
    turned = sum((b - a + 180) % 360 - 180 for a, b in pairwise(headings))
    if abs(turned) >= TURN:
        return ["turn around" if abs(turned) >= ABOUT_TURN else "turn left" if turned > 0 else "turn right"]
    if offsets and abs(shift := offsets[-1] - offsets[0]) >= LANE_CHANGE:
        if headings:
            return ["change left" if shift > 0 else "change right"]
        return ["go left" if shift > 0 else "go right"]
    return ["go straight"] if headings or offsets else []
