"""The grammar of literal words, written or spoken."""

import re

from sightcheck.rubrics.grammar import phrases as p
from sightcheck.rubrics.grammar import words as w
from sightcheck.rubrics.grammar.clauses import QUOTE, Wording
from sightcheck.rubrics.handbook import Brief
from sightcheck.types import Rubric

LIP_SYNC = Rubric(question="Do the speaker's lips match the speech?", criterion="Lip Synchronization")

_CAPITALS = r"((?-i:[A-Z0-9][A-Z0-9]+(?: [A-Z0-9]+\b)*))\b"
_UNMARKED = (
    rf"\b(?:write|says?|saying|reads?|reading|spells?|text|words?) {_CAPITALS}",
    rf"\b(?:text|word|words|lettering|caption|title)\b[^\x02]*(?:\x02\d+\x03 )?(?:to|with|into) {_CAPITALS}",
    r"\b(?:price|date)\b.* to (\S*\d\S*)$",
    r"\b(?:says?|saying|reads?|text|caption|(?:speech|dialogue|line) (?:with|to)): ([^\x02]+)$",
    r"\b(?:says?|saying) (?!(?:something|nothing|anything|that|it|the|an?|to|in)\b)"
    r"([^\x02]+?)(?= on | instead of |$)",
)
_CARRIERS = (
    r"\b(?:on|onto|across|from|in) (the [\w' -]+?)(?= from | to | with | say| read| \x02|,|$)",
    r"\b((?:the|an?) [\w' -]+?)(?: that| which| to)? (?:say|read|with |from |to |\x02)",
)
_LAYOUT = (
    r"\b(?:(?:at|in) the (?:top|bottom|upper|lower|cent(?:er|re)|middle)(?:[ -](?:left|right|corner))*"
    r"|in (?:\w+ ){1,3}(?:letters|font|type)|in (?:bold|italics?|cursive))\b"
)
_ASKS_LIP_SYNC = r"\blip[ -]?sync|\b(?:sync|match)\w* (?:\w+ ){0,2}lips\b|\blips (?:\w+ )?(?:match|in sync)"
_NEW_SPEECH = r"(?:make|let|have) (?:\S+ ){1,4}(?:speak|say|talk|sing|whisper)\b(?!.*lip)|dub "
_UNSEEN_SPEAKER = r"\b(?:narrat|voice-? ?over|off-? ?screen)"
_ALL_SPEECH = rf"(?:{w.SWAPS}|dub) [^\x02]*\b(?:speech|dialog|dialogue|audio|narration|voice|says?)\b"


def quote_unmarked(clause: str, wording: Wording) -> str:
    """Treat the words in "write HELLO" and "make him say good morning" as if they were in quotes."""
    for text in _UNMARKED:
        if match := p.pattern(text).search(clause):
            clause = clause[: match.start(1)] + wording.set_aside(match[1]) + clause[match.end(1) :]
    return clause


def read_speech(clause: str, brief: Brief) -> list[Rubric]:
    """One rubric a line, with the lips and the rest of the dialogue."""
    lead = clause.partition("\x02")[0]
    spoken = p.mentions(clause, w.SPEAKING | w.VOICES | {"audio", "dub"})
    written = p.mentions(lead, w.WRITTEN_ON) or p.pattern(rf"{QUOTE} on (?:it|the|his|her)\b").search(clause)
    lines = _literals("Dialogue Content", clause, "Does someone say {}?") if spoken and not written else []
    rubrics = lines.copy()
    if (
        not lines
        and not written
        and brief.is_edit
        and brief.has_sound
        and p.pattern(_NEW_SPEECH).match(clause)
    ):
        return [Rubric(question=f"Is the speech as asked: {clause}?", criterion="Voice"), LIP_SYNC]
    if (lines and not p.pattern(_UNSEEN_SPEAKER).search(clause)) or p.pattern(_ASKS_LIP_SYNC).search(clause):
        rubrics.append(LIP_SYNC)
    # When all the speech is replaced there is none left to preserve.
    some_stays = lines and (lines[0].old_words or not p.pattern(_ALL_SPEECH).match(clause))
    if some_stays and brief.is_edit and brief.has_sound and brief.check_sound:
        question = "Apart from the lines changed, is the speech as it was in the source?"
        rubrics.append(Rubric(question=question, criterion="Dialogue Preservation"))
    return rubrics


def read_text(clause: str) -> list[Rubric]:
    if "\x02" not in clause:
        return []
    if not (p.mentions(clause, w.WRITTEN_ON | w.SPEAKING | w.WRITING) or re.match(rf"\w+ {QUOTE}", clause)):
        return []
    carrier = next(filter(None, (p.pattern(text).search(clause) for text in _CARRIERS)), None)
    subject = f"the {p.bare(carrier[1])}" if carrier and p.head(carrier[1]) not in w.WRITING else ""
    return _literals("Text Content", clause, f"Does {subject or 'the text'} read {{}}?", subject) + [
        Rubric(question=f"Is the text {how}?", criterion="Text Layout", shows=f"text {how}")
        for how in p.pattern(_LAYOUT).findall(clause)
    ]


def _literals(criterion: str, clause: str, asks: str, subject: str = "") -> list[Rubric]:
    new, old = _new_and_old(clause)
    rubrics = []
    for i in range(max(len(new), len(old))):
        words, was = "".join(new[i : i + 1]), "".join(old[i : i + 1])
        wanted = asks.format(f"{words} instead of {was}" if was else words)
        question = wanted if words else f"Are the words {was} gone?"
        rubrics.append(
            Rubric(question=question, criterion=criterion, subject=subject, words=words, old_words=was)
        )
    return rubrics


def _new_and_old(clause: str) -> tuple[list[str], list[str]]:
    """The quotes that must come, and those that must go."""
    quotes = re.findall(QUOTE, clause)
    if p.pattern(rf"{w.STOPS}\b").match(clause):
        return [], quotes
    if match := p.pattern(r" (?:instead of|not) ").search(clause):
        return re.findall(QUOTE, clause[: match.start()]), re.findall(QUOTE, clause[match.end() :])
    if p.pattern(rf"{w.SWAPS}\b").match(clause):
        old = re.findall(
            rf"({QUOTE})(?=(?: \w+){{0,4}}? (?:with|to|into|for|by) (?:\w+ ){{0,2}}\x02)", clause
        )
        return [quote for quote in quotes if quote not in old], old
    return quotes, []
