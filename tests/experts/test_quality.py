import io
from functools import partial

import cv2
import numpy as np
import pytest
from clips import write_clip
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from staging import FPS, ask, film, levels, photo

from sightcheck.experts import quality
from sightcheck.types import Rubric

check = partial(ask, quality, "Overall Visual Quality")
PHOTO = Image.fromarray(photo(512))


def jpeg(picture, level):
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=level)
    return Image.open(buffer)


def checker(picture, side=2):
    y, x = np.mgrid[: picture.height, : picture.width] // side
    return Image.fromarray(levels(np.array(picture) + ((x + y) % 2 * 24 - 12)[..., None]))


def posterised(picture):
    return ImageOps.posterize(picture.filter(ImageFilter.SMOOTH_MORE), 3)


SPOILERS = {
    "blurred": lambda picture: picture.filter(ImageFilter.GaussianBlur(4)),
    "blocky": lambda picture: jpeg(picture, 5),
    "grid": checker,
    "noisy": lambda p: Image.fromarray(levels(p + np.random.default_rng(0).normal(0, 16, (512, 512, 1)))),
    "oversaturated": lambda picture: ImageEnhance.Color(picture).enhance(3),
    "bands": posterised,
}


@pytest.mark.parametrize("flaw", SPOILERS)
def test_a_flaw_fails_unless_the_source_has_it(flaw):
    spoilt = SPOILERS[flaw](PHOTO)
    found = check(spoilt, PHOTO)
    assert found.probability < 0.5 and flaw in found.note
    assert check(spoilt, spoilt).probability > 0.95
    assert check(spoilt).probability < check(PHOTO).probability - 0.02


@pytest.mark.parametrize("side", [1, 2, 3])
def test_a_grid_is_seen_in_a_picture_larger_than_the_sampled_frame(side):
    assert check(checker(PHOTO.resize((1536, 1536)), side)).probability < 0.1


def test_blur_is_graded():
    scores = [check(PHOTO.filter(ImageFilter.GaussianBlur(r)), PHOTO).probability for r in (0, 1, 2, 4)]
    assert scores == sorted(set(scores), reverse=True)


def test_copies_score_alike():
    for source in (None, PHOTO):
        original = check(PHOTO, source).probability
        assert check(jpeg(PHOTO, 95), source).probability == pytest.approx(original, abs=0.01)
        for copy in (jpeg(PHOTO, 70), PHOTO.resize((200, 200)), PHOTO.resize((1024, 1024))):
            assert check(copy, source).probability > 0.95


def test_spares_drawings_and_soft_backgrounds():
    drawing = Image.new("RGB", (256, 256), "white")
    ImageDraw.Draw(drawing).rectangle((0, 128, 255, 255), "blue")
    ImageDraw.Draw(drawing).rectangle((64, 64, 191, 191), "red")
    portrait = PHOTO.filter(ImageFilter.GaussianBlur(8))
    portrait.paste(PHOTO.crop((190, 190, 320, 320)), (190, 190))
    for picture in (drawing, portrait, Image.new("RGB", (64, 48), "red")):
        assert check(picture).probability > 0.95
    assert check(PHOTO.filter(ImageFilter.GaussianBlur(8)), portrait).probability > 0.95


def test_what_is_asked_for_is_no_fault():
    style = Rubric(question="Is it a woodcut?", criterion="Style Change")
    blurred = SPOILERS["blurred"](PHOTO)
    assert check(posterised(PHOTO), PHOTO, instruction="Carve the photo.", others=[style]).probability > 0.95
    assert check(checker(PHOTO), PHOTO, others=[style]).probability < 0.5
    assert check(blurred, PHOTO, instruction="Blur it.").probability > 0.95
    assert check(blurred, PHOTO, instruction="Add a hat, without blurring it.").probability < 0.5


def test_live_action_beats_its_cartoon(tmp_path):
    frames = [cv2.resize(frame, (320, 192)) for frame in film(pan=0.1, count=8)]
    flat = [np.array(posterised(Image.fromarray(frame))) for frame in frames]
    real, drifted = (write_clip(tmp_path / f"{n}.mp4", clip, FPS) for n, clip in enumerate((frames, flat)))
    for source in (None, real):
        scores = [
            check(clip, source, instruction="A live action shot").probability for clip in (real, drifted)
        ]
        assert scores[0] > 0.95 and scores[1] < 0.5


@pytest.mark.parametrize("size", [(32, 32), (64, 48), (700, 33)])
def test_a_small_picture_matches_itself(size):
    assert check(PHOTO.resize(size), PHOTO.resize(size)).probability > 0.95


def test_cannot_check_a_speck():
    assert check(PHOTO.resize((16, 16))) is None
