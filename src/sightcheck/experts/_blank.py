"""Blank pictures, and the few instructions that ask for one."""

import colorsys
import re
from collections.abc import Callable
from functools import wraps

import cv2
import numpy as np
from PIL import ImageColor

from sightcheck.experts._locate import key_frames
from sightcheck.media import Frame, Scene
from sightcheck.types import Evidence, Rubric

Check = Callable[[Scene, Rubric], Evidence | None]

BLANK = 5.0
"""The contrast under which a picture is blank."""

_NAME = "black|white|gr[ae]y|red|orange|yellow|green|blue|purple|pink|brown|beige|cyan|magenta|teal|navy"
_NAME += "|#[0-9a-f]{6}"
_COLOUR = f"(?:(?:dark|deep|light|pale|bright) )?(?:{_NAME})"
_FLAT = "(?:(?:solid|plain|flat|pure|blank|empty|uniform|completely|entirely|totally|all) )"
_PICTURE = "(?:image|picture|screen|canvas|video|clip)"
# These two must match the whole instruction: "a cat on a solid red background" asks for no blank.
_GENERATED = re.compile(
    f"(?:(?:make|generate|create|show) )?(?:an? )?{_FLAT}*{_COLOUR}(?: colou?r(?:ed)?)?"
    f" (?:{_PICTURE}|background|backdrop|colou?r)(?: (?:and |with )?nothing else)?|{_FLAT}+{_COLOUR}"
)
_EDITED = re.compile(
    f"(?:make|turn|paint|fill|replace|cover) (?:the|this) (?:(?:whole|entire) (?:frame|photo)"
    f"|(?:whole |entire )?{_PICTURE}) (?:with |in |into |to )?(?:an? )?{_FLAT}*{_COLOUR}"
    f"(?: colou?r| {_PICTURE})?"
)
# "Make the image blue" asks for a tint, and "make the whole image grey" for a black and white picture.
_NO_TINT = re.compile(r"solid|plain|flat|blank|uniform|fill|replace|(?:whole|entire|ly)\b(?!.*gr[ae]y)")
_FADE = re.compile(rf"\b(?:fad(?:e|es|ing)|cuts?)(?: out| in| slowly| gradually)* (?:to|from) {_COLOUR}\b")


def contrast(frame: Frame) -> float:
    """The range of levels that is left once grain is averaged away, beyond what the grain explains."""
    small = cv2.resize(frame, (32, 32), interpolation=cv2.INTER_AREA).astype(np.float32)
    grain = float(np.median(cv2.absdiff(frame[:, 1:], frame[:, :-1])[::4])) if frame.shape[1] > 1 else 0.0
    chance = 8 * grain / np.sqrt(max(frame.shape[0] * frame.shape[1] / 32**2, 1))
    return max(float(np.ptp(small, axis=(0, 1)).max() - chance), 0.0)


def asks_to_fade(scene: Scene) -> bool:
    return scene.candidate.is_clip and bool(_FADE.search(_words(scene)))


def unfaded_frames(scene: Scene, count: int) -> list[int]:
    """The key frames; of a clip that was asked to fade, the first frame at full strength."""
    if not asks_to_fade(scene):
        return key_frames(scene.candidate, count)
    contrasts = np.array([contrast(frame) for frame in scene.candidate.frames])
    return [int(np.argmax(contrasts >= 0.95 * contrasts.max()))]


def unless_filled(check: Check) -> Check:
    """For an expert that would fail the very flat colour that was asked for."""

    @wraps(check)
    def excusing(scene: Scene, rubric: Rubric) -> Evidence | None:
        if not _is_filled(scene):
            return check(scene, rubric)
        source = check.__module__.rpartition(".")[2]
        return Evidence(source=source, probability=0.99, note="A flat colour was asked for.")

    return excusing


def _is_filled(scene: Scene) -> bool:
    words, frames = _words(scene), scene.candidate.frames
    if _FADE.fullmatch(words) and scene.candidate.is_clip:
        # With no source to fade from, any other colour will do.
        plain = not scene.sources and all(contrast(frame) < BLANK for frame in frames)
        return plain and _is_flat(frames[-1], words) != _is_flat(frames[0], words)
    if _FADE.fullmatch(words):
        asked = True
    elif scene.sources:
        asked = bool(_EDITED.fullmatch(words) and _NO_TINT.search(words))
    else:
        asked = bool(_GENERATED.fullmatch(words))
    return asked and all(_is_flat(frame, words) for frame in frames)


def _is_flat(frame: Frame, words: str) -> bool:
    """Whether it is all of the colour named, roughly: shades are left to the model."""
    mean, spread = cv2.meanStdDev(frame)
    name = re.findall(rf"(?<!\w)(?:{_NAME})\b", words)[0]
    (hue, strength, value), (wanted_hue, wanted_strength, wanted_value) = (
        colorsys.rgb_to_hsv(*np.ravel(colour) / 255) for colour in (mean, ImageColor.getrgb(name))
    )
    if wanted_strength < 0.15:
        alike = strength * value < 0.15 and abs(value - wanted_value) < (0.35 if name[:2] == "gr" else 0.15)
    else:
        alike = strength * value > 0.1 and abs((hue - wanted_hue + 0.5) % 1 - 0.5) < 0.09
    return bool(alike and spread.max() < 12 and contrast(frame) < 2 * BLANK)


def _words(scene: Scene) -> str:
    return " ".join(word for word in re.findall(r"#?\w+", scene.instruction.lower()) if word != "please")
