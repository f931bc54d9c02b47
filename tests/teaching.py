"""A small world to teach a judge in. A picture's three channels are its match, its realism and its noise."""

import json
import zlib

import numpy as np
from PIL import Image
from scripted import ScriptedModel

from sightcheck import Judge
from sightcheck.align import Aligner, read_labels
from sightcheck.judge import JudgeFolder
from sightcheck.judge.folder import Route
from sightcheck.judge.probes import Probe
from sightcheck.rubrics import Criterion, Handbook
from sightcheck.runs import Settings

MATCH, REALISM, OTHER = range(3)


def traits(prefix):
    return next(part for part in reversed(prefix) if not isinstance(part, str)).frames[0][0, 0] / 255


def noise(prefix, text):
    return np.random.default_rng(zlib.crc32(traits(prefix).tobytes() + text.encode())).normal()


def sees(prefix, question):
    """It knows the match when asked what is shown, and realism when asked of a photograph. No more."""
    trait = MATCH if "show" in question else REALISM if "photograph" in question else None
    signal = 0 if trait is None else 6 * (traits(prefix)[trait] - 0.5)
    return float(1 / (1 + np.exp(-(1 + signal + 0.7 * noise(prefix, question)))))


def captions(picture, caption):
    """In place of SigLIP: noise."""
    return float(0.3 * noise([picture], caption))


def small_folder():
    handbook = Handbook(
        criteria=[
            Criterion(category="Prompt Alignment", name="Whole Prompt", description="All of it."),
            Criterion(category="Quality", name="Clean", description="No flaw.", question="Is it clean?"),
        ]
    )
    return JudgeFolder(
        format=1,
        one_picture_models=("small",),
        editing=handbook,
        generation=handbook,
        routes={"content": Route(criteria=("Whole Prompt",), probes=("shows", "guess"))},
        probes={
            "question": Probe(yes="{question}", view="rubric"),
            "shows": Probe(yes="Does it show {shows}?"),
            "guess": Probe(yes="Could it be {shows}?"),
        },
    )


def small_judge(answer=sees, folder=None, name="small", replies=()):
    return Judge(folder or small_folder(), ScriptedModel(answer, replies, name))


def aligner(judge=None, reviser=None):
    return Aligner(judge or small_judge(), reviser, settings=Settings(workers=0))


def make_rows(folder, count=60, trait=REALISM, seed=0, **more):
    """Rated by one trait, two to a group."""
    random, rows = np.random.default_rng(seed), []
    for n in range(count):
        values, name = random.random(3), f"{seed}-{n}.png"
        Image.new("RGB", (32, 32), tuple((values * 255).astype(int))).save(folder / name)
        rating = round(float(np.clip(values[trait] + random.normal(0, 0.08), 0, 1)), 3)
        row = {"instruction": "A cup.", "candidate": name, "rating": rating, **more}
        rows.append(row | {"instruction": f"A cup from kitchen number {seed}{n // 2}."})
    return rows


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def labels_of(folder, rows):
    found = read_labels([write(folder / "labels.jsonl", rows)])
    assert not found.failures
    return found.labels
