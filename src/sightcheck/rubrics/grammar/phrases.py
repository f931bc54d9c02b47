"""Small pieces of English grammar, for turning parts of an instruction into captions."""

import re
from collections.abc import Iterable
from functools import cache

from sightcheck.rubrics.grammar import words as w

_SINGULARS = {plural: singular for singular, plural in w.IRREGULAR_PLURALS.items()}
_PEOPLE = {"he": "man", "him": "man", "she": "woman", "her": "woman"}


def either(*lists: Iterable[str]) -> str:
    """A pattern for any of these words."""
    return "(?:" + "|".join(sorted({x for words in lists for x in words}, key=lambda x: (-len(x), x))) + ")"


@cache
def pattern(text: str) -> re.Pattern[str]:
    """Compiled on first use, so that importing the grammar costs nothing."""
    return re.compile(text, re.IGNORECASE)


def mentions(text: str, words: frozenset[str]) -> bool:
    found = re.findall(r"[\w-]+", text.lower())
    phrases = (" ".join(found[i : i + n]) for n in (2, 3) for i in range(len(found) - n + 1))
    return not (words.isdisjoint(found) and words.isdisjoint(phrases))


def first(text: str) -> str:
    return text.partition(" ")[0].lower()


def split_place(phrase: str) -> tuple[str, str]:
    """ "a cup of tea on the table" is "a cup of tea" and "on the table"."""
    tokens = phrase.split()
    for i, token in enumerate(tokens[1:], 1):
        word = token.lower()
        starts = word in w.PREPOSITIONS - {"of"} or word in w.RELATIVES or is_gerund(word)
        if starts and ends_noun(tokens[i - 1]):
            return " ".join(tokens[:i]), " ".join(tokens[i:])
    return phrase, ""


def head(phrase: str) -> str:
    """The noun that a phrase is about."""
    core = re.sub(r"^(?:all|each|both|one|some) of ", "", split_place(phrase)[0].lower())
    return core.partition(" of ")[0].rpartition(" ")[2]


def ends_noun(token: str) -> bool:
    word = token.lower()
    leads = word in w.DETERMINERS or word in w.PREPOSITIONS or word in w.ADJECTIVES or word in w.DEGREES
    return not (leads or word in ("and", "or") or word.endswith(("'s", "s'")) or word.isdigit())


def is_plural(noun: str) -> bool:
    return noun in _SINGULARS or (noun.endswith("s") and not noun.endswith(("ss", "us", "is")))


def is_counted(phrase: str) -> bool:
    word = first(phrase)
    is_name = phrase.partition(" ")[2][:1].isupper() and not is_plural(head(phrase))
    return (word in w.NUMBERS or word.isdigit()) and word != "one" and not is_name


def uncapitalized(sentence: str) -> str:
    """Without the capital that only marks a sentence's start."""
    word, _, rest = sentence.partition(" ")
    is_name = word[1:] != word[1:].lower() or (rest[:1].isupper() and word.lower() not in w.DETERMINERS)
    return sentence if is_name else sentence[:1].lower() + sentence[1:]


def is_adjective(token: str) -> bool:
    word = token.lower().rstrip(",")
    derived = (
        len(word) > 5 and word.endswith(("ed", "ful", "less", "ous", "ish")) and not word.endswith("fish")
    )
    return word in w.ADJECTIVES or derived


def is_gerund(word: str) -> bool:
    return len(word) > 4 and word.endswith("ing") and word not in w.ING_NOUNS


def gerund(verb: str) -> str:
    if is_gerund(verb):
        return verb
    if verb.endswith("ie"):
        return verb[:-2] + "ying"
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb):
        return verb + verb[-1] + "ing"
    return re.sub(r"(?<=..)(?<!e)e$", "", verb) + "ing"


def action(token: str) -> str:
    """The base form, if this is a known verb of action in any form."""
    word = token.lower()
    stems = (word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ie[sd]$", "y", word))
    past = (word[:-1], word[:-2], word[:-3]) if word.endswith("ed") else ()
    return w.IRREGULAR_VERBS.get(word) or next((stem for stem in stems + past if stem in w.ACTIONS), "")


def doing(phrase: str) -> str:
    """ "wears a hat" is "wearing a hat", and "has a tail" is "with a tail"."""
    verb, _, rest = phrase.partition(" ")
    verb = action(verb) or verb.lower()
    return f"{'with' if verb in ('have', 'having') else gerund(verb)} {rest}".strip()


def bare(phrase: str) -> str:
    """Without its article or quantifier."""
    lead = (
        r"^(?:(?:the|an?|this|that|these|those|any|some|all|every|each|both|my|our|your|only|just)(?: of)? )+"
    )
    return _PEOPLE.get(phrase.lower()) or pattern(lead).sub("", phrase)


def indefinite(phrase: str) -> str:
    """As a caption names it: "the swan" is "a swan", and "the trees" is "trees"."""
    if first(phrase) in ("a", "an") or not phrase:
        return phrase
    noun = re.sub(r"^(?:his|her|its|their) ", "", bare(phrase))
    owner, owns, _ = split_place(noun)[0].partition("'s ")
    name = head(owner if owns else noun)
    counted = (
        first(noun) in w.DETERMINERS | {"lots"}
        or noun[:1].isdigit()
        or re.fullmatch(r"(?:more|less) \S+", noun)
    )
    if (
        counted
        or is_plural(name)
        or name in w.UNCOUNTED
        or name in w.PRONOUNS | w.VAGUE
        or not noun[:1].isalpha()
    ):
        return noun
    return f"{'an' if pattern(r'(?!uni|us[ea]|one|eu)[aeiou]|hour').match(noun) else 'a'} {noun}"


def definite(phrase: str) -> str:
    if phrase.lower() in _PEOPLE:
        return f"the {bare(phrase)}"
    named = first(phrase) in w.DETERMINERS | w.PRONOUNS | w.VAGUE or not phrase[:1].isalpha()
    return phrase if named else f"the {phrase}"


def _inflect(phrase: str, old: str, new: str) -> str:
    return re.sub(rf"\b{re.escape(old)}\b", lambda _: new, phrase, count=1)


def plural(phrase: str) -> str:
    noun = head(phrase)
    if is_plural(noun) or noun in w.UNCOUNTED:
        return phrase
    regular = re.sub(r"(?<=[^aeiou])y$", "ie", noun) + ("es" if re.search(r"(s|x|ch|sh)$", noun) else "s")
    return _inflect(phrase, noun, w.IRREGULAR_PLURALS.get(noun, regular))


def singular(phrase: str) -> str:
    noun = head(phrase)
    if not is_plural(noun) or noun in w.CLOTHES:
        return phrase
    regular = re.sub(r"(?<=ss|.x|ch|sh)es$|s$", "", re.sub(r"(?<=..)ies$", "y", noun))
    return _inflect(phrase, noun, _SINGULARS.get(noun, regular))


def be(subject: str) -> str:
    many = is_plural(head(subject)) and first(subject) not in ("one", "each")
    return "Are" if many or subject.lower() in ("they", "them") else "Is"


def items(phrase: str, *, bare_lists: bool = False) -> list[str]:
    """The things in a list. "Salt and pepper" stays whole: only an article shows where an item starts."""
    start = either(w.DETERMINERS)
    if pattern(r"\bbetween\b").search(phrase):
        return [phrase]
    if bare_lists and pattern(r"(?:the )?\w+(?:, \w+)*,? and \w+").fullmatch(phrase):
        return re.split(r",? and |, ", phrase)
    return pattern(rf"(?:,? (?:and|or|nor|as well as|plus)|,) (?={start} )").split(phrase)
