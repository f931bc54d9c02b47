"""Splits an instruction into clauses, each with one requirement, and puts them in a plain form."""

import re
from collections.abc import Iterator

from sightcheck.rubrics import words as w
from sightcheck.rubrics.phrases import either, first, pattern
from sightcheck.types import Rubric

LONGEST = 300
"""Characters. A longer clause is asked about whole, which also keeps the patterns' cost linear."""

QUOTE = r"\x02\d+\x03"
"""What stands in for quoted text, so that no rule can split or misread it."""

_QUOTED = re.compile(
    r'"([^"]+)"|“([^“”]+)”|「([^「」]+)」|«([^«»]+)»|(?<![\w.,])[\'‘](\w(?:[^\'‘’]|[\'’](?=\w)){0,200})[\'’](?!\w)'
)
_SENTENCE = re.compile(
    r"(?<!\bMr)(?<!\bDr)(?<!\bSt)(?<!\bMrs)(?<!\be\.g)[.!?;](?:\s|$)|[\n。；！？]|(?<=\x03) (?=[A-Z][a-z])"
)
_COMMANDS = w.ADD | w.REMOVE | w.REPLACE | w.CHANGE | w.KEEP | w.MOVE | frozenset(w.RESULTS)
_COMMANDS |= {
    "give",
    "let",
    "have",
    "zoom",
    "pan",
    "crop",
    "mute",
    "speed",
    "slow",
    "reverse",
    "trim",
    "write",
}
_COMMANDS |= {"increase", "decrease", "reduce", "apply", "use", "take", "extend", "avoid", "ensure", "fix"}
_NOUNS_TOO = {
    "color",
    "colour",
    "paint",
    "light",
    "plant",
    "park",
    "stick",
    "set",
    "mirror",
    "dress",
    "cover",
}
_NOUNS_TOO |= {"open", "clear", "clean", "empty", "lower", "center", "pan", "slice", "switch", "wrap", "drop"}
_JOINT = re.compile(
    r"((?:,? (?:and|but|then|also|while|plus|finally|after that|&)\b)+,? |, | (?=without \w+ing ))"
)
_OPENS = (
    rf"(?:please |just )?(?:{either(_COMMANDS - _NOUNS_TOO)} |{either(_NOUNS_TOO)} "
    rf"(?:{either(w.DETERMINERS, w.PRONOUNS)}|left|right)\b|don'?t |do not |never |no |let's |what if |"
    r"(?:can|could|would) |i (?:want|would|need)|i'd |there |(?:keep|leav|preserv|maintain|retain)ing |"
    r"without \w+ing |(?:the )?camera |(?:\S+ ){1,4}(?:should|must|needs? to|stays?|remains?|says?|replies)\b)"
)

_BASES = {re.sub("e$", "", verb): verb for verb in _COMMANDS} | {
    "putt": "put",
    "swapp": "swap",
    "gett": "get",
}
_FILLER = (
    r"^(?:(?:[-*•]|\d+[.)]|please|pls|kindly|hey|hi|ok|okay|now|also|and|but|then|first|next|finally|just|maybe|"
    r"simply|(?:can|could|would|will) you(?: mind)?|(?:can|could|shall) (?:we|i)(?! (?:have|get|see))|let'?s|let us|"
    r"try(?: to| and)?|i(?: want| need| would like|'d like)(?: you)? to|is it possible to|go ahead and|"
    r"(?:make|be) sure(?: to| that)?|ensure(?: that)?|make it so(?: that)?|(?:how|what) about(?= \w+ing )),? )+"
    r"|,? (?:please|thanks|thank you|for me|as well|too)$"
)
_REWRITES = (
    (r"\b(?:inst[a-z]{1,3}d of|in(?: the)? place of|rather than)\b", "instead of"),
    (r"^(?:what if|imagine(?: if| that)?|suppose|i wish|it would be \w+ if) (?:we |you )?", ""),
    (r"^(?:(?:let|have|make|can|could) there be|there(?: \w+(?: to)? be| is| are| was| were|'s)) ", "add "),
    (r"^(?:(?:can|could|may) (?:we|i) (?:have|get|see)|i(?: want| need| would like|'d like)|had) ", "have "),
    (r"^(?:how|what) about ", "have "),
    (r"^(.+?) (?:should|must|can|could)(?: not|n't) ", r"don't let \1 "),
    (r"^(?!let |make )(.+?) (?:should|must|could|needs? to|has to|have to|ought to) ", r"let \1 "),
    (r"^(?:can|could|should|would) ", "let "),
    (r"^(?:do not|dont|never|avoid|without(?= \w+ing )) ", "don't "),
    (
        r"^take (.+?) (?:out|away|off)\b(?: of)?( .+)?$",
        lambda m: f"remove {m[1]}{m[2] and ' from' + m[2] or ''}",
    ),
    (r"^add (?=no )", ""),
)


