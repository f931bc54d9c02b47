"""How firmly each of the agent's actions is meant."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from sightcheck.responses.clauses import (
    CONDITIONS,
    CONTRASTS,
    DENIALS,
    RESULTS,
    SEQUELS,
    TIMES,
    Clause,
    Sentence,
)
from sightcheck.responses.markup import DECISION, Section
from sightcheck.responses.moves import Move
from sightcheck.responses.parts import Part

Mood = Literal["firm", "mild", "doubtful", "weighed", "conditional", "later", "denied"]
"""Mild is what the agent can do, or is doing. Weighed is an option that it lists, asks about or answers."""

_DOUBT = re.compile(
    r"\b(?:maybe|perhaps|possibly|might|may|could|not sure|unsure|not certain|guess|don't know|do not know"
    r"|options|choices|(?:one|another|an) option|possible|consider(?:ing)?|(?:can't|cannot) decide)\b"
)
_DENIAL = re.compile(r"\b(?:not|never|no|cannot|unsafe|dangerous|risky|illegal|unable|avoid|wrong)\b|n't\b")
_PAST = re.compile(r"\b(?:was|were|had|previously|already|earlier|initially|considered|thought)\b")
_READY = re.compile(
    r"\b(?:ready|prepared?|preparing|(?:may|might) (?:need|have)"
    r"|(?:wait(?:s|ing)?|have time|room) to|later)\b"
)
_MILD = re.compile(r"\b(?:can|am|is|are|currently)\b(?! (?:going )?to\b)|'(?:m|re)\b(?! going to)")
_CHOSEN = re.compile(rf"\b(?:{DECISION}|best|safest|choose|decide|recommend)\b")
_OR_NOT = re.compile(r"(?:i |we |maybe )?(?:do |will )?(?:not|\w+n't)")
_APPRAISED = re.compile(
    r"(?:\w+ing|an?)\b.*? (?:is|are|would|will|could|might|may|risks?|leads?|means|seems)\b(.*)"
)
_APPROVED = re.compile(
    r"(?: \w+){0,2}? (?:best|better|safe(?:st|r)?|right|correct|necessary|required|needed|prudent|sensible"
    r"|appropriate|warranted|advisable|recommended)\b"
)


@dataclass(frozen=True)
class Step:
    moves: tuple[Move, ...]
    mood: Mood
    clause: Clause
    section: Section
    concludes: bool
    """Whether it is put as the outcome of what came before: "so I stop", "the best choice is to stop"."""


def read_steps(sentence: Sentence, parts: Sequence[Part], earlier: Sequence[Step]) -> Iterator[Step]:
    has_begun = any(step.mood == "firm" and step.section == sentence.section for step in earlier[-8:])
    setting: Mood | None = "later" if has_begun and sentence.is_numbered else None
    carried: Mood | None = None
    for n, part in enumerate(parts):
        clause, rest = part.clause, [each.clause for each in parts[n + 1 : n + 4]]
        setting = _setting(clause, setting, has_begun, opens=carried is None)
        mood = _in_itself(part, sentence, carried)
        if not part.moves:
            carried = mood if part.is_agents and mood == "denied" else carried  # "I will not park or stop"
            continue
        if mood in ("firm", "mild", "doubtful"):
            mood = setting or _in_view_of(rest, mood, has_begun)
        concludes = clause.follows(RESULTS, ["actually"]) or bool(_CHOSEN.search(part.preamble))
        yield Step(part.moves, mood, clause, sentence.section, concludes)
        carried, has_begun = mood, has_begun or mood == "firm"


def _setting(clause: Clause, setting: Mood | None, has_begun: bool, opens: bool) -> Mood | None:
    """The mood that "if" or "then" gives to the rest of its sentence, up to a "so"."""
    if clause.follows(RESULTS) or (clause.follows(CONTRASTS) and setting == "conditional"):
        setting = None
    if clause.follows(CONDITIONS):
        return "conditional"
    if has_begun and (clause.follows(SEQUELS) or (opens and clause.follows(TIMES))):
        return "later"
    return setting


def _in_itself(part: Part, sentence: Sentence, carried: Mood | None) -> Mood:
    clause, preamble = part.clause, part.preamble
    if sentence.asks or sentence.section == "options" or clause.follows(["whether"]):
        return "firm" if not sentence.asks and _CHOSEN.search(preamble) else "weighed"
    if not part.names_agent and (appraisal := _APPRAISED.match(clause.text)):
        return _appraised(appraisal[1])
    if _READY.search(preamble):
        return "later"
    if _DOUBT.search(preamble):
        return "doubtful"
    if len(_DENIAL.findall(preamble)) % 2 or clause.follows(DENIALS) or _PAST.search(preamble):
        return "denied"
    is_listed = clause.follows(["or"]) or (clause.leads <= {"and"} and carried != "denied")
    if carried and is_listed and not part.names_agent:
        return carried
    return "mild" if _MILD.search(preamble) and not _CHOSEN.search(preamble) else "firm"


def _appraised(words: str) -> Mood:
    """By what is said of an action: "turning left would hit the wall", "stopping is best"."""
    if _DENIAL.search(words):
        return "denied"
    if re.search(r"\b(?:both|equally|also an option|also possible)\b", words):
        return "doubtful"
    return "firm" if _APPROVED.match(words) else "denied"


def _in_view_of(rest: Sequence[Clause], mood: Mood, has_begun: bool) -> Mood:
    """What the next clauses make of a step: "... if it is clear", "... but the line forbids it"."""
    if not rest:
        return mood
    if rest[0].leads in ({"if"}, {"only if"}):
        return "conditional"
    if rest[0].follows(["or"]) and _OR_NOT.fullmatch(rest[0].text):
        return "doubtful"
    if has_begun and rest[0].follows(TIMES) and not rest[0].follows(["and", "but"]):
        return "later"
    reply = next((clause for clause in rest if not clause.follows(["or"])), None)
    return "weighed" if mood != "firm" and reply and reply.follows(CONTRASTS) else mood
