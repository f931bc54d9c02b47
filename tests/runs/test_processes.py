import os
import random
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from clips import number, numbered, write_clip
from datasets_for_runs import (
    child_environment,
    make_dataset,
    make_judge,
    read_rows,
    score,
    troubled_decode,
)

from sightcheck.errors import MediaError
from sightcheck.media import Sampling
from sightcheck.runs.decoders import Decoders
from sightcheck.runs.scorer import ahead
from sightcheck.types import Sample


def start(script, **options):
    """As a script with no main guard."""
    return subprocess.Popen([sys.executable, "-c", script], env=child_environment(), **options)


def test_a_decoder_that_crashes_costs_one_row(tmp_path):
    instructions = {1: "crash", 2: "A cup", 3: "raise", 4: "A cup"}
    data = make_dataset(tmp_path, instructions, lambda level: {"instruction": instructions[level]})
    score(data, tmp_path / "results.jsonl", workers=2, decode=troubled_decode)
    crashed, second, raised, fourth = (row["verdict"] for row in read_rows(tmp_path / "results.jsonl"))
    assert crashed["error"] == f"Decoding {tmp_path}/media/1.png crashed (killed)"
    assert "KeyError" in raised["error"]
    assert second == make_judge().score("A cup", candidate=tmp_path / "media/2.png").model_dump(mode="json")
    assert fourth["status"] == "ok"


def test_a_decoder_that_hangs_is_replaced(tmp_path):
    write_clip(tmp_path / "clip.mp4", numbered(10))
    decoders = Decoders(troubled_decode, Sampling(), timeout=2)
    hung, next_one = (decoders.decode(Sample(text, tmp_path / "clip.mp4")) for text in ("hang in C", "A cup"))
    decoders.close()
    assert isinstance(hung, MediaError) and str(hung).endswith("clip.mp4 took over 2 s")
    assert [number(frame) for _, frame in next_one.candidate.footage.scan()] == list(range(10))


def test_sound_is_tried_in_the_decoder_before_an_expert_reads_it(tmp_path):
    write_clip(tmp_path / "clip.mp4", numbered(10), sound=np.zeros(16_000, np.float32))
    decoders = Decoders(troubled_decode, Sampling(), timeout=60)
    crashed, fine = (decoders.decode(Sample(t, tmp_path / "clip.mp4")) for t in ("crash on sound", "A cup"))
    decoders.close()
    assert isinstance(crashed, MediaError) and "crashed" in str(crashed)
    assert "_sound" not in vars(fine.candidate.footage) and fine.candidate.footage.sound() is not None


def test_work_goes_on_ahead_of_its_consumer_but_not_far():
    taken, reached = [], threading.Event()
    items = (taken.append(n) or n for n in range(100))
    results = ahead(lambda n: reached.set() if n == 4 else n, items, threads=2, depth=4)
    assert next(results) == 0
    assert reached.wait(30)
    assert taken == [0, 1, 2, 3, 4]


def test_decoders_die_with_their_parent(tmp_path):
    data = make_dataset(tmp_path, [1], lambda level: {"instruction": "hang"})
    parent = start(
        "from pathlib import Path; from datasets_for_runs import score, troubled_decode\n"
        f"score({str(data)!r}, Path({str(tmp_path)!r}) / 'out.jsonl', workers=1, decode=troubled_decode)",
        stderr=subprocess.PIPE,
    )
    while not (tmp_path / "media/1.pid").exists():
        assert parent.poll() is None, parent.stderr.read()
        time.sleep(0.05)
    parent.kill()
    parent.communicate(timeout=60)  # The decoder shares standard error, which ends only when it does.
    assert parent.returncode == -signal.SIGKILL


KILLED_RUN = """
import time
from pathlib import Path
from datasets_for_runs import brightness, make_judge, score
from sightcheck.runs import Row

def ticking(function):
    def tick(*arguments, **options):
        print(flush=True)
        time.sleep(0.005)
        return function(*arguments, **options)
    return tick

def answer(prefix, question):
    return (ticking(brightness) if "cup" in question else brightness)(prefix, question)

Row.result = ticking(Row.result)
score("data.jsonl", Path("results.jsonl"), make_judge(answer), workers=1)
"""


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_killed_runs_add_up_to_an_uninterrupted_one(tmp_path, kills):
    rows = 8 * kills + 16
    data = make_dataset(tmp_path, range(rows))
    (tmp_path / "media/3.png").write_bytes(b"not a picture")
    chance = random.Random(0)
    for _ in range(kills):
        with start(KILLED_RUN, cwd=tmp_path, stdout=subprocess.PIPE) as child:
            # It ticks as it scores and as it writes, so kills land in both.
            assert all(child.stdout.readline() for _ in range(chance.randint(1, min(rows, 48) - 8)))
            time.sleep(chance.uniform(0, 0.01))
            os.kill(child.pid, signal.SIGKILL)

    assert score(data, tmp_path / "results.jsonl").reused > 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGHTCHECK_CACHE", str(tmp_path / "another cache"))
        score(data, tmp_path / "whole.jsonl")
    assert (tmp_path / "results.jsonl").read_bytes() == (tmp_path / "whole.jsonl").read_bytes()
    assert len(read_rows(tmp_path / "results.jsonl")) == rows
