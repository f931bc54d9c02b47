"""Replies as validated JSON, from any model."""

import json
from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from sightcheck.errors import ReplyError
from sightcheck.models.model import Model, Part

T = TypeVar("T", bound=BaseModel)

MAX_DEPTH = 100


def generate_json(
    model: Model,
    prompt: str | Sequence[Part],
    schema: type[T],
    *,
    system: str = "",
    validate: Callable[[T], object] | None = None,
    attempts: int = 3,
    max_tokens: int = 2048,
) -> T:
    """The model's reply as a `schema`, which `validate` may refuse by raising ValueError.

    A refused reply goes back to the model with what was wrong. Raises ReplyError after `attempts`
    replies, or as soon as the model itself does, having spent its own retries.
    """
    request = [
        *([prompt] if isinstance(prompt, str) else prompt),
        f"\n\nReply with one JSON object that fits this schema:\n{json.dumps(schema.model_json_schema())}",
    ]
    correction: list[str] = []
    fault = ""
    for _ in range(attempts):
        reply = model.generate([*request, *correction], system=system, max_tokens=max_tokens)
        try:
            parsed = schema.model_validate_json(_json_object(reply))
            if validate:
                validate(parsed)
            return parsed
        except ValueError as error:
            fault = list_faults(error, "reply")
        correction = [f"\n\nYou replied:\n{reply}\n\nThat cannot be used: {fault}\nReply again, corrected."]
    raise ReplyError(f"{model.name} gave no usable JSON in {attempts} attempts: {fault}")


def _json_object(reply: str) -> str:
    """Models wrap their JSON in thoughts, code fences and pleasantries."""
    answer = reply
    if reply.lstrip().startswith("<think>"):
        _, ended, answer = reply.rpartition("</think>")
        if not ended:  # Any JSON in there is a draft.
            raise ValueError("the reply was cut off while thinking")
    if "{" not in answer:
        raise ValueError("the reply holds no JSON object")
    return answer[answer.index("{") : answer.rfind("}") + 1]


def list_faults(error: ValueError, whole: str) -> str:
    """The first few, each after its place. `whole` names the place of a fault that has no other."""
    if not isinstance(error, ValidationError):
        return str(error)
    return "; ".join(f"{'.'.join(map(str, e['loc'])) or whole}: {e['msg']}" for e in error.errors()[:8])


def check_depth(value: object, most: int = MAX_DEPTH) -> None:
    """JSON can be read at depths at which it can no longer be stored, copied or printed."""
    level = [value]
    for _ in range(most + 1):
        holders = [each for each in level if isinstance(each, dict | list)]
        if not holders:
            return
        level = [item for each in holders for item in (each.values() if isinstance(each, dict) else each)]
    raise ValueError(f"nested more than {most} deep")
