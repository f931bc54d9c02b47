"""Splits an instruction into clauses, each with one requirement, and puts them in a plain form."""

import re
from collections.abc import Iterator

from sightcheck.rubrics.grammar import words as w
from sightcheck.rubrics.grammar.phrases import either, first, gerund, pattern, uncapitalized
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
_JOINT = re.compile(
    r"((?:,? (?:and|but|then|also|while|plus|finally|after that|&)\b)+,? |, | (?=without \w+ing ))"
)
_FRONTED = (
    r"((?:in|on|at|behind|above|below|under|near|next to|instead of) [^,]+), "
    r"((?:add|put|place|remove|make|use) [^,]+)"
)
_PURPOSE = r"(?<!make it),? so(?: that)? (?=(?:the|it|he|she|they) (?!(?:\w+ )?can ))"
_OPENS = (
    rf"(?:please |just )?(?:{either(w.COMMANDS - w.NOUNS_TOO)} "
    rf"|{either(w.NOUNS_TOO)} (?:{either(w.DETERMINERS, w.PRONOUNS)}|left|right|down|up|out|off|rid)\b"
    r"|(?:don'?t|do not|never|no|let's|what if|can|could|would|i want|i would|i need|i'd|there) "
    r"|(?:keep|leav|preserv|maintain|retain)ing |without \w+ing |(?:the )?camera "
    r"|with(?: no|out) (?:sound|audio|music)\b"
    r"|(?:\S+ ){1,4}(?:should|must|needs? to|stays?|remains?|says?|replies)\b)"
)
_BASES = {gerund(verb).removesuffix("ing"): verb for verb in w.COMMANDS}
_FILLER = (
    r"^(?:(?:[-*•]|\d+[.)]|please|pls|kindly|hey|hi|ok|okay|now|also|and|but|then|first|next(?! to)|finally"
    r"|just|only(?= the )|maybe|simply|(?:can|could|would|will) you(?: mind)?|let'?s|let us|go ahead and"
    r"|(?:can|could|shall) (?:we|i)(?! (?:have|see|get(?! rid)))|try(?: to| and)?|is it possible to"
    r"|i(?: want| need| would like|'d like)(?: you)? to|(?:make|be) sure(?: to| that)?|ensure(?: that)?"
    r"|make it so(?: that)?|(?:how|what) about(?= \w+ing )),? )+"
    r"|,? (?:please|thanks|thank you|for me|as well|too|a (?:little )?bit|a little)$"
)
_REWRITES = (
    (r"\b(?:th|teh|hte|thr)(?= \w)", "the"),
    (r"\b(?:inst[a-z]{1,3}d of|in(?: the)? place of|rather than)\b", "instead of"),
    (r"^(?:what if|imagine(?: if| that)?|suppose|i wish|it would be \w+ if) (?:we |you )?", ""),
    (r"^(?:(?:let|have|make|can|could) there be|there(?: \w+(?: to)? be| is| are| was| were|'s)) ", "add "),
    (r"^(?:(?:can|could|may) (?:we|i) (?:have|get|see)|i(?: want| need| would like|'d like)|had) ", "have "),
    (r"^(?:how|what) about ", "have "),
    (r"^i (?:don't|do not) want (.+?) to (?!the )", r"don't let \1 "),
    (r"^i (?:don't|do not) want (?=the |this |that |any )", "remove "),
    (r"^(?:keep|leave) only ", "remove everything except "),
    (r"^change nothing (?:but|except) (?=.* to )", "change "),
    (r"^change its colou?r to ", "make it "),
    (r"^(.+?) (?:should|must|can|could)(?: not|n't) ", r"don't let \1 "),
    (r"^(?!let |make )(.+?) (?:should|must|could|needs? to|has to|have to|ought to) ", r"let \1 "),
    (r"^(?:can|could|should|would) ", "let "),
    (r"^(?:do not|dont|never|avoid|without(?= \w+ing )) ", "don't "),
    (r"^take (.+?) (?:out|away|off)(?: of| from)?(?= the )", r"remove \1 from"),
    (r"^take (.+?) (?:out|away|off)$", r"remove \1"),
    (r"^leave nothing ", "remove everything "),
    (r"^(?:add|leave|have|with) (?=no )", ""),
)


class Wording:
    """An instruction with its quoted text set aside."""

    def __init__(self, instruction: str) -> None:
        self._quotes: list[str] = []
        text = _QUOTED.sub(
            lambda m: self.set_aside(m[m.lastindex or 0]), re.sub("[\x02\x03]", " ", instruction)
        )
        parts = (" ".join(part.split()).strip(" ,.!?") for part in _SENTENCE.split(text.replace("’", "'")))
        self.sentences = [part for part in parts if part and not part.isdigit()]  # Digits number a list.

    def set_aside(self, words: str) -> str:
        self._quotes.append(words)
        return f"\x02{len(self._quotes) - 1}\x03"

    def restore(self, rubric: Rubric) -> Rubric:
        """Put the quoted text back: bare where it is to be read or heard, else in quotation marks."""

        def fill(field: str, text: str) -> str:
            form = "{}" if field.endswith("words") else '"{}"'
            return re.sub(QUOTE, lambda m: form.format(self._quotes[int(m[0][1:-1])]), text)

        quoting = {field: text for field, text in rubric if isinstance(text, str) and "\x02" in text}
        return rubric.model_copy(update={k: fill(k, v) for k, v in quoting.items()}) if quoting else rubric


def split_clauses(sentence: str) -> Iterator[str]:
    """A joint ends a clause only if a new verb follows it, so lists of things stay whole."""
    if len(sentence) <= LONGEST and (fronted := pattern(_FRONTED).fullmatch(sentence)):
        sentence = f"{fronted[2]} {uncapitalized(fronted[1])}"
    parts = _JOINT.split(pattern(_PURPOSE).sub(" and let ", sentence))
    clause = [parts[0]]
    for joint, part in zip(parts[1::2], parts[2::2], strict=True):
        if pattern(_OPENS).match(part + " "):
            yield "".join(clause)
            clause = [part]
        else:
            clause += [joint, part]
    yield "".join(clause)


def plain(clause: str) -> str:
    """As a bare command: "Could the dog be brown, please" is "let the dog be brown"."""
    clause = uncapitalized(pattern(_FILLER).sub("", f"{clause} " if " " not in clause else clause).strip())
    for old, new in _REWRITES:
        clause = pattern(old).sub(new, clause, count=1)
    negation = "don't " if clause.lower().startswith("don't ") else ""
    verb, _, rest = clause[len(negation) :].partition(" ")
    return f"{negation}{_command(verb, rest)} {rest}".strip()


def _command(verb: str, rest: str) -> str:
    """The command that a gerund or a slip of the keys stands for."""
    word = verb.lower()
    if word in w.COMMANDS or word in w.DETERMINERS or word in w.PRONOUNS:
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
