"""The arguments of `Judge.score` and `Judge.compare`, as samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from sightcheck.errors import UsageError
from sightcheck.types import Action, MediaInput, Rubric, Sample, Task


def make_sample(
    instruction: str,
    candidate: MediaInput = None,
    source: MediaInput | None = None,
    references: MediaInput | None = None,
    mask: MediaInput | None = None,
    task: Task | None = None,
    rubrics: Sequence[Rubric | Mapping[str, Any] | str] | None = None,
    response: str | None = None,
    action: Action | None = None,
) -> Sample:
    def listed(value: Any) -> list[Any]:
        return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]

    try:
        own = [Rubric.model_validate({"question": r} if isinstance(r, str) else r) for r in listed(rubrics)]
    except ValidationError as error:
        raise UsageError(f"A rubric cannot be used: {error}") from None
    given = listed(source), listed(references), mask, task
    return Sample(instruction, candidate, *given, own or None, response, action)


def rival_samples(
    instruction: str,
    candidates: Sequence[MediaInput] | None,
    responses: Sequence[str] | None,
    actions: Sequence[Action | None] | None,
    **inputs: Any,
) -> list[Sample]:
    shared = make_sample(instruction, **inputs)
    if candidates is not None and responses is None and actions is None:
        return [replace(shared, candidate=candidate) for candidate in candidates]
    if candidates is not None or responses is None or isinstance(responses, str):
        raise UsageError("Give either a list of candidates or a list of responses.")
    if actions is None:
        actions = [shared.action] * len(responses)
    elif isinstance(actions, str) or len(actions) != len(responses) or shared.action is not None:
        raise UsageError("Give one action for all the responses, or a list of actions with one for each.")
    return [replace(shared, response=r, action=a) for r, a in zip(responses, actions, strict=True)]
