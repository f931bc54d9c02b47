"""A response, cut into sentences and clauses, each clause with the words that lead it in."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from sightcheck.responses.markup import DECISION, Section, lines

RESULTS = ("so", "therefore", "thus", "hence", "as a result", "which means", "->", "=>", "→")
CAUSES = (*RESULTS, "so that", "because of", "because", "since", "due to", "owing to", "given", "as")
CONDITIONS = ("if", "only if", "unless", "otherwise", "else")
TIMES = ("once", "when", "as soon as", "after", "only after")
SEQUELS = ("then", "after that", "afterwards", "finally", "until", "before", "so that", "in case")
DENIALS = ("without", "instead of", "rather than", "neither", "nor")
CONTRASTS = ("but", "however", "although", "though")
ALTERNATIVES = ("or", "alternatively")
SUPPOSED = (*CONDITIONS, *TIMES, "even if", "in case", "until", "whether", "depending on")
"""What follows one of these is not said to be so."""
_OTHERS = ("as well as", "such as", "and", "while", "with", "where", "which", "actually")

_LEADS = {*CAUSES, *SEQUELS, *DENIALS, *CONTRASTS, *ALTERNATIVES, *SUPPOSED, *_OTHERS}
_LEAD = "|".join(sorted(_LEADS, key=lambda words: (-len(words), words)))
_JOINT = re.compile(rf"(?<![\w-])({_LEAD})(?![\w-])|[,(){{}}\[\]–—]| - ")
_SENTENCE = re.compile(r"[^.!?;]+[.!?;]?")
_SECOND_SUBJECT = re.compile(
    r"(?<!think)(?<!believe)(?<!that)(?<!sure)(?<!what)(?<!than)"
    r" (?=(?:i|we)\b|the (?:ego )?\w+ (?:should|must|needs to)\b)"
)
_NO_CLAUSE = re.compile(r"\w+ly|maybe|perhaps|should|shall|do|can|must")
_COLOUR = "(?:red|green|blue|white|black|yellow|orange|grey|gray)"
_REWORDINGS = {
    r"(?<=\d)\.(?=\d)": "·",  # which ends no sentence
    r"\b(?:e\.g|i\.e|etc)\.": ",",
    r"(?<!\bm)(?<!km)/|\|": " or ",
    r"(?:->|=>|→)": r" \g<0> ",
    r"\b(?:no|not really)[,:]": ",",
    r"\b(sure|certain|unsure|unclear|tell|know|check|checking|see|wonder|determine) if\b": r"\1 whether",
    r"(^|[.;,] )should (?=(?:the|an?|any\w*|it|they|some\w+) )": r"\1if ",
    r"\bor (?=at least|yield|give way)": "and ",  # The same thing, put more mildly.
    rf"\b((?:an?|the) {_COLOUR}) and ({_COLOUR})\b": r"\1-and-\2",
    rf"\b({DECISION}) ?:": r" \1 is",
    r":": " ",
}
_LIST_ITEM = 5
"""The most words in an item of a list such as "brake, turn left or stop"."""


@dataclass(frozen=True)
class Clause:
    text: str
    leads: frozenset[str]
    """The joining words before it. Empty after a comma, or at the start."""

    def follows(self, *kinds: Collection[str]) -> bool:
        return any(self.leads.intersection(kind) for kind in kinds)


@dataclass(frozen=True)
class Sentence:
    clauses: tuple[Clause, ...]
    section: Section
    asks: bool
    is_numbered: bool


def sentences(response: str) -> Iterator[Sentence]:
    for line in lines(response):
        text = line.text
        for pattern, wording in _REWORDINGS.items():
            text = re.sub(pattern, wording, text)
        for sentence in _SENTENCE.findall(text):
            if clauses := _with_lists_joined(list(_clauses(sentence))):
                yield Sentence(clauses, line.section, sentence.endswith("?"), line.is_numbered)


def has_words(response: str) -> bool:
    """Tags, headings and punctuation alone say nothing."""
    return any(re.search(r"[^\W\d]{2}", c.text) for each in sentences(response) for c in each.clauses)


def _clauses(sentence: str) -> Iterator[Clause]:
    pieces, leads = _JOINT.split(sentence), set[str]()
    for piece, lead in zip(pieces[::2], [*pieces[1::2], None], strict=True):
        for text in _at_second_subject(" ".join(piece.strip(" .!?;->").split())):
            yield Clause(text, frozenset(leads))
            leads = set()
        leads |= {lead} if lead else set()


def _at_second_subject(text: str) -> list[str]:
    """Where a comma was left out: "to avoid the van I brake"."""
    found = _SECOND_SUBJECT.search(text)
    if found and not _NO_CLAUSE.fullmatch(text, 0, found.start()):
        return [text[: found.start()], text[found.end() :]]
    return [text] if text else []


def _with_lists_joined(clauses: list[Clause]) -> tuple[Clause, ...]:
    """In "a, b or c", the comma means "or" too."""
    for n in range(len(clauses) - 2, 0, -1):
        words = clauses[n].text.split()
        is_item = len(words) <= _LIST_ITEM and {"i", "we", "is", "are", "ready", "prepared"}.isdisjoint(words)
        if is_item and not clauses[n].leads and "or" in clauses[n + 1].leads:
            clauses[n] = replace(clauses[n], leads=frozenset(["or"]))
    return tuple(clauses)
