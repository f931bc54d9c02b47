"""Batching, pushing back, draining, and several judges. The model is held, so nothing here is timed."""

import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3
from scripted import ScriptedModel
from scripted_server import ScriptedServer
from serving import SOURCE, HeldModel, by_content, cheap_judge, edit, edits, serving, until

from sightcheck import Sample
from sightcheck.errors import ModelUnavailableError, UsageError
from sightcheck.rewards import Reward
from sightcheck.rollouts import wire
from sightcheck.rollouts.portable import make_portable
from sightcheck.runs import Settings
from sightcheck.serve import batcher, devices
from sightcheck.serve.batcher import Batcher


def portable(samples):
    return [rollout.sample for rollout in make_portable(samples)]


def post(live, samples, **options):
    body = wire.pack(portable(samples), {})
    return live.post("/v1/rewards", body=body, headers={"Content-Type": wire.CONTENT_TYPE}, **options)


def direct(samples):
    return [verdict.score for verdict in cheap_judge().score_batch(samples)]


@pytest.fixture
def pool():
    with ThreadPoolExecutor(33) as pool:
        yield pool


def test_requests_of_one_sample_share_batches_and_each_gets_its_own_reply(pool, monkeypatch):
    monkeypatch.setattr(batcher, "LINGER", 30)
    model, samples = HeldModel(), edits(33)
    with serving(cheap_judge(model)) as live:
        reward = Reward(live.url)
        calls = [pool.submit(reward, samples[:1])]
        model.busy.wait()
        calls += [pool.submit(reward, [sample]) for sample in samples[1:]]
        until(lambda: live.waiting() == 33)
        model.free.set()
        rewards = [call.result().rewards[0] for call in calls]
    assert rewards == direct(samples) and len(set(rewards)) == 33
    assert len(model.batches) <= 7  # five when no batch leaves a moment early


def test_a_full_queue_says_429_and_the_client_waits_it_out(pool):
    model = HeldModel()
    with serving(cheap_judge(model), queue=4) as live:
        first = pool.submit(post, live, edits(3))
        until(lambda: live.waiting() == 3)
        refused = post(live, edits(2, start=3))
        assert (refused.status, refused.headers["Retry-After"], live.waiting()) == (429, "1", 3)
        patient = pool.submit(Reward(live.url, retries=0), edits(2, start=3))
        until(lambda: b'status="429"} 1.0' not in live.get("/metrics").data)
        model.free.set()
        assert first.result().status == 200 and patient.result().rewards == direct(edits(2, start=3))


def test_bodies_in_memory_are_bounded_too(pool):
    model, size = HeldModel(), len(wire.pack(portable(edits(1)), {}))
    with serving(cheap_judge(model), max_request_bytes=size) as live:
        taken = [pool.submit(post, live, edits(1, start=n)) for n in range(4)]
        until(lambda: live.waiting() == 4)
        assert post(live, edits(1)).status == 429
        model.free.set()
        assert [reply.result().status for reply in taken] == [200] * 4


def test_a_request_whose_client_left_is_not_scored(pool):
    model = HeldModel()
    with serving(cheap_judge(model)) as live:
        first = pool.submit(post, live, edits(1))
        model.busy.wait()
        with pytest.raises(urllib3.exceptions.TimeoutError):
            post(live, edits(20, start=1), timeout=0.5)
        until(lambda: b'status="499"' in live.get("/metrics").data)
        model.free.set()
        until(lambda: live.waiting() == 0)
    assert first.result().status == 200 and len(model.batches) == 1


def test_shutdown_answers_all_that_was_taken(pool):
    model = HeldModel()
    with serving(cheap_judge(model)) as live:
        call = pool.submit(Reward(live.url, retries=0), edits(20))
        until(lambda: live.waiting() == 20)
        live.server.should_exit = True
        until(lambda: not live.server.servers[0].is_serving())
        model.free.set()
    assert call.result().rewards == direct(edits(20))


def test_several_judges_work_at_once_from_one_queue(pool):
    models = [HeldModel(), HeldModel()]
    with serving(*map(cheap_judge, models)) as live:
        call = pool.submit(Reward(live.url), edits(24))
        assert all(model.busy.wait(60) for model in models)
        for model in models:
            model.free.set()
        assert call.result().rewards == direct(edits(24))


def test_judges_that_differ_cannot_share_a_queue():
    with pytest.raises(UsageError, match="different scores"):
        Batcher([cheap_judge(), cheap_judge(ScriptedModel(name="other"))], 8, Settings())


def test_a_sample_that_breaks_the_model_does_not_fail_its_batch(monkeypatch):
    monkeypatch.setattr(batcher, "LINGER", 30)

    def answer(prefix, question):
        return 1 / 0 if "green" in question else by_content(prefix, question)

    samples = [*edits(2), Sample("Make the square green.", edit(0), [SOURCE])]
    with serving(cheap_judge(ScriptedModel(answer))) as live:
        scores = Reward(live.url)(samples)
    assert scores.rewards == [*direct(edits(2)), None]
    assert "ZeroDivisionError" in scores.outcomes[2].verdict.error


def test_a_model_that_is_away_is_a_503():
    def answer(prefix, question):
        raise ModelUnavailableError("the model's server is down")

    with serving(cheap_judge(ScriptedModel(answer))) as live:
        reply = post(live, edits(10))
        until(lambda: live.waiting() == 0)
    assert (reply.status, reply.json()) == (503, {"error": "the model's server is down"})


def test_the_memory_cap_is_a_share_of_each_gpu_in_use(monkeypatch):
    caps = []
    cuda = type("Cuda", (), {"set_per_process_memory_fraction": lambda *cap: caps.append(cap)})
    monkeypatch.setitem(sys.modules, "torch", type("Torch", (), {"cuda": cuda}))
    monkeypatch.setattr(devices, "gpu_memory", {"cuda:0": 80 << 30, "cuda:2": 40 << 30}.get)
    monkeypatch.setattr(devices, "pick_device", lambda name=None: name or "cuda")
    devices.cap_memory(["cuda:2"], 20)
    assert caps == [(0.5, 2)]
    devices.cap_memory([None], 20)
    assert caps[1:] == [(0.25, 0)]
    monkeypatch.setattr(devices, "pick_device", lambda name=None: "cpu")
    with pytest.raises(UsageError, match="needs a GPU"):
        devices.cap_memory([None], 20)


@pytest.mark.slow
def test_the_command_serves_and_drains_on_sigterm(pool):
    with ScriptedServer(lambda call: 0.9, latency=0.3) as model:
        options = ["--port", "0", "--setting", "single", "--base-url", model.url, "--device", "cpu,cpu"]
        command = [sys.executable, "-c", "from sightcheck.cli import main; main()", "serve", *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                [url] = re.findall(r"http://127\.0\.0\.1:\d+", line := process.stderr.readline())
                reward = Reward(url, retries=0)
                call = pool.submit(reward, edits(4))
                until(lambda: urllib3.request("GET", f"{url}/health", timeout=60).json()["waiting"])
                process.send_signal(signal.SIGTERM)
                assert all(0 < value < 1 for value in call.result().rewards) and reward.fingerprint in line
                assert process.wait(60) in (0, -signal.SIGTERM)
            finally:
                process.kill()
