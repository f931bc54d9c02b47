"""Is what was asked for only written on the picture? Vision models take the words for the thing."""

import re

import numpy as np

from sightcheck.experts._encoders import match
from sightcheck.experts._locate import changes, key_frames, locate, per_scene, union
from sightcheck.experts._reader import ABOUT_TEXT, Line, find, read, spell
from sightcheck.experts._redrawn import has_room_for_text, redrawn, shows_text
from sightcheck.experts._scale import below
from sightcheck.media import Media, Scene, crop
from sightcheck.types import Evidence, Rubric

VERSION = 1

BEARS_TEXT = re.compile(
    r"\b(?:sign(?:s|post|board)?|poster|banner|billboard|menu|says?|saying|reads?|graffiti|meme|number)\b",
    re.IGNORECASE,
)
LENT = 1.0
"""The log-odds that the words must lend to the caption."""
SHOWN = 1.0
"""The log-odds at which the picture shows the thing without them, as a taxi does without its sign."""


def check(scene: Scene, rubric: Rubric) -> Evidence | None:
    if not rubric.shows or scene.response is not None or not has_room_for_text(scene.candidate):
        return None
    # Where the rubrics do not give the words that were asked for, any line may be them.
    is_writing = ABOUT_TEXT.search(rubric.shows) or BEARS_TEXT.search(rubric.shows)
    if is_writing and not any(each.words for each in scene.rubrics or ()):
        return None
    found = (_check_frame(scene, rubric.shows, index) for index in key_frames(scene.candidate, 2))
    return min(filter(None, found), key=lambda evidence: evidence.probability, default=None)


def _check_frame(scene: Scene, caption: str, index: int) -> Evidence | None:
    if not (lines := _unasked(scene, index)):
        return None
    still = scene.candidate.still(index)
    wiped = still.frames[0].copy()
    for line in lines:
        place = crop(wiped, line.box)
        place[:] = np.median(place, axis=(0, 1))
    boxes = {None, locate(scene, index).box if scene.task.endswith("-edit") else None}
    written, shown = (
        max(match(picture.still(0, box), f"a photo of {caption}.") for box in boxes)
        for picture in (still, Media([wiped]))
    )
    if shown > SHOWN or not (written - shown >= LENT or _spell_out(lines, caption)):
        return None
    return Evidence(
        source="lettering",
        probability=0.1 * below(written - shown, 3 * LENT, LENT),
        note=f'"{" ".join(line.text for line in lines)}" is written on a picture that does not show it.',
        measurements={"with_words": written, "without_words": shown},
        box=union([line.box for line in lines]),
        time=scene.candidate.times[index] if scene.candidate.is_clip else None,
    )


def _spell_out(lines: list[Line], caption: str) -> bool:
    """Small print moves a vision model and not SigLIP. One word may be a thing's own label; two are not."""
    words = set(spell(caption)) - {"a", "an", "the"}
    return len(words) > 1 and all(find(word, lines).is_exact for word in words)


@per_scene
def _unasked(scene: Scene, index: int) -> list[Line]:
    """The candidate's clear lines that were neither asked for nor in its source."""
    still, source = scene.candidate.still(index), changes(scene, index)[0][0] if scene.sources else None
    if not shows_text(still, redrawn(still.frames[0], source.frames[0], 0.5) if source else None):
        return []
    lines = [line for line in read(still) if line.is_clear(3)]
    asked = [Line(rubric.words, 1.0, (0, 0, 1, 1)) for rubric in scene.rubrics or ()]
    known = asked + (read(source) if source and lines else [])
    return [line for line in lines if find(line.text, known).errors > len(line.text) // 4]
