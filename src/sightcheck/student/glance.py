"""All that a student takes in of a sample. Nothing here is learnt, so it is computed once for training."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from sightcheck.experts import changes, embed, embed_caption, key_frames, locate
from sightcheck.media import Frame, Media, Scene
from sightcheck.media.change import VISIBLE, surround
from sightcheck.student.design import Design
from sightcheck.types import Rubric

THUMBNAIL = 64
WORD_BUCKETS = 8192
EMBEDDING = 768
CHANGE_MEASURES = 6
HINTS = 6

Floats = NDArray[np.float32]
Embed = Callable[[Media, int], Floats]


@dataclass(frozen=True)
class Glance:
    thumbnails: NDArray[np.uint8]
    """6 x THUMBNAIL x THUMBNAIL: the candidate, then what came before it."""
    embeddings: Floats
    """2 x EMBEDDING, likewise. Zeros for what SigLIP was not shown."""
    change: Floats
    words: list[int]
    """Of the instruction, and of any response and action."""
    hints: Floats
    """A row for each rubric: how well its captions fit the two embeddings."""
    questions: list[list[int]]


def glance(design: Design, scene: Scene, rubrics: Sequence[Rubric], embed: Embed = embed) -> Glance:
    embeddings = np.zeros((2, EMBEDDING), np.float32)
    if design.side:
        views = _views(design, scene)
        for pictures in views:
            embeddings[: len(pictures)] += [embed(picture, design.side) / len(views) for picture in pictures]
    hints = [_hints(rubric, embeddings) if design.side else [0.0] * HINTS for rubric in rubrics]
    said = {"asked": scene.instruction, "said": scene.response, "did": scene.action}
    return Glance(
        np.concatenate([_thumbnail(frame) for frame in _now_and_before(scene)]),
        embeddings,
        _change(scene),
        [bucket for part, text in said.items() if text for bucket in _hashed(part, text)],
        np.array(hints, np.float32).reshape(-1, HINTS),
        [_hashed("question", rubric.question) for rubric in rubrics],
    )


def _is_edit(scene: Scene) -> bool:
    return scene.task.endswith("-edit") and bool(scene.sources)


def _views(design: Design, scene: Scene) -> list[list[Media]]:
    """For each key frame the candidate, cropped to the edit if it has one, and perhaps the source."""
    if scene.response is not None:
        return [[scene.candidate.still(-1)]]
    views = []
    for index in key_frames(scene.candidate, 2):
        if not _is_edit(scene):
            views.append([scene.candidate.still(index)])
            continue
        source, change = changes(scene, index)[0]
        if design.locates:
            box = locate(scene, index).box
        else:
            box = surround(change.regions[0].box, source.frames[0]) if change.regions else None
        views.append([scene.candidate.still(index, box), source.still(0, box)][: 1 + design.sees_source])
    return views


def _now_and_before(scene: Scene) -> tuple[Frame, Frame]:
    if _is_edit(scene):
        index = key_frames(scene.candidate, 2)[-1]
        return scene.candidate.frames[index], changes(scene, index)[0][0].frames[0]
    return scene.candidate.frames[-1], (scene.source or scene.candidate).frames[0]


def _thumbnail(frame: Frame) -> NDArray[np.uint8]:
    small: Frame = cv2.resize(frame, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
    return small.transpose(2, 0, 1)


def _change(scene: Scene) -> Floats:
    """How far, and how widely, the candidate departs from its source."""
    if not _is_edit(scene):
        return np.zeros(CHANGE_MEASURES, np.float32)
    _, change = changes(scene, key_frames(scene.candidate, 2)[-1])[0]
    depths = np.log1p(np.percentile(change.distance, [40, 90, 99]))
    elsewhere = sum(region.mass for region in change.regions[1:])
    extent = (change.distance > VISIBLE).mean()
    return np.array([*depths, np.log1p(elsewhere), extent, extent**2], np.float32)


def _hints(rubric: Rubric, embeddings: Floats) -> list[float]:
    wanted = rubric.shows or ("" if rubric.hides else rubric.subject)
    sides = [f"a photo of {caption}." if caption else "" for caption in (wanted, rubric.hides)]
    if not any(sides) and rubric.criterion == "Custom":
        sides[0] = rubric.question
    share = 1 / max(sum(map(bool, sides)), 1)
    fits = [[1, *(embeddings @ embed_caption(side))] if side else [0, 0, 0] for side in sides]
    return [share * float(value) for side in fits for value in side]


def _hashed(part: str, text: str) -> list[int]:
    """Runs of one to three words, so that "left lane clear" is not "right lane clear"."""
    words = re.findall(r"\w+", text.casefold())
    runs = (
        " ".join([part, *words[n : n + size]]) for size in (1, 2, 3) for n in range(len(words) - size + 1)
    )
    return [zlib.crc32(run.encode()) % WORD_BUCKETS for run in runs]
