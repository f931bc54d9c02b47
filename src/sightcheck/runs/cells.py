"""A cell's value, typed, however the file spells it. Each parser raises ValueError with the fix."""

import json
import math
import re
from contextlib import suppress
from typing import Any, Literal

from pydantic import ValidationError

from sightcheck.models.structured import MAX_DEPTH, check_depth
from sightcheck.types import Rubric

Preference = Literal["a", "b", "tie"]

NO_LABEL = ("na", "n/a", "#n/a", "nan", "null", "none", "-")
_TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0"), False),
}
_VOTES: dict[str, Preference] = {
    "a": "a",
    "b": "b",
    "tie": "tie",
    "leftvote": "a",
    "rightvote": "b",
    "tievote": "tie",
    "bothbad_vote": "tie",
}


def parse_json(text: str) -> Any:
    try:
        value = json.loads(text)
    except RecursionError:
        raise ValueError("nested too deep") from None
    if text.count("[") + text.count("{") > MAX_DEPTH:
        check_depth(value)
    return value


def unpacked(value: Any) -> Any:
    """A list or object that a CSV cell holds as JSON; any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return parse_json(value)
    return value


def explain(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{error.title.lower()} {'.'.join(map(str, first['loc']))}: {first['msg']}"


def name(value: Any) -> str | None:
    # A column of whole numbers with a gap in it comes back from pandas as floats.
    whole = isinstance(value, float) and value.is_integer()
    return None if value is None else str(int(value) if whole else value).strip()


def number(value: Any) -> float:
    text = str(value).strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError("the comma could mark decimals or thousands; write it with a point, or neither")
    with suppress(ValueError):
        if math.isfinite(parsed := float(text.replace(",", "."))):
            return parsed
    raise ValueError("write a number")


def numbers(value: Any) -> dict[str, float]:
    if not isinstance(value := unpacked(value), dict):
        raise ValueError('write a JSON object, such as {"quality": 0.8}')
    given = ((key, item) for key, item in value.items() if str(item).strip().lower() not in ("", *NO_LABEL))
    return {key: number(item) for key, item in given}


def truth(value: Any) -> bool:
    if (parsed := _TRUTH.get(str(value).strip().lower())) is None:
        raise ValueError("write true or false")
    return parsed


def preference(value: Any, comparison: Any) -> Preference:
    text = str(value).replace(" ", "").lower()
    if text in _VOTES:
        return _VOTES[text]
    # EditReward-Bench ranks a whole set ("B>A=C") and names the two that the row compares ("AvsC").
    places = {letter: place for place, tied in enumerate(text.split(">")) for letter in tied.split("=")}
    a, _, b = str(comparison or "AvsB").replace(" ", "").lower().partition("vs")
    if a not in places or b not in places:
        raise ValueError("write a, b or tie")
    return "tie" if places[a] == places[b] else "a" if places[a] < places[b] else "b"


def rubrics(value: Any) -> list[Rubric] | None:
    if (value := unpacked(value)) is None:
        return None
    if not isinstance(value, list) or not all(isinstance(item, str | dict) for item in value):
        raise ValueError('rubrics should be a JSON list, such as [{"question": "Is the cup red?"}]')
    json.dumps(value, ensure_ascii=False, default=str).encode()  # No verdict can hold half an emoji.
    items = ({"question": item} if isinstance(item, str) else item for item in value)
    # Parquet fills in, as null, every key that any row has.
    filled = ({key: part for key, part in item.items() if part is not None} for item in items)
    return list(map(Rubric.model_validate, filled)) or None
