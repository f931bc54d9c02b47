"""Small datasets, and the real judge over a model that reads a candidate's brightness as its answer."""

import ctypes
import json
import os
import signal
import sys
import time

from PIL import Image
from scripted import ScriptedModel

from sightcheck.judge import Judge
from sightcheck.media import Media, decode
from sightcheck.media.video import VideoFile
from sightcheck.runs import OUTCOME_FILES, Dataset, Output, Run, Scorer, Settings


def brightness(prefix, question):
    return float([part for part in prefix if isinstance(part, Media)][-1].frames[0].mean()) / 255


def make_judge(answer=brightness, name="scripted"):
    return Judge.load(model=ScriptedModel(answer, name=name), setting="single")


def grey(path, level):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (32, 32), (level,) * 3).save(path)


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def make_dataset(folder, levels, more=lambda level: {}):
    """One row for each grey level, from 0 to 255, with that level as its id."""
    for level in levels:
        grey(folder / f"media/{level}.png", level)
    rows = [{"id": n, "instruction": "A cup", "candidate": f"media/{n}.png", **more(n)} for n in levels]
    return write_rows(folder / "data.jsonl", rows)


def score(data, path, scorer=None, **settings):
    """A whole run. `scorer` may be a Scorer or a judge."""
    if not isinstance(scorer, Scorer):
        scorer = Scorer(scorer or make_judge(), Settings(**{"workers": 0} | settings))
    dataset = Dataset(data)
    with Output.file(dataset, path) as output:
        run = Run(dataset, scorer, output)
        run.score()
        run.write(dict.fromkeys(OUTCOME_FILES, path.name))
    return run


def troubled_decode(sample, sampling):
    """Misbehaves as the instruction says."""
    if sample.instruction == "hang":
        sample.candidate.with_suffix(".pid").write_text(str(os.getpid()))
        time.sleep(600)
    if sample.instruction == "hang in C":
        ctypes.PyDLL(None).sleep(600)  # PyDLL keeps the interpreter's lock
    if sample.instruction == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if sample.instruction == "raise":
        raise KeyError("codec")
    if sample.instruction == "crash on sound":
        VideoFile.sound = lambda self: os.kill(os.getpid(), signal.SIGKILL)
    print("a library's chatter", flush=True)
    return decode(sample, sampling)


def never(*arguments):
    raise AssertionError("nothing should be decoded or asked")


def child_environment():
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


def dying_judge(folder):
    """The first process to see a bright picture kills itself. Each notes the Ray node it ran on."""
    import ray

    def answer(prefix, question):
        (folder / f"node-{ray.get_runtime_context().get_node_id()}").touch()
        if brightness(prefix, question) > 0.5 and not (folder / "killed").exists():
            (folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.02)
        return brightness(prefix, question)

    return make_judge(answer)
