"""Drawn scenes of two shapes, with rubrics whose labels follow from the drawing."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw

SIDE = 512
COLOURS = {
    "red": (220, 40, 40),
    "green": (40, 170, 70),
    "blue": (40, 90, 230),
    "yellow": (240, 210, 30),
    "purple": (150, 60, 200),
}
KINDS = ("circle", "square", "triangle")


@dataclass
class Shape:
    kind: str
    colour: str
    x: int
    y: int
    radius: int


def draw(chance: random.Random, path: Path) -> tuple[list[Shape], bool]:
    """Two shapes of different kinds, colours and sizes, in opposite corners of a dark or light ground."""
    kinds, colours = chance.sample(KINDS, 2), chance.sample(list(COLOURS), 2)
    xs, ys = ([at + chance.randint(-20, 20) for at in chance.sample([140, 372], 2)] for _ in "xy")
    radii = chance.sample([chance.randint(40, 55), chance.randint(90, 110)], 2)
    shapes = [Shape(*each) for each in zip(kinds, colours, xs, ys, radii, strict=True)]
    dark = chance.random() < 0.5
    picture = Image.new("RGB", (SIDE, SIDE), (chance.randint(10, 50) + 195 * (not dark),) * 3)
    pen = ImageDraw.Draw(picture)
    for shape in shapes:
        x, y, r, fill = shape.x, shape.y, shape.radius, COLOURS[shape.colour]
        if shape.kind == "triangle":
            pen.polygon([(x, y - r), (x - r, y + r), (x + r, y + r)], fill)
        else:
            (pen.ellipse if shape.kind == "circle" else pen.rectangle)((x - r, y - r, x + r, y + r), fill)
    picture.save(path)
    return shapes, dark


def questions(chance: random.Random, shapes: list[Shape], dark: bool) -> dict[str, tuple[str, str]]:
    """For each skill, a question whose answer is yes and one whose answer is no.

    Any wording is as often the one as the other, so that nothing can be learnt without the picture.
    """
    a, b = chance.sample(shapes, 2)
    [absent] = set(KINDS) - {a.kind, b.kind}
    unused = chance.choice([colour for colour in COLOURS if colour not in (a.colour, b.colour)])

    def either(template: str, first: str, second: str, is_first: bool = True) -> tuple[str, str]:
        yes, no = template.format(first), template.format(second)
        return (yes, no) if is_first else (no, yes)

    compared = f"Is the {a.kind} {{}} the {b.kind}?"
    return {
        "presence": either(f"Is there a {a.colour} {{}}?", a.kind, absent),
        "colour": either(f"Is the {a.kind} {{}}?", a.colour, b.colour),
        "no such shape": either("Is the picture free of {}s?", absent, a.kind),
        "no such colour": either("Is the picture free of {}?", unused, a.colour),
        "across": either(compared, "left of", "right of", a.x < b.x),
        "height": either(compared, "above", "below", a.y < b.y),
        "size": either(compared, "larger than", "smaller than", a.radius > b.radius),
        "background": either("Is the background {}?", "dark", "light", dark),
    }


def write_set(folder: Path, seed: int, pictures: int, rows_each: int) -> Path:
    """Rows of 2 to 5 rubrics, each met on the toss of a coin. A picture is a group."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for n in range(pictures):
        chance = random.Random(f"{seed} {n}")
        scene = draw(chance, folder / f"{n}.png")
        for _ in range(rows_each):
            chosen = chance.sample(list(questions(chance, *scene).items()), chance.randint(2, 5))
            rubrics = [
                {"question": yes if met else no, "label": met, "category": skill}
                for skill, (yes, no) in chosen
                for met in [chance.random() < 0.5]
            ]
            rows.append(
                {"instruction": "Two shapes", "candidate": f"{n}.png", "group": n, "rubrics": rubrics}
            )
    path = folder / "data.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
