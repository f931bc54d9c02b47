"""Small drawn pictures, and edits of them."""

import numpy as np
from PIL import Image, ImageDraw

RED, BLUE, GREEN = (210, 30, 30), (30, 60, 210), (30, 170, 60)


def square(colour=RED, x=40, size=256):
    """A square on a striped wall."""
    picture = Image.new("RGB", (256, 256), (225, 220, 205))
    draw = ImageDraw.Draw(picture)
    for y in range(0, 256, 24):
        draw.rectangle((0, y, 256, y + 5), fill=(170, 160, 140))
    draw.rectangle((x, 90, x + 70, 160), fill=colour)
    return picture.resize((size, size))


def redness(prefix):
    """Whether the last picture of a prompt has anything red in it."""
    frame = next(part for part in reversed(prefix) if not isinstance(part, str)).frames[0].astype(int)
    return bool(np.any((frame[..., 0] > 180) & (frame[..., 1] < 70)))


def sees_red(prefix, question):
    """A script: it answers truthfully about red, and yes to all else."""
    return (
        0.95 if "red" not in question.split() and "red?" not in question else 0.9 if redness(prefix) else 0.05
    )
