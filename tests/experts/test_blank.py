import numpy as np
import pytest
from PIL import Image
from scripted import ScriptedModel
from staging import FPS, ask, film, levels, photo

from sightcheck import Judge, Pixels, Sample
from sightcheck.experts import content, frozen
from sightcheck.rewards import Reward

NOISE = np.random.default_rng(0).integers(0, 256, (96, 160, 3), np.uint8)


def flat(colour):
    return np.array(Image.new("RGB", (160, 96), colour))


def faded(frames, end):
    """Black from that share of the clip on."""
    return [levels(frame * max(1 - n / (end * len(frames)), 0)) for n, frame in enumerate(frames)]


def is_blank(instruction, candidate, source=None):
    return ask(content, "Visible Content", candidate, source, instruction=instruction).probability < 0.1


@pytest.mark.parametrize(
    ("instruction", "colour", "source"),
    [
        ("A solid red background", (220, 30, 40), None),
        ("a plain, dark green image, nothing else.", (10, 80, 30), None),
        ("Solid #ff8800", (255, 136, 0), None),
        ("Make the whole image white.", (252, 252, 250), photo()),
        ("Please fill the picture with grey", (120, 120, 120), photo()),
        ("Fade to black", (0, 0, 0), photo()),
    ],
)
def test_only_the_flat_colour_that_was_asked_for_is_no_blank(instruction, colour, source):
    assert not is_blank(instruction, flat(colour), source)
    assert is_blank(instruction, flat((30, 60, 210)), source)
    assert is_blank(instruction, NOISE, source)


@pytest.mark.parametrize(
    ("instruction", "colour", "source"),
    [
        ("A cat on a solid red background", "red", None),
        ("Solid red background with a cat", "red", None),
        ("An orange", "orange", None),
        ("A plain orange", "orange", None),
        ("A black and white picture", "black", None),
        ("Give it a solid red background", "red", photo()),
        ("A solid red background", "red", photo()),
        ("Make the image blue", "blue", photo()),
        ("Make the whole image grey", "grey", photo()),
        ("Make the whole cup white", "white", photo()),
        ("Do not make the whole image white", "white", photo()),
    ],
)
def test_a_colour_in_the_instruction_excuses_no_blank(instruction, colour, source):
    assert is_blank(instruction, flat(colour), source)


def test_a_fade_must_fade_from_something():
    soon, black = faded(film(), 0.1), [flat("black")] * 24
    assert is_blank("A lawn.", soon)
    assert not is_blank("A lawn, then fade to black.", soon)
    assert not is_blank("Fade to black.", faded([flat("white")] * 24, 0.5))
    assert is_blank("A lawn, then fade to black.", faded([flat("white")] * 24, 0.5))
    assert is_blank("Fade to black.", black)
    assert is_blank("Fade to black.", black, film())


@pytest.mark.parametrize(
    ("instruction", "candidate", "source"),
    [
        ("A solid red background", flat("red"), None),
        ("A solid red background", [flat("red")] * 8, None),
        ("Make the whole image white.", flat("white"), photo()),
        ("Make the whole video black.", [flat("black")] * 24, film(pan=0.3, ball=0.4)),
        ("Fade to black.", faded(film(pan=0.3, ball=0.4), 0.4), film(pan=0.3, ball=0.4)),
        ("Fade to black.", faded(film(ball=0.4), 0.95), film(ball=0.4)),
    ],
    ids=["image", "video", "image-edit", "video-edit", "quick-fade", "slow-fade"],
)
def test_no_expert_fails_what_was_asked_for(instruction, candidate, source):
    candidate, source = (Pixels(m, fps=FPS) if isinstance(m, list) else m for m in (candidate, source))
    sample = Sample(instruction, candidate, [] if source is None else [source])
    [outcome] = Reward(Judge.load(model=ScriptedModel()))([sample]).outcomes
    assert (outcome.verdict.decision, outcome.forfeit) == ("keep", ""), outcome.verdict.reason


def test_a_still_photo_that_was_to_be_animated_must_move():
    def moves(instruction, source=None):
        return ask(frozen, "Movement", [photo()] * 8, source, instruction=instruction).probability > 0.5

    assert moves("A still image of a lawn.")
    assert not moves("Leaves blow across this still image.", photo())
    assert not moves("A still photo of a lawn comes to life.")
