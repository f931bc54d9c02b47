"""From what a trainer hands over, a row and the policy's output, to a sample."""

from collections.abc import Callable, Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from sightcheck.errors import SampleError, UsageError
from sightcheck.types import MediaInput, Rubric, Sample

COLUMNS = ("instruction", "source", "references", "mask", "task", "rubrics", "action")
FRAMES = ("source", "images", "image", "videos", "video")
"""Where a response's frames are looked for. All but the first are where trainers keep what a policy sees."""

Render = Callable[[str, Mapping[str, Any]], MediaInput | Sample | None]
"""From a completion and its row to the candidate, or to a whole sample. None: the policy made nothing."""


def from_media(candidate: MediaInput, prompt: Any, row: Mapping[str, Any]) -> Sample | SampleError:
    """The row's `instruction`, else the prompt, and its other `COLUMNS`."""
    items = ({"question": r} if isinstance(r, str) else r for r in _listed(row.get("rubrics")))
    try:  # Parquet fills in, as null, every key that any row has.
        rubrics = [Rubric(**{k: v for k, v in dict(item).items() if v is not None}) for item in items]
    except (ValidationError, TypeError) as error:
        return SampleError(f"A rubric cannot be used: {error}")
    instruction = row.get("instruction") or text_of(prompt, "user")
    sources, references = _listed(row.get("source")), _listed(row.get("references"))
    return Sample(
        instruction, candidate, sources, references, row.get("mask"), row.get("task"), rubrics or None
    )


def from_text(
    completion: Any, prompt: Any, row: Mapping[str, Any], render: Render | None
) -> Sample | SampleError:
    """The one place where a text trainer's completion becomes a sample. Unrendered, it is the response."""
    text = text_of(completion, "assistant")
    if render is None:
        return _with_response(text, prompt, row)
    try:
        made = render(text, row) if text.strip() else None
    except Exception as error:  # The renderer may be at fault, so this is not held against the policy.
        made = SampleError(f"render raised {type(error).__name__}: {error}")
    return made if isinstance(made, Sample) else from_media(made, prompt, row)


def _with_response(text: str, prompt: Any, row: Mapping[str, Any]) -> Sample | SampleError:
    frames = next((found for name in FRAMES if (found := _listed(row.get(name)))), None)
    sample = from_media(None, prompt, {**row, "source": frames})
    return replace(sample, response=text, action=row.get("action")) if isinstance(sample, Sample) else sample


def text_of(value: Any, role: str) -> str:
    """A string, or the text of a conversation's last message from `role`."""
    if value is None or isinstance(value, str):
        return str(value or "")
    content = next((message["content"] for message in reversed(value) if message["role"] == role), None)
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def check_lengths(**columns: Sized | None) -> None:
    """Lists of unequal length would pair a candidate with another's prompt."""
    lengths = {name: len(values) for name, values in columns.items() if values is not None}
    if len(set(lengths.values())) > 1:
        raise UsageError(f"These must be equally long, and are not: {lengths}.")


def _listed(value: Any) -> list[Any]:
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype.kind in "OU")
    return [] if value is None else list(value) if is_list else [value]