class Wording:
    """An instruction with its quoted text set aside."""

    def __init__(self, instruction: str) -> None:
        self._quotes: list[str] = []
        text = _QUOTED.sub(self._set_aside, re.sub("[\x02\x03]", " ", instruction))
        self.sentences = [
            sentence
            for part in _SENTENCE.split(text.replace("’", "'"))
            if any(map(str.isalnum, sentence := " ".join(part.split()).strip(" ,.!?")))
            and not sentence.isdigit()
        ]

    def _set_aside(self, match: re.Match[str]) -> str:
        self._quotes.append(next(filter(None, match.groups())))
        return f"\x02{len(self._quotes) - 1}\x03"

    def restore(self, rubric: Rubric) -> Rubric:
        """Put the quoted text back: bare where it is to be read or heard, else in quotation marks."""

        def fill(field: str, text: str) -> str:
            form = "{}" if field.endswith("words") else '"{}"'
            return re.sub(QUOTE, lambda m: form.format(self._quotes[int(m[0][1:-1])]), text)

        quoting = {field: text for field, text in rubric if isinstance(text, str) and "\x02" in text}
        return rubric.model_copy(update={k: fill(k, v) for k, v in quoting.items()}) if quoting else rubric


def split_clauses(sentence: str) -> Iterator[tuple[str, str]]:
    """Each clause with the words that joined it on. A joint counts only if a new verb follows it."""
    parts = _JOINT.split(sentence)
    joint, clause = "", [parts[0]]
    for between, part in zip(parts[1::2], parts[2::2], strict=True):
        if pattern(_OPENS).match(part + " "):
            yield joint, "".join(clause)
            joint, clause = between, [part]
        else:
            clause += [between, part]
    yield joint, "".join(clause)


def plain(clause: str) -> str:
    """As a bare command: "Could the dog be brown, please" is "let the dog be brown"."""
    clause = pattern(_FILLER).sub("", clause + " " * (" " not in clause)).strip()
    for old, new in _REWRITES:
        clause = pattern(old).sub(new, clause, count=1)
    negation = "don't " if clause.lower().startswith("don't ") else ""
    verb, _, rest = clause[len(negation) :].partition(" ")
    return f"{negation}{_command(verb, rest)} {rest}".strip()


def _command(verb: str, rest: str) -> str:
    """The command that a gerund or a slip of the keys stands for."""
    word = verb.lower()
    if word in _COMMANDS or word in w.DETERMINERS or word in w.PRONOUNS:
        return word
    if word.endswith("ing") and word[:-3] in _BASES and word not in w.ING_NOUNS:
        return _BASES[word[:-3]]
    if word.endswith("ed") and word[:-2] in _BASES and first(rest) in w.DETERMINERS:
        return _BASES[word[:-2]]
    if word not in w.ACTIONS and first(rest) in w.DETERMINERS:
        for command in ("add", "remove", "delete", "replace", "change", "make", "keep", "turn"):
            shorter = {command[:i] + command[i + 1 :] for i in range(len(command))}
            longer = {word[:i] + word[i + 1 :] for i in range(len(word))}
            if word in shorter or command in longer or sorted(word) == sorted(command):
                return command
    return verb
