"""Reads the text in a picture, and finds words in what was read."""

import re
import threading
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from sightcheck.media import Media
from sightcheck.media.recent import recent
from sightcheck.types import Box

ABOUT_TEXT = re.compile(
    r"\b(?:texts?\b|word|letter|spell|typo|translat|writ|caption|subtitle|title|label|watermark|logo|font)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\u3040-\u9fff]|(?:[^\W_\u3040-\u9fff]|(?<=\d)[.,:](?=\d))+")
_LOOKALIKES = str.maketrans("01l", "oii")


@dataclass(frozen=True)
class Line:
    text: str
    confidence: float
    box: Box

    def is_clear(self, letters: int = 2) -> bool:
        """Read surely enough to hold a candidate to. Many a shape passes for a letter or two."""
        return self.confidence >= 0.9 and len("".join(spell(self.text))) >= letters


@dataclass(frozen=True)
class Match:
    errors: int
    """Letters wrong, missing or extra."""
    length: int
    lines: Sequence[Line]

    @property
    def is_exact(self) -> bool:
        """Allowing the reader one slip in forty letters."""
        return self.errors <= self.length // 40

    @property
    def is_attempt(self) -> bool:
        return self.errors <= self.length / 2


_lock = threading.Lock()


def read(still: Media) -> list[Line]:
    """The lines of text in a picture, in reading order."""
    return recent.remember((still.digest, "text"), lambda: _recognise(still), lambda lines: 200 * len(lines))


def can_read(text: str) -> bool:
    """Whether it has words, all in letters that the reader knows."""
    letters = "".join(_WORD.findall(unicodedata.normalize("NFKC", text)))
    return bool(letters) and all({letter, letter.lower(), letter.upper()} & _alphabet() for letter in letters)


def spell(text: str) -> list[str]:
    """Its words, without case or punctuation."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def find(text: str, lines: Sequence[Line]) -> Match:
    """The closest run of whole words, by edit distance. Spacing and line breaks do not count."""
    wanted = "".join(spell(text)).translate(_LOOKALIKES)
    words = [(word.translate(_LOOKALIKES), line) for line in lines for word in spell(line.text)]
    if not words:
        return Match(len(wanted), len(wanted), ())
    letters = np.array([letter for word, _ in words for letter in word])
    ends = np.cumsum([len(word) for word, _ in words])
    places = np.arange(len(letters) + 1)
    # A match may start at any word; starting inside one costs the letters before it.
    cost = places - np.r_[0, ends][np.searchsorted(ends, places, "right")]
    for letter in wanted:
        cost = np.r_[cost[0] + 1, np.minimum(cost[1:] + 1, cost[:-1] + (letters != letter))]
        cost = np.minimum.accumulate(cost - places) + places
    last = int(cost[ends].argmin())
    errors = int(cost[ends[last]])
    first = int(np.searchsorted(ends, ends[last] - max(len(wanted) - errors, 1), "right"))
    found = dict.fromkeys(line for _, line in words[first : last + 1])
    return Match(errors, len(wanted), list(found))


def _recognise(still: Media) -> list[Line]:
    frame = still.frames[0]
    height, width = frame.shape[:2]
    if min(height, width) < 8:
        return []
    with _lock:
        result = _engine()(np.ascontiguousarray(frame[..., ::-1]))
    lines = []
    for index, text in enumerate(getattr(result, "txts", None) or ()):
        corners = np.clip(result.boxes[index] / (width, height), 0, 1)
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        lines.append(Line(text, float(result.scores[index]), (left, top, right, bottom)))
    return lines


@cache
def _engine() -> Any:
    import cv2
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "critical",
            # The default enlarges every picture to 736 px, and the orientation model flips short words.
            "Det.limit_side_len": 256,
            "Global.use_cls": False,
            "EngineConfig.onnxruntime.intra_op_num_threads": min(cv2.getNumThreads(), 4),
        }
    )


@cache
def _alphabet() -> frozenset[str]:
    with _lock:
        return frozenset(_engine()._load_rec_model().postprocess_op.character)
