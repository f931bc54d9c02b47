"""From Markdown, tags and JSON to lines of plain text, each with the kind of section that it stands in."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Section = Literal["decision", "options", "reason", "thought", ""]

DECISION = r"(?:action|decision|answer|plan|conclusion|recommendation|choice|man(?:eu|oeu)v(?:er|re))s?"
_TITLES: dict[Section, str] = {
    "options": r"(?:\w+ ){0,4}(?:options|alternatives|choices|possibilities)(?: \w+){0,2}"
    rf"|(?:option|alternative) \w+|(?:possible|available|candidate|rejected|other|unsafe) {DECISION}",
    "decision": rf"(?:(?:final|next|chosen|best|recommended|suggested|driving|meta|my) ){{0,2}}{DECISION}"
    r"|what (?:i|we)(?:'ll| will| should)? do",
    "thought": r"think(?:ing)?",
    "reason": r"(?:\w+ )?(?:scene|reason(?:ing)?|rationale|justification|why|analysis|observations?|summary"
    r"|explanation|thoughts?|perception|description|assessment|assistant)",
}
_ITEM = re.compile(r"(?:[-+•>]|(?P<number>(?:step )?\d{1,2}[.):]))(?: |$)")
_NOT_NOW = r"(?:previous|last|past|earlier|prior)"


@dataclass(frozen=True)
class Line:
    text: str
    section: Section
    is_numbered: bool


def plain(text: str) -> str:
    """Lower case, with no invisible characters or look-alike forms to hide a word behind."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return "".join(c for c in text if unicodedata.category(c) != "Cf")


def lines(response: str) -> Iterator[Line]:
    """A section runs to the next title or closing tag. Options end with their list."""
    section: Section = ""
    is_thinking = "</think" in response and "<think" not in response  # The prompt held the opening tag.
    for line in _unmarked(response):
        if line.startswith("</"):
            section, is_thinking = "", is_thinking and not line.startswith("</think")
            continue
        item = _ITEM.match(line)
        title, text = _titled(line[item.end() :] if item else line)
        section = title or ("" if section == "options" and not item else section)
        is_thinking = (is_thinking or title == "thought") and not line.startswith("answer:")
        if text and not re.match(rf"{_NOT_NOW} {DECISION} ?:", text):
            yield Line(text, "thought" if is_thinking else section, bool(item and item["number"]))


def _titled(line: str) -> tuple[Section, str]:
    """The section that a line's title opens, if it has one, and the rest of the line."""
    title, colon, rest = line.partition(":")
    for section, pattern in _TITLES.items():
        if re.fullmatch(pattern, title.strip(" #")):
            return section, rest.strip()
    if line.startswith("#") and not colon:  # Any other heading names a topic, and claims nothing.
        return "reason", ""
    return "", line.lstrip("# ")


def _unmarked(response: str) -> list[str]:
    """Each tag and JSON key becomes a title on a line of its own. Closing tags stay."""
    text = re.sub(r"<\|\w+\|>|```\w*|\\(?:text|n)\b", "\n", plain(response))
    text = re.sub(r"\\boxed", "\nanswer: ", text)
    text = re.sub(r"<(\w{1,20})>", r"\n\1: ", text)
    text = re.sub(r"</\w{1,20}>", r"\n\g<0>\n", text)
    text = re.sub(r"""["'](\w{1,20})["'] ?:""", r"\n\1:", text)
    text = re.sub(rf"(?<=[.!?]) (?=\**(?:\w+ )?(?:{DECISION}|reason(?:ing)?|option \w+)\**:)", "\n", text)
    text = re.sub(r"(?m)^\*\*(?:\d+\. )?(\w+)\*\* *$", r"# \1", text)
    text = re.sub(r"(?m)^ *\* ", "- ", text)
    text = re.sub(r"(?m)^\|.*\n\|[-:| ]+$", "", text)  # a table's header
    text = re.sub(r"(?m)^\|.*\| *$", lambda row: row[0].replace("|", " "), text)
    text = re.sub(r"""[*`"“”]|(?<!\w)'|'(?!\w)""", "", text).replace("_", " ")
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]
