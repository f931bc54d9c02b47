"""The model writer: the handbook is its system prompt, and its reply is checked before use."""

import json
import re
from collections.abc import Sequence

from pydantic import BaseModel, Field

from sightcheck.models import Model
from sightcheck.models.structured import generate_json
from sightcheck.rubrics.handbook import Brief, Handbook
from sightcheck.rubrics.standing import complete
from sightcheck.types import Rubric, View

_OPEN_QUESTION = re.compile(r"(?:what|which|who|why|how)\b", re.IGNORECASE)


class Draft(BaseModel):
    """One rubric. Leave out the fields that do not apply."""

    question: str = Field(description="A yes/no question in English. Yes means satisfied.")
    criterion: str = Field(description="A criterion's name, exactly as the handbook spells it.")
    view: View | None = Field(None, description="'both' when the question compares result and source.")
    subject: str | None = Field(None, description="The thing in the source that it is about: 'the cup'.")
    shows: str | None = Field(None, description="A self-contained caption of the end state: 'a red cup'.")
    hides: str | None = Field(None, description="A caption of what must be gone: 'a girl'.")
    words: str | None = Field(None, description="Literal words to be written or spoken, untranslated.")
    old_words: str | None = Field(None, description="Literal words that must be gone, untranslated.")


class Drafts(BaseModel):
    rubrics: list[Draft]


def write_with_model(model: Model, handbook: Handbook, brief: Brief) -> list[Rubric]:
    """The model's rubrics, then the handbook's standing ones. Raises ReplyError if none can be had."""
    request = (
        f"{describe(brief)}\n\nWrite the rubrics for this instruction. If it asks only for what a standing "
        "criterion checks, write one rubric under that criterion."
    )
    return complete(handbook, brief, draft_rubrics(model, handbook, brief, request, fewest=1))


def describe(brief: Brief, rubrics: Sequence[Rubric] | None = None) -> str:
    """The brief as JSON, so that nothing in a user's text can pass for part of the prompt."""
    facts: dict[str, object] = {
        "task": brief.task,
        "sources": brief.sources,
        "reference_pictures": brief.references,
        "source_has_sound": brief.has_sound,
        "instruction": brief.instruction,
    }
    if rubrics is not None:
        facts["rubrics"] = {number: rubric.question for number, rubric in enumerate(rubrics, 1)}
    return f"The sample, as data:\n{json.dumps(facts, ensure_ascii=False, indent=1)}"


def draft_rubrics(
    model: Model, handbook: Handbook, brief: Brief, request: str, *, fewest: int
) -> list[Rubric]:
    def check(reply: Drafts) -> None:
        if faults := _faults(reply.rubrics, handbook, brief, fewest):
            raise ValueError("; ".join(faults))

    reply = generate_json(model, request, Drafts, system=handbook.prompt(), validate=check)
    return [Rubric(**draft.model_dump(exclude_none=True)) for draft in reply.rubrics]


def _faults(drafts: Sequence[Draft], handbook: Handbook, brief: Brief, fewest: int) -> list[str]:
    if not fewest <= len(drafts) <= handbook.max_rubrics:
        return [f"write between {fewest} and {handbook.max_rubrics} rubrics, not {len(drafts)}"]
    faults = []
    seen: dict[str, int] = {}
    for number, draft in enumerate(drafts, 1):
        criterion = handbook.find(draft.criterion)
        if criterion is None:
            faults.append(f"rubric {number}: the handbook has no criterion {draft.criterion!r}")
        elif not criterion.applies_to(brief.task):
            faults.append(f"rubric {number}: {criterion.name} does not apply to {brief.task}")
        question = draft.question.strip()
        if not question.rstrip("\"'”").endswith(("?", "？")) or _OPEN_QUESTION.match(question):
            faults.append(f"rubric {number} is not a yes/no question")
        earlier = seen.setdefault(" ".join(question.casefold().split()), number)
        if earlier != number:
            faults.append(f"rubric {number} repeats rubric {earlier}")
    return faults
