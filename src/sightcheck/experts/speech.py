"""Dialogue Content and Dialogue Preservation: what Whisper hears, against what should be said."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial

from sightcheck.experts._scale import below
from sightcheck.experts._signal import audible_sound, no_sound, same_sound
from sightcheck.experts._whisper import Transcript, split_words, transcript
from sightcheck.media import Media, Scene
from sightcheck.types import Evidence, Rubric

VERSION = 1

_QUOTED = re.compile(r'["“「«]([^"“”「」«»]+)["”」»]')
_NEGATED = re.compile(r"\b(not?|never|without|remov\w+|gone|absent|replac\w+|instead)\b|n't", re.IGNORECASE)
_OUT_OF_ORDER = "The line is out of order. Heard"
_STILL_SAID = "The old words are still said. Heard"
_TAKEN = ""
"""Stands for a word that another line accounts for. It keeps the others' places and matches nothing."""


@dataclass(frozen=True)
class Found:
    """The words heard that are most like a line."""

    start: int
    end: int
    wrong_words: float
    probability: float


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if rubric.criterion == "Dialogue Preservation" and not rubric.words:
        return _check_kept(scene)
    line = rubric.words or ("" if rubric.old_words else _quoted(rubric.question))
    if not line and not rubric.old_words:
        return None
    if audible_sound(scene.candidate) is None:
        return _evidence(0.01 if line else 0.99, f"The candidate {no_sound(scene.candidate)}.")
    if not split_words(line or rubric.old_words):
        return None
    lines = [each.words for each in _dialogue(scene)]
    hint = " ".join(lines if line in lines else [line]).strip()
    return _listen_twice(scene.candidate, partial(_check_line, scene, rubric, line), hint)


def _listen_twice(clip: Media, assess: Callable[[Transcript], Evidence], hint: str) -> Evidence:
    """Whisper writes "apples spread" for "apples, bread". So before words count as wrong, it gets a hint."""
    first = assess(transcript(clip))
    if first.probability > 0.9 or first.note.startswith((_OUT_OF_ORDER, _STILL_SAID)):
        return first
    second = assess(transcript(clip, hint))
    if second.probability <= first.probability:
        return first
    return second.model_copy(update={"probability": min(second.probability, 0.95)})


def _check_line(scene: Scene, rubric: Rubric, line: str, heard: Transcript) -> Evidence:
    if not heard.words:
        return _evidence(0.01 if line else 0.99, "No speech was heard.")
    words, old_words = split_words(line), split_words(rubric.old_words)
    start = 0
    for earlier in _lines_before(scene, rubric):
        found = _find(split_words(earlier.words), heard.words, start)
        start = found.end if found.probability >= 0.5 else start
    found = _find(words, heard.words, start) if words else Found(0, 0, 0.0, 0.99)
    probability, at, note = found.probability, found.start, "Heard"
    if probability < 0.5 <= (anywhere := _find(words, heard.words)).probability:
        at, note = anywhere.start, _OUT_OF_ORDER
    elif old_words:
        # A long line is allowed a misheard word, which must not be the very word that was to change.
        unchanged = _find(old_words, heard.words[found.start : found.end]).wrong_words < found.wrong_words
        old = _find(old_words, heard.words if unchanged else _without(heard.words, found))
        if old.wrong_words < 0.5:
            probability, at, note = min(probability, 0.02), old.start, _STILL_SAID
    return Evidence(
        source="speech",
        probability=probability,
        note=f"{note}: “{_excerpt(heard.text, heard.words, at)}”",
        measurements={"words": len(words), "wrong_words": found.wrong_words},
        time=heard.times[min(at, len(heard.times) - 1)],
    )


def _check_kept(scene: Scene) -> Evidence | None:
    source = scene.source
    if source is None or not source.is_clip:
        return None
    if same_sound(source, scene.candidate):
        return _evidence(0.99, "The sound is the source's throughout.")
    said = transcript(source)
    return _listen_twice(scene.candidate, partial(_compare, scene, said), said.text)


