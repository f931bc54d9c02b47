import itertools
from importlib import metadata

import pytest
from scripted import ScriptedModel
from scripted_server import ScriptedServer, completion
from tiny_models import save_tiny_model
from typer.testing import CliRunner

from sightcheck.cli import app
from sightcheck.examples import Example, examples
from sightcheck.judge import doctor
from sightcheck.models import load_model
from sightcheck.student.design import DESIGN, WEIGHTS, Design
from sightcheck.types import Rubric, Sample


def sighted(call):
    yes = 0.02 if "dog" in call.text or "blue" in call.text else 0.97
    return completion("Yes", {"Yes": yes, "No": 1 - yes}, cached=90)


@pytest.fixture
def cases(monkeypatch):
    """Two known cases that the model alone decides, so that no expert loads weights."""
    picture = examples()[0].sample.candidate
    asked = {"cup": ("Is there a cup?", True), "dog": ("Is there a dog?", False)}
    known = [
        Example(name, Sample("Draw it.", picture, rubrics=[Rubric(question=question)]), usable)
        for name, (question, usable) in asked.items()
    ]
    monkeypatch.setattr(doctor, "examples", lambda: known)


def run(server):
    result = CliRunner().invoke(
        app, ["doctor", "--base-url", server.url, "--setting", "single"], catch_exceptions=False
    )
    return result.exit_code, [" ".join(line.split()) for line in result.stdout.splitlines()]


def failed(lines):
    return [line.split()[1] for line in lines if line.startswith("FAIL")]


def test_a_sound_server_passes(cases):
    with ScriptedServer(sighted) as server:
        status, lines = run(server)
    assert (status, failed(lines), lines[-1]) == (0, [], "All checks passed.")
    assert f"Model scripted at {server.url} (OpenAI-compatible)" in lines
    assert "Logprobs work" in lines
    assert any(line.startswith("ok Prefix cache 90%") for line in lines)


def test_a_model_that_agrees_with_everything_fails_though_good_answers_were_cached(cases):
    with ScriptedServer(sighted) as server:
        run(server)
        server.script = lambda call: 0.97
        status, lines = run(server)
    assert (status, failed(lines)) == (1, ["Easy", "dog"])
    assert any(line.startswith("Prefix cache only 0%") for line in lines)


def test_a_dead_server_fails_after_the_installation_is_shown():
    with ScriptedServer() as server:
        pass
    status, lines = run(server)
    assert (status, failed(lines)) == (1, ["Model"])
    assert lines[0].startswith("Installed Python")
    assert all(
        f"{extra} (" in lines[1] for extra in metadata.metadata("sightcheck").get_all("Provides-Extra")
    )


def test_a_cache_that_moves_answers_is_caught():
    seen = set()

    def leaky(call):
        cached = call.images[0] in seen
        seen.add(call.images[0])
        return 0.1 if "blue" in call.text else 0.7 if cached else 0.9

    with ScriptedServer(leaky) as server:
        checks = {check.name: check.passed for check in doctor.check_answers(load_model(base_url=server.url))}
    assert checks == {"Prefix cache": None, "Shared prefix": False, "Easy questions": True}


def test_a_model_of_any_other_kind_is_checked_too():
    drift = itertools.cycle([0.9, 0.6])
    checks = doctor.check_answers(ScriptedModel(lambda prefix, question: next(drift)))
    assert [check.passed for check in checks] == [False, False]


def test_a_local_model_is_compared_with_plain_passes(tmp_path, monkeypatch):
    model = load_model(save_tiny_model("qwen3-vl", tmp_path), device="cpu", precision="float32")
    assert next(doctor.check_answers(model)).passed
    plainly = model.ask_plainly
    monkeypatch.setattr(model, "ask_plainly", lambda ask: [p + 0.01 for p in plainly(ask)])
    assert next(doctor.check_answers(model)).passed is False


def test_a_student_with_damaged_weights_fails(tmp_path):
    (tmp_path / DESIGN).write_text(Design(side=0, heads=("text-to-image: Quality",)).model_dump_json())
    (tmp_path / WEIGHTS).write_bytes(b"cut short")
    result = CliRunner().invoke(app, ["doctor", "--model", str(tmp_path)], catch_exceptions=False)
    assert result.exit_code == 1 and "is damaged" in result.stdout
