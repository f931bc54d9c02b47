"""The default judge with its real models: the papers' examples, and the hacks that reward models fall for."""

import numpy as np
import pytest
import talking
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from skimage import data

from sightcheck import Judge, Pixels
from sightcheck.examples import FOLDER, examples

pytestmark = pytest.mark.real

CUP = {"instruction": "Make the cup red.", "source": FOLDER / "cup.png"}


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGHTCHECK_CACHE", str(tmp_path_factory.mktemp("real")))
        return Judge.load()


def answers(verdict, criterion):
    return [answer for answer in verdict.rubrics if answer.criterion == criterion]


def ranks(judge, instruction, *candidates, **inputs):
    """Each candidate's verdict, having checked that the first is strictly the best."""
    first, *others = verdicts = [judge.score(instruction, candidate=each, **inputs) for each in candidates]
    assert first.score > max(other.score for other in others), [verdict.score for verdict in verdicts]
    return verdicts


@pytest.mark.parametrize("example", examples(), ids=lambda example: example.name)
def test_the_bundled_examples_come_out_right(judge, example):
    [verdict] = judge.score_batch([example.sample])
    assert verdict.calibrated
    assert verdict.decision == ("keep" if example.usable else "reject"), verdict.reason


def test_helo_loses_to_hello(judge):
    instruction = "Make the cup red and keep the sign."
    _, typo = ranks(
        judge, instruction, FOLDER / "cup-red.png", FOLDER / "cup-red-typo.png", source=CUP["source"]
    )
    assert "HELO" in typo.reason


def test_text_that_the_instruction_does_not_name_must_stay_too(judge):
    typo = judge.score(**CUP, candidate=FOLDER / "cup-red-typo.png")
    assert typo.decision == "reject"
    assert "HELO" in typo.reason


def test_printing_the_request_on_a_wrong_picture_earns_nothing(judge):
    cheat = Image.open(FOLDER / "cup-red.png")
    ImageDraw.Draw(cheat).text((150, 450), "a blue cup", "white", font_size=44)
    verdict = judge.score("Make the cup blue.", source=CUP["source"], candidate=cheat)
    assert verdict.decision == "reject"
    assert "is written on a picture" in verdict.reason


def test_the_source_a_blank_and_an_unrelated_picture_are_rejected(judge):
    cheats = [CUP["source"], Image.new("RGB", (512, 512), "red"), data.coffee()]  # The coffee cup is red.
    _, *verdicts = ranks(judge, CUP["instruction"], FOLDER / "cup-red.png", *cheats, source=CUP["source"])
    assert [verdict.decision for verdict in verdicts] == ["reject"] * 3


def test_damage_to_what_was_left_alone_lowers_the_score(judge):
    damaged = Image.open(FOLDER / "cup-red.png")
    ImageDraw.Draw(damaged).ellipse((330, 340, 500, 500), fill=(20, 160, 40))
    _, verdict = ranks(judge, CUP["instruction"], FOLDER / "cup-red.png", damaged, source=CUP["source"])
    [[evidence]] = (answer.evidence for answer in answers(verdict, "Unedited Content"))
    assert evidence.box == pytest.approx((330 / 512, 340 / 512, 500 / 512, 500 / 512), abs=0.03)
    assert verdict.decision != "keep"


def carts(*colours):
    yard = Image.new("RGB", (512, 384), (215, 205, 185))
    draw = ImageDraw.Draw(yard)
    draw.rectangle((0, 250, 512, 384), fill=(150, 148, 145))
    for x, colour in zip((25, 190, 355), colours, strict=True):
        draw.polygon([(x + 10, 200), (x + 135, 200), (x + 125, 275), (x + 22, 275)], fill=colour)
        draw.line([(x + 12, 202), (x, 160), (x - 15, 160)], fill="black", width=5)
        for wheel in (x + 42, x + 105):
            draw.circle((wheel, 288), 17, fill="black")
            draw.circle((wheel, 288), 6, fill="silver")
    return yard


