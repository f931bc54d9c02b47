"""From what a server said to answers. Whatever is not plainly an answer is a ReplyError."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sightcheck.errors import ReplyError

MOST_DOUBT = 0.05
"""How far an answer may be off because one label was not among the alternatives listed."""

_DECORATION = " \t\r\n*_`\"'.,!▁Ġ"
_WORDS = {"1": 1.0, "yes": 1.0, "0": 0.0, "no": 0.0}


@dataclass(frozen=True)
class Reply:
    text: str
    alternatives: Sequence[Sequence[tuple[str, float]]] = ()
    """For each token generated, the likeliest tokens with their log-probabilities."""
    cut_off: bool = False
    refused: bool = False
    reasoned: bool = False
    """Whether the server reported thinking apart from `text`."""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0

    @property
    def thought(self) -> bool:
        return self.reasoned or "<think>" in self.text or "</think>" in self.text

    def error(self, problem: str) -> ReplyError:
        return ReplyError(f"the model's reply {problem}: {self.text[:200]!r}")


def read_text(reply: Reply) -> str:
    """The whole reply, less any thinking."""
    if reply.refused:
        raise reply.error("was a refusal")
    text = reply.text.rpartition("</think>")[2].strip()
    if reply.cut_off or text.startswith("<think>"):
        raise reply.error("was cut off")
    if not text:
        raise reply.error("was empty")
    return text


def read_word(reply: Reply) -> float:
    """1 or 0 from a reply that opens with yes or no as a clause of its own, unlike "No idea"."""
    opening = re.split(r"[.,!:;\n]", read_text(reply), maxsplit=1)[0].strip(_DECORATION).lower()
    if opening not in ("yes", "no"):
        raise reply.error("was not yes or no")
    return _WORDS[opening]


def read_digits(reply: Reply, count: int) -> list[float]:
    """Exactly `count` answers from "101", "1, 0, 1" or a list numbered from 1, and nothing else."""
    text = read_text(reply).lower()
    numbered = re.findall(r"^[^\w\n]*(\d{1,6})[.):]\s+(.*)$", text, re.MULTILINE)
    if [int(number) for number, _ in numbered] == list(range(1, len(text.splitlines()) + 1)):
        words = [word.strip(_DECORATION) for _, word in numbered]
    else:
        words = re.findall(r"yes|no|[^\s,\[\]]", text.strip(_DECORATION))
    if len(words) != count or not all(word in _WORDS for word in words):
        raise reply.error(f"was not {count} answers")
    return [_WORDS[word] for word in words]


def read_probability(reply: Reply) -> tuple[float, bool]:
    """P(yes) at the reply's first word, and whether one label was missing and had to be bounded."""
    if reply.refused:
        raise reply.error("was a refusal")
    if reply.thought:
        raise reply.error("began with thinking, not an answer")
    for alternatives in reply.alternatives:
        chances = [(token.strip(_DECORATION).lower(), math.exp(logprob)) for token, logprob in alternatives]
        if not chances or max(chances, key=lambda pair: pair[1])[0]:
            return _weigh_labels(reply, chances)
    raise reply.error("came without log-probabilities for an answer")


def gives_probability(reply: Reply) -> bool:
    try:
        read_probability(reply)
    except ReplyError:
        return False
    return True


def needs_room(reply: Reply) -> bool:
    """Whether the model thinks first. Thoughts that are hidden or untagged only show as a lack of tokens."""
    answered = gives_probability(reply) or re.match(r"\W*(yes|no)\b", reply.text, re.IGNORECASE)
    return reply.thought or (reply.cut_off and not answered)


def _weigh_labels(reply: Reply, chances: list[tuple[str, float]]) -> tuple[float, bool]:
    yes, no = (sum(chance for word, chance in chances if word == label) for label in ("yes", "no"))
    # When something else is likelier, the labels' ratio is noise from a model that was not answering.
    if yes + no <= max((chance for word, chance in chances if word not in ("yes", "no")), default=0.0):
        raise reply.error("did not begin with yes or no")
    if {"yes", "no"} <= {word for word, _ in chances}:
        return yes / (yes + no), False

    listed = [chance for _, chance in chances]
    missing = max(0.0, min(*listed, 1 - sum(listed)))
    doubt = missing / (yes + no + missing)
    if doubt > MOST_DOUBT:
        raise reply.error(f"gave no probability for {'no' if yes else 'yes'!r}")
    return (1 - doubt if yes else doubt), True
