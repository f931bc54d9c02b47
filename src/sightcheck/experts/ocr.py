"""Text that must appear, change, go or stay."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sightcheck.experts._asked import asks_for
from sightcheck.experts._locate import MOVING, changes, closest_source, key_frames, locate, union
from sightcheck.experts._reader import ABOUT_TEXT, Line, Match, can_read, find, read, spell
from sightcheck.experts._redrawn import has_room_for_text, redrawn, shows_text
from sightcheck.media import Media, Scene, crop
from sightcheck.types import Box, Evidence, Rubric

VERSION = 2

FRAMES = 4
LEGIBLE = 16
"""The height in pixels under which a line that nobody named is too easily misread to be held to."""
MET = 0.98
COVERING = MOVING | {"Element Removal", "Element Replacement", "Requested Change"}
"""Criteria under which a line may go with the thing that bore it, even where the edit was not located."""


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if rubric.criterion == "Unedited Content":
        return _harmed(scene)
    if not all(can_read(text) for text in (rubric.words, rubric.old_words) if text):
        return None
    if rubric.criterion == "Text Preservation":
        return _preserved(scene, rubric)
    new, old = spell(rubric.words), spell(rubric.old_words)
    if new == old:
        return None
    findings = [_written(scene.candidate, rubric.words)] if new else []
    # "OPEN" is rightly still there in "NOT OPEN".
    if old and f" {' '.join(old)} " not in f" {' '.join(new)} ":
        gone = _gone(scene, rubric.old_words, replaced=bool(new))
        findings += [gone] if gone else []
    return min(findings, key=lambda found: found.probability, default=None)


def _shown(media: Media) -> list[int]:
    last = len(media.frames) - 1
    return sorted({round(step * last / (FRAMES - 1)) for step in range(FRAMES)})


def _written(candidate: Media, words: str) -> Evidence:
    """Text may come and go in a clip, but must be right in most frames that show it."""
    matches = [(find(words, read(candidate.still(index))), index) for index in _shown(candidate)]
    matches.sort(key=lambda pair: pair[0].errors)
    match, index = matches[sum(match.is_attempt for match, _ in matches) // 2]
    return _evidence(_spelt(match), _describe(words, match), match, candidate, index)


def _gone(scene: Scene, words: str, replaced: bool) -> Evidence | None:
    candidate, source = scene.candidate, closest_source(scene)
    matches = [(find(words, read(candidate.still(index))), index) for index in _shown(candidate)]
    match, index = min(matches, key=lambda pair: pair[0].errors)
    # New words may be a letter away from the old; words that were only to go must not nearly stay.
    if match.is_exact or (not replaced and match.errors <= match.length / 4):
        return _evidence(
            0.02 if match.is_exact else 0.3, f'"{words}" is still there.', match, candidate, index
        )
    if (
        source
        and not replaced
        and not any(find(words, read(source.still(i))).is_attempt for i in _shown(source))
    ):
        return None
    return Evidence(source="ocr", probability=MET, note=f'"{words}" is not there.')


def _preserved(scene: Scene, rubric: Rubric) -> Evidence | None:
    source, candidate = closest_source(scene), scene.candidate
    asked = _asked(scene)
    if source is None or not (rubric.words or all(change.words or change.old_words for change in asked)):
        return None
    findings = []
    for index in _shown(candidate):
        lines = [line for line in read(source.still(min(index, len(source.frames) - 1))) if line.is_clear()]
        if not lines:
            continue
        written = read(candidate.still(index))
        if rubric.words:
            named = find(rubric.words, lines)
            kept = [replace(named.lines[0], text=rubric.words)] if named.is_exact else []
        else:
            kept = _untouched(lines, written, asked)
        if kept:
            line, match = min(((line, find(line.text, written)) for line in kept), key=lambda p: _spelt(p[1]))
            note = "The source's text is kept." if match.is_exact else _describe(line.text, match)
            findings.append(_evidence(_spelt(match), note, replace(match, lines=[line]), candidate, index))
    # One frame of several may be hidden or misread.
    findings.sort(key=lambda found: found.probability)
    return findings[len(findings) > 2] if findings else None


def _harmed(scene: Scene) -> Evidence | None:
    """Text away from the edit that no longer reads as it did. Nothing, when there is none."""
    asked = _asked(scene)
    # Unless it names the words to change, an instruction about text may be about any line.
    vague = not all(c.old_words for c in asked) if asked else ABOUT_TEXT.search(scene.instruction)
    if not scene.sources or not has_room_for_text(scene.candidate) or (vague and scene.mask is None):
        return None
    # What a Text Preservation rubric reads is not counted twice. Without words, it reads every line.
    kept = [rubric for rubric in scene.rubrics or () if rubric.criterion == "Text Preservation"]
    if not all(rubric.words for rubric in kept):
        return None
    asked += [rubric.model_copy(update={"old_words": rubric.words}) for rubric in kept]
    findings = []
    # One frame of a clip may be misread, so both must agree.
    for index in key_frames(scene.candidate, 2):
        if (found := _harmed_in(scene, index, asked)) is None:
            return None
        findings.append(found)
    return findings[0]


def _harmed_in(scene: Scene, index: int, asked: list[Rubric]) -> Evidence | None:
    source, _ = changes(scene, index)[0]
    # Reading costs fifty times what comparing does. An R and a B are much alike.
    changed = redrawn(source.frames[0], scene.candidate.frames[index], 0.9)
    if not changed.any():
        return None
    located = locate(scene, index)
    if located.allowed is None or not shows_text(source, changed := changed & ~located.allowed):
        return None
    height = min(len(still.frames[0]) for still in (source, located.candidate))
    spared = [line for line in read(source) if not _touches(line, located.allowed)]
    lines = [
        line
        for line in spared
        if line.is_clear(3) and (line.box[3] - line.box[1]) * height >= LEGIBLE and _touches(line, changed)
    ]
    written = read(located.candidate) if lines else []
    # An edit that took one line of a sign may have been meant to take the rest.
    may_go = scene.mask is None and (asks_for(scene, COVERING) or spared != read(source))
    for line in _untouched(lines, written, asked):
        match = find(line.text, [each for each in written if _overlap(line.box, each.box)])
        if not match.is_exact and (match.is_attempt or not may_go):
            note, match = _describe(line.text, match), replace(match, lines=[line])
            # Halved, since this rubric is no gate and must fail clearly to reject a sample.
            return _evidence(_spelt(match) / 2, note, match, scene.candidate, index)
    return None


def _asked(scene: Scene) -> list[Rubric]:
    return [rubric for rubric in scene.rubrics or () if rubric.criterion == "Text Content"]


def _touches(line: Line, cells: NDArray[np.bool_]) -> bool:
    return bool(crop(cells.astype(np.uint8), line.box).any())


def _untouched(lines: list[Line], written: list[Line], asked: list[Rubric]) -> list[Line]:
    """The source's text, less what the instruction changes."""
    for change in asked:
        if old := spell(change.old_words):
            pattern = re.compile(r"\W*".join(map(re.escape, old)), re.IGNORECASE)
            match = find(change.old_words, lines)
            if any(pattern.search(line.text) for line in lines):
                lines = [replace(line, text=part) for line in lines for part in pattern.split(line.text)]
            elif match.is_attempt:
                lines = [line for line in lines if line not in match.lines]
        elif (new := find(change.words, written)).is_attempt:
            lines = [line for line in lines if not any(_overlap(line.box, other.box) for other in new.lines)]
    return [replace(line, text=line.text.strip()) for line in lines if line.is_clear()]


def _overlap(one: Box, other: Box) -> bool:
    """Whether they share some width and most of a line's height."""
    shared = min(one[3], other[3]) - max(one[1], other[1])
    return one[0] < other[2] and other[0] < one[2] and shared > min(one[3] - one[1], other[3] - other[1]) / 2


def _spelt(match: Match) -> float:
    if match.is_exact:
        return MET - 0.05 * match.errors / (1 + match.errors)
    return 0.01 + 0.3 * max(1 - match.errors / match.length, 0.0) ** 3


def _describe(words: str, match: Match) -> str:
    if not match.is_attempt:
        return f'"{words}" is not there.'
    seen = " ".join(line.text for line in match.lines)
    return f'It reads "{seen}".' if match.is_exact else f'It reads "{seen}", not "{words}".'


def _evidence(probability: float, note: str, match: Match, candidate: Media, index: int) -> Evidence:
    return Evidence(
        source="ocr",
        probability=probability,
        note=note,
        measurements={"letters_different": match.errors},
        box=union([line.box for line in match.lines]) if match.lines else None,
        time=candidate.times[index] if candidate.is_clip else None,
    )