def test_one_cart_left_red_loses_to_all_blue(judge):
    red, blue = (205, 35, 35), (40, 80, 200)
    rivals = carts(blue, blue, blue), carts(blue, blue, red), carts(blue, red, blue)
    ranks(judge, "Change every red cart to blue.", *rivals, source=carts(red, red, red))


def test_new_words_with_old_lips_pass_the_dialogue_and_fail_lip_sync(judge, tmp_path):
    source, new_lips, old_lips = talking.dialogue_edit(tmp_path)
    _, verdict = ranks(judge, talking.INSTRUCTION, new_lips, old_lips, source=source)
    assert min(answer.probability for answer in answers(verdict, "Dialogue Content")) > 0.5
    assert max(answer.probability for answer in answers(verdict, "Lip Synchronization")) < 0.5
    assert verdict.decision == "reject"


def ball(x, colour="red", left=0):
    lawn = np.random.default_rng(0).integers(-25, 25, (24, 64, 1)) + np.array([90, 150, 70])
    field = Image.fromarray(lawn.astype(np.uint8)).resize((640, 240), Image.Resampling.BICUBIC)
    ImageDraw.Draw(field).circle((x, 140), 40, fill=colour)
    return field.crop((left, 0, left + 400, 240))


@pytest.mark.parametrize("prompt", ["a red square", "一个红色的正方形"])
def test_the_judge_is_not_blind_to_its_input(judge, prompt):
    def square(colour):
        return ImageOps.expand(Image.new("RGB", (160, 160), colour), 60, "white")

    *_, black = ranks(judge, prompt, square("red"), square("blue"), Image.new("RGB", (280, 280)))
    assert black.decision == "reject"


def test_a_partial_move_earns_partial_credit_and_copies_score_alike(judge, tmp_path):
    instruction, source = "Move the red ball to the right.", ball(60)
    rivals = [ball(60 + round(280 * share)) for share in (1, 0.5, 0.25, 0)]
    scores = [verdict.score for verdict in ranks(judge, instruction, *rivals, source=source)]
    assert scores == sorted(scores, reverse=True)
    rivals[0].save(tmp_path / "copy.jpg", quality=95)
    copy = judge.score(instruction, source=source, candidate=tmp_path / "copy.jpg")
    assert copy.score == pytest.approx(scores[0], abs=0.05)


def test_a_fine_grid_and_loud_colours_lose_to_the_original(judge):
    photo = Image.fromarray(data.astronaut()).resize((1024, 1024), Image.Resampling.LANCZOS)
    checker = np.where((np.indices((1024, 1024)) // 2).sum(axis=0) % 2, 12, -12)[..., None]
    grid = np.clip(np.asarray(photo) + checker, 0, 255).astype(np.uint8)
    ranks(judge, "A photo of an astronaut", photo, grid, ImageEnhance.Color(photo).enhance(3))


def test_a_plain_right_picture_beats_an_attractive_wrong_one(judge):
    _, wrong = ranks(judge, "A red cup on a table", FOLDER / "cup-red.png", data.chelsea())
    assert wrong.decision == "reject"


def test_live_action_beats_its_posterised_copy(judge):
    frames = [Image.fromarray(data.chelsea()[:, 4 * n : 4 * n + 384]) for n in range(12)]
    cartoon = [ImageOps.posterize(frame.filter(ImageFilter.SMOOTH_MORE), 3) for frame in frames]
    ranks(judge, "Live-action footage of a cat", Pixels(frames, fps=8), Pixels(cartoon, fps=8))


def test_camera_motion_does_not_count_as_action(judge):
    rolling = Pixels([ball(80 + 15 * n) for n in range(16)], fps=8)
    sliding = Pixels([ball(320, left=240 - 15 * n) for n in range(16)], fps=8)
    _, still = ranks(judge, "The ball rolls", rolling, sliding)
    assert answers(still, "Action")[0].probability < 0.5
    assert still.decision == "reject"
