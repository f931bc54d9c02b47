"""Draw the bundled examples: `python recipes/draw_examples.py`."""

import json
import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from sightcheck.media import SAMPLE_RATE, Frame, save_clip

FOLDER = Path(__file__).parent.parent / "src" / "sightcheck" / "examples"
BLUE, RED = (40, 90, 200), (205, 35, 35)
FPS, SECONDS = 12, 3

Colour = tuple[int, int, int]


def gradient(size: tuple[int, int], top: Colour, bottom: Colour) -> Image.Image:
    rows = np.linspace(top, bottom, size[1]).astype(np.uint8)
    return Image.fromarray(np.repeat(rows[:, None], size[0], axis=1))


def shade(colour: Colour, light: float) -> Colour:
    red, green, blue = (min(round(level * light), 255) for level in colour)
    return red, green, blue


def cup_and_sign(colour: Colour, text: str) -> Image.Image:
    picture = gradient((1024, 1024), (238, 232, 220), (205, 198, 184))
    picture.paste(gradient((1024, 400), (176, 128, 84), (130, 88, 52)), (0, 624))
    draw = ImageDraw.Draw(picture)
    for y in range(660, 1024, 70):
        draw.line([(0, y), (1024, y + 8)], fill=(120, 82, 48), width=3)
    shadow = Image.new("L", picture.size)
    ImageDraw.Draw(shadow).ellipse((130, 790, 520, 900), fill=130)
    picture.paste((50, 30, 15), mask=shadow.filter(ImageFilter.GaussianBlur(18)))

    draw.line([(600, 200), (740, 100), (880, 200)], fill=(90, 70, 50), width=6)
    draw.rounded_rectangle((530, 200, 950, 400), 14, fill="white", outline=(90, 60, 35), width=14)
    draw.text((740, 300), text, fill=(25, 25, 25), font=ImageFont.load_default(104), anchor="mm")

    draw.ellipse((380, 570, 570, 780), outline=shade(colour, 0.8), width=36)
    for x in range(150, 451):
        across = (x - 300) / 150
        bulge = 42 * math.sqrt(1 - across**2)
        draw.line([(x, 520), (x, 820 + bulge)], fill=shade(colour, 1.1 - 0.3 * (across + 0.35) ** 2))
    draw.ellipse((150, 478, 450, 562), fill=(245, 242, 235), outline=shade(colour, 1.1), width=8)
    draw.ellipse((178, 503, 422, 553), fill=(85, 50, 25))
    return picture.resize((512, 512), Image.Resampling.LANCZOS)


def rolling_ball(colour: Colour) -> list[Frame]:
    park = gradient((896, 512), (150, 200, 240), (225, 238, 245))
    park.paste(gradient((896, 212), (125, 175, 90), (75, 135, 60)), (0, 300))
    draw = ImageDraw.Draw(park)
    for x, y in np.random.default_rng(0).integers((0, 310), (896, 512), (300, 2)).tolist():
        draw.line([(x, y), (x + 3, y - 10)], fill=(60, 115, 50), width=2)
    for x in (130, 760):
        draw.rectangle((x - 14, 190, x + 14, 320), fill=(105, 72, 42))
        draw.ellipse((x - 80, 60, x + 80, 220), fill=(55, 120, 60))
    for x in (330, 380, 430):
        draw.ellipse((x, 60 + x % 20, x + 100, 125), fill="white")

    frames = []
    for n in range(FPS * SECONDS):
        frame, x = park.copy(), 200 + 13 * n
        draw = ImageDraw.Draw(frame)
        draw.ellipse((x - 70, 440, x + 80, 472), fill=(55, 105, 48))
        for radius in range(80, 0, -2):
            at, light = (80 - radius) * 0.35, 0.7 + 0.6 * (1 - radius / 80)
            draw.circle((x - at, 380 - at), radius, fill=shade(colour, light))
        frames.append(np.asarray(frame.resize((448, 256), Image.Resampling.LANCZOS)))
    return frames


def tune(notes: list[int]) -> np.ndarray:
    time = np.arange(SAMPLE_RATE * SECONDS // len(notes)) / SAMPLE_RATE
    return np.concatenate([0.3 * np.sin(2 * np.pi * hertz * time) * np.exp(-4 * time) for hertz in notes])


def main() -> None:
    cups = {"cup": (BLUE, "HELLO"), "cup-red": (RED, "HELLO"), "cup-red-typo": (RED, "HELO")}
    for name, (colour, text) in cups.items():
        cup_and_sign(colour, text).save(FOLDER / f"{name}.png", optimize=True)

    melody, red = tune([392, 440, 494, 587, 494, 392]), rolling_ball(RED)
    glitched = [frame.copy() for frame in red]
    glitched[20][30:100, 250:320] = red[20][150:220, 20:90, ::-1]
    for name, frames in {"ball": rolling_ball(BLUE), "ball-red": red, "ball-red-glitch": glitched}.items():
        save_clip(FOLDER / f"{name}.mp4", frames, FPS, melody)

    cup = {"instruction": "Make the cup red and keep the sign.", "source": "cup.png"}
    ball = {"instruction": "Make the ball red.", "source": "ball.mp4"}
    rows = [
        {"id": "red-cup", **cup, "candidate": "cup-red.png", "usable": True},
        {"id": "sign-misspelt", **cup, "candidate": "cup-red-typo.png", "usable": False},
        {"id": "source-handed-back", **cup, "candidate": "cup.png", "usable": False},
        {"id": "red-ball", **ball, "candidate": "ball-red.mp4", "usable": True},
        {"id": "one-bad-frame", **ball, "candidate": "ball-red-glitch.mp4", "usable": False},
    ]
    (FOLDER / "data.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


if __name__ == "__main__":
    main()
