"""The action really taken, in whichever form it was given."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

from sightcheck.errors import SampleError

UNITS = {"speeds": "m/s", "headings": "degrees", "offsets": "m"}
"""Left is positive, for headings and for offsets."""
MOST_VALUES = 1000
MAX_ACTION = 2000

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_LISTED = re.compile(rf"(?:speeds?:? *)?({_NUMBER}(?:[,; ]+{_NUMBER})*)(?: ?m/s)?", re.IGNORECASE)


def action_text(action: Any) -> str | None:
    """One text for every form, which a model and the grammar both read. None when no action is given."""
    if isinstance(action, str):
        action = action.strip()
        if not action or _is_written(action):
            return action or None
        if action[0] in "[{":
            with suppress(ValueError, RecursionError):
                return action_text(json.loads(action))
        if listed := _LISTED.fullmatch(action):
            return action_text([float(number) for number in re.findall(_NUMBER, listed[1].lower())])
        if len(action) > MAX_ACTION:
            raise SampleError(f"The action has {len(action):,} characters; the limit is {MAX_ACTION:,}")
        return str(action)
    if action is None:
        return None
    named = action if isinstance(action, Mapping) else {"speeds": action}
    if unknown := [name for name in named if name not in UNITS]:
        raise SampleError(f"The action has a series {unknown[0]!r:.40}; it can have {', '.join(UNITS)}")
    # Parquet fills in, as null, every key that any row has.
    return "; ".join(_written(name, named[name]) for name in UNITS if named.get(name) is not None) or None


def series(text: str) -> dict[str, list[float]]:
    """The numbers in what `action_text` wrote. Empty for an action in words."""
    parts = (part.partition(" ") for part in text.split("; ")) if _is_written(text) else ()
    return {name: [float(number) for number in re.findall(_NUMBER, rest)] for name, _, rest in parts}


def _is_written(text: str) -> bool:
    one = "|".join(
        rf"{name} {_NUMBER}(?:, {_NUMBER}){{1,{MOST_VALUES - 1}}} {u}" for name, u in UNITS.items()
    )
    return bool(re.fullmatch(rf"(?:{one})(?:; (?:{one})){{0,2}}", text))


def _written(name: str, values: Any) -> str:
    values = values.tolist() if hasattr(values, "tolist") else values
    if not (isinstance(values, list | tuple) and 2 <= len(values) <= MOST_VALUES):
        raise SampleError(
            f"The action is {values!r:.60}. Give it in words, such as 'slow down', "
            f"or as 2 to {MOST_VALUES:,} {name}, such as [8, 6, 4, 2]"
        )
    for value in values:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (is_number and abs(value) < 1e9):
            raise SampleError(f"The action's {name} must be finite numbers, and one is {value!r:.40}")
    return f"{name} {', '.join(f'{float(value):g}' for value in values)} {UNITS[name]}"
