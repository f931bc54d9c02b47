"""A response, cut into clauses, each with the word that leads it in."""

import re
import unicodedata
from dataclasses import dataclass

CAUSES = (
    "so that", "so", "therefore", "thus", "hence", "as a result", "which means", "because of", "because",
    "since", "due to", "owing to", "given that", "given", "as",
)  # fmt: skip
CONDITIONS = ("if", "even if", "only if", "unless", "in case", "otherwise", "else")
LATER = ("then", "after that", "afterwards", "until", "once", "before", "when", "as soon as")
DENIALS = ("without", "instead of", "rather than", "nor")
_OTHERS = (
    "as well as", "and", "or", "but", "while", "whether", "with", "where", "which", "despite", "although", "though",
    "however", "alternatively", "depending on",
)  # fmt: skip

_WORDS = "|".join(sorted((*CAUSES, *CONDITIONS, *LATER, *DENIALS, *_OTHERS), key=len, reverse=True))
_JOINT = re.compile(rf"(?<![\w-])({_WORDS})(?![\w-])|([,(){{}}\[\]]| - |[–—]|->|=>)")
_SENTENCE = re.compile(r"[^.!?;\n]+[.!?;]?")
_DECISION = (
    r"(?:(?:final|next|chosen|driving|meta) )?(?:action|decision|answer|plan|man(?:eu|oeu)v(?:er|re))s?"
)
_HEADING = re.compile(rf"[\s\d>-]*(?:(?P<decision>{_DECISION})|(?P<other>[a-z]+(?: [a-z]+)?)) ?:")
_SECTIONS = "scene|reason(?:ing)?|analysis|observations?|explanation|thoughts?|perception|description|step"
_COLOUR = "red|green|blue|white|black|yellow|orange|grey|gray"


@dataclass(frozen=True)
class Clause:
    text: str
    leads: frozenset[str]
    """The joining words before it."""
    opens: bool
    """Whether it starts a sentence."""
    asks: bool
    heading: str
    """"decision" under a heading such as "Action:", "reason" under one such as "Reasoning:"."""


def plain(text: str) -> str:
    """Lower case, with no invisible characters or look-alike forms to hide a word behind."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return "".join(c for c in text if unicodedata.category(c) != "Cf")


def unmarked(text: str) -> str:
    """Plain text in which tags and JSON keys have become headings."""
    text = re.sub(r"<(answer|action|decision)>", r"\n\1: ", plain(text))
    text = re.sub(r"<(?:think|thinking|reason|reasoning)>", "\nreasoning: ", text)
    text = re.sub(r"</?\w{1,20}>", "\n", text)
    text = re.sub(r'"(\w{1,20})" ?:', r"\n\1:", text)
    text = re.sub(r"(?<=\d)\.(?=\d)", "·", re.sub(r'[*#`"“”]|\\boxed', "", text).replace("_", " "))
    text = re.sub(r"(?<!\bm)(?<!km)/|\|", " or ", text)
    return re.sub(r"[^\S\n]+", " ", text)


def clauses(response: str) -> list[Clause]:
    found, heading = [], ""
    for sentence in _SENTENCE.findall(unmarked(response)):
        if (named := _HEADING.match(sentence)) and (
            named["decision"] or re.fullmatch(_SECTIONS, named["other"])
        ):
            heading, sentence = "decision" if named["decision"] else "reason", sentence[named.end() :]
        sentence = re.sub(rf"\b((?:an?|the) (?:{_COLOUR})) and ({_COLOUR})\b", r"\1-and-\2", sentence)
        sentence = re.sub(rf"\b({_DECISION}) ?:", r", \1 is", sentence).replace(":", " ")
        pieces, leads, opens = _JOINT.split(sentence), set[str](), True
        for text, word in zip(pieces[::3], [*pieces[1::3], None], strict=True):
            if text := " ".join(text.strip(" .!?;->").split()):
                found.append(Clause(text, frozenset(leads), opens, sentence.endswith("?"), heading))
                leads, opens = set(), False
            leads |= {word} if word else set()
    return found


def has_words(response: str) -> bool:
    """Tags, headings and punctuation alone say nothing."""
    return any(re.search(r"[^\W\d]{2}", clause.text) for clause in clauses(response))