def _compare(scene: Scene, said: Transcript, heard: Transcript) -> Evidence:
    before, after, free = said.words, heard.words, []
    for rubric in _dialogue(scene):
        old_words, words = split_words(rubric.old_words), split_words(rubric.words)
        before = _without(before, _roughly(old_words, before))
        # A line that was not changed, or was changed wrongly, is its own rubric's fault.
        found = _roughly(words, after) or _roughly(old_words, after)
        after = _without(after, found)
        if found and not old_words:
            free.append(found.start)
    places = [place for place, word in enumerate(after) if word != _TAKEN]
    before, after = [word for word in before if word != _TAKEN], [after[place] for place in places]
    edges = [-1, *places, len(heard.words)]
    # A new line with no old words given may have replaced whatever was said in its place.
    changes = [
        (size, start, end)
        for size, start, end in _differences(before, after)
        if start < end or not any(edges[start] < place < edges[start + 1] for place in free)
    ]
    sizes = [size for size, _, _ in changes]
    probability = _probability(sizes, len(before))
    note, time = "The unedited dialogue is still there." if before else "There is no unedited dialogue.", None
    if probability < 0.9 and heard.words:
        at = min(edges[max(changes)[1] + 1], len(heard.words) - 1)
        note = f"The unedited dialogue differs. Heard: “{_excerpt(heard.text, heard.words, at)}”"
        time = heard.times[at]
    elif probability < 0.9:
        note = "The source's speech is gone."
    measurements = {"words": len(before), "wrong_words": sum(sizes)}
    return Evidence(source="speech", probability=probability, note=note, measurements=measurements, time=time)


def _dialogue(scene: Scene) -> list[Rubric]:
    return [rubric for rubric in scene.rubrics or () if rubric.criterion == "Dialogue Content"]


def _lines_before(scene: Scene, rubric: Rubric) -> list[Rubric]:
    lines = [line for line in _dialogue(scene) if line.words]
    if rubric not in lines or len(lines) == 1:
        return []
    if scene.source is not None and all(line.old_words for line in lines):
        lines = _in_spoken_order(lines, scene.source)
    place = next((place for place, line in enumerate(lines) if line is rubric), lines.index(rubric))
    return lines[:place]


def _in_spoken_order(lines: list[Rubric], source: Media) -> list[Rubric]:
    """An instruction may name the last line first."""
    said = transcript(source).words
    return sorted(lines, key=lambda line: _find(split_words(line.old_words), said).start)


def _find(line: Sequence[str], heard: Sequence[str], first: int = 0) -> Found:
    def attempt(start: int, end: int) -> Found:
        sizes = [size for size, _, _ in _differences(line, heard[start:end])]
        return Found(start, end, sum(sizes), _probability(sizes, len(line)))

    spans = [
        (start, min(start + len(line) + extra, len(heard)))
        for start in range(first, max(len(heard), first + 1))
        for extra in (0, 1, -1, 2, -2)
        if len(line) + extra > 0
    ]
    return min((attempt(*span) for span in spans), key=lambda found: found.wrong_words)


def _roughly(line: Sequence[str], heard: Sequence[str]) -> Found | None:
    found = _find(line, heard) if line else None
    return found if found and found.wrong_words <= len(line) / 2 else None


def _without(words: list[str], found: Found | None) -> list[str]:
    if found is None:
        return words
    return [_TAKEN if found.start <= place < found.end else word for place, word in enumerate(words)]


def _differences(wanted: Sequence[str], heard: Sequence[str]) -> list[tuple[float, int, int]]:
    """For each run of words that differ: how many, and where the run starts and ends in `heard`."""
    runs = []
    for kind, first, last, start, end in SequenceMatcher(None, wanted, heard, autojunk=False).get_opcodes():
        a, b = "".join(wanted[first:last]), "".join(heard[start:end])
        if kind != "equal" and a != b:  # "good bye" is "goodbye"
            size: float = max(last - first, end - start)
            respelt = size <= 2 and a.isalpha() and SequenceMatcher(None, a, b).ratio() > 0.8
            runs.append((0.6 if respelt else size, start, end))
    return runs


def _probability(runs: Sequence[float], words: int) -> float:
    """Whisper mishears about one word in twenty, but seldom three in a row."""
    allowed = 0.5 + words / 20
    return min(below(sum(runs), allowed, allowed / 5), below(max(runs, default=0), 2.5, 0.5))


def _quoted(question: str) -> str:
    """The line that a rubric without `words` asks for, when its question leaves no doubt."""
    quotes = _QUOTED.findall(question)
    return quotes[0] if len(quotes) == 1 and not _NEGATED.search(_QUOTED.sub("", question)) else ""


def _excerpt(text: str, words: Sequence[str], at: int) -> str:
    return text if len(text) <= 160 else f"… {' '.join(words[max(at - 4, 0) : at + 20])} …"


def _evidence(probability: float, note: str) -> Evidence:
    return Evidence(source="speech", probability=probability, note=note)
