"""A made-up world with a photograph's statistics, filmed in the ways the visual experts must tell apart."""

from functools import cache

import cv2
import numpy as np

from sightcheck.media import Pixels, decode
from sightcheck.types import Rubric, Sample

WIDTH, HEIGHT, FPS, COUNT = 160, 96, 8, 24


@cache
def photo(side=320, seed=0):
    """Overlapping discs of every size, shaded and slightly grainy."""
    random = np.random.default_rng(seed)
    picture = np.full((side, side, 3), 120, np.uint8)
    for radius in np.sort(side / 90 / random.uniform(0.07, 1, 900))[::-1]:
        colour = random.uniform(55, 200) + random.normal(0, 22, 3)
        cv2.circle(
            picture, random.integers(0, side, 2).tolist(), int(radius), colour.tolist(), -1, cv2.LINE_AA
        )
    shade = cv2.resize(random.normal(0, 10, (24, 24, 3)), (side, side), interpolation=cv2.INTER_CUBIC)
    return levels(picture + shade + random.normal(0, 1.5, (side, side, 1)))


def levels(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def film(*, pan=0.0, tilt=0.0, zoom=0.0, ball=None, radius=9, count=COUNT, world=None):
    """The camera, and the ball if there is one, move by these shares of the frame over the clip."""
    frames = []
    for progress in np.arange(count) / count:
        ground = (photo() if world is None else world).copy()
        if ball is not None:
            centre = (round(16 * (110 + ball * WIDTH * progress)), 16 * 165)
            cv2.circle(ground, centre, 16 * radius, (235, 40, 30), -1, cv2.LINE_AA, 4)
        scale = 1 + zoom * progress
        x, y = 160 + pan * WIDTH * progress, 160 - tilt * HEIGHT * progress
        view = np.array([[scale, 0, WIDTH / 2 - scale * x], [0, scale, HEIGHT / 2 - scale * y]])
        frames.append(cv2.warpAffine(ground, view, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT))
    return frames


def restyled(frames):
    return [255 - cv2.medianBlur(frame, 3)[..., ::-1] for frame in frames]


def ask(expert, criterion, candidate, source=None, *, instruction="Edit it.", others=(), **fields):
    """The expert's evidence. A list of frames is a clip at FPS."""
    rubric = Rubric(criterion=criterion, **{"question": "Is it right?", **fields})
    candidate, source = (Pixels(m, fps=FPS) if isinstance(m, list) else m for m in (candidate, source))
    sample = Sample(instruction, candidate, [] if source is None else [source], rubrics=[rubric, *others])
    return expert.check(decode(sample), rubric)
