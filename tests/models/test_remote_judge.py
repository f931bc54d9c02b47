"""A whole judge on a scripted server."""

import re
import threading

import pytest
from scripted_server import ScriptedServer
from serving import edits, serving

from sightcheck import Judge
from sightcheck.align.calibrate import with_calibration
from sightcheck.examples import examples
from sightcheck.judge import path
from sightcheck.judge.calibration import Calibration, TaskCalibration
from sightcheck.judge.formula import Thresholds
from sightcheck.rewards import Reward
from sightcheck.runs import Scorer, Settings

LOCAL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
FITTED = TaskCalibration(thresholds=Thresholds(keep=0.5, reject=0.5))


def test_without_logprobs_a_sample_is_one_request_and_its_verdict_says_so():
    def first_fails(call):
        return "0".ljust(int(re.search(r"exactly (\d+) digits", call.text)[1]), "1")

    samples = [example.sample for example in examples()]
    with ScriptedServer(first_fails, logprobs=False) as server:
        verdicts = Judge.load(base_url=server.url, setting="single").score_batch(samples)
    assert len(server.calls) == len(samples)
    for verdict in verdicts:
        assert verdict.hard_answers and verdict.decision == "reject"
        answers = sorted(answer.probability for answer in verdict.rubrics if answer.probability is not None)
        assert answers == pytest.approx([0] + [1] * (len(answers) - 1), abs=1e-4)


def served(judge, samples):
    with serving(judge) as live:
        return Reward(live.url)(samples).rewards


WAYS = {
    "list": lambda judge, samples: [verdict.score for verdict in judge.score_batch(samples)],
    "run": lambda judge, samples: [
        v.score for batch in Scorer(judge, Settings(workers=0)).score(enumerate(samples)) for _, v in batch
    ],
    "reward": lambda judge, samples: Reward(judge)(samples).rewards,
    "server": served,
}


@pytest.mark.parametrize("way", WAYS)
def test_experts_measure_the_next_batch_while_the_server_answers(way, monkeypatch):
    measured, second_batch = [], threading.Event()

    def measure(case, *more):
        measured.append(case)
        if len(measured) > 2:
            second_batch.set()

    monkeypatch.setattr(path, "measure", measure)
    with ScriptedServer(lambda call: 0.99 if second_batch.wait(3) else 0.01) as server:
        scores = WAYS[way](Judge.load(base_url=server.url, concurrency=1), edits(4))
    assert len(scores) == 4 and min(scores) > 0.5


@pytest.mark.parametrize("logprobs", [True, False])
@pytest.mark.parametrize("named", [LOCAL, None])
def test_a_served_model_gets_its_own_calibration_and_never_the_local_ones(named, logprobs):
    local = Calibration(model=LOCAL, bit_strings=not logprobs, tasks={"image-edit": FITTED})
    with ScriptedServer(models=[LOCAL], logprobs=logprobs) as server:
        judge = Judge.load(model=named, base_url=server.url)
        judge = judge.with_folder(judge.folder.model_copy(update={"calibration": local}))
        assert judge.calibration("image-edit") is None
        assert with_calibration(judge, "image-edit", FITTED).calibration("image-edit") == FITTED
