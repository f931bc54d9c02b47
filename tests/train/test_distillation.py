import json
import shutil

import numpy as np
import pytest
from datasets_for_runs import write_rows
from pictures import BLUE, GREEN, RED, square
from safetensors.numpy import load_file
from scripted import ScriptedModel
from typer.testing import CliRunner

from sightcheck import Judge
from sightcheck.cli import app
from sightcheck.cli.options import JudgeOptions
from sightcheck.errors import ModelUnavailableError, SampleError, UsageError
from sightcheck.judge.doctor import check_judge
from sightcheck.runs import Dataset, Settings
from sightcheck.serve.devices import warm_up
from sightcheck.train import DistillSettings, distill, loop
from sightcheck.train.distillation.folder import student_folder
from sightcheck.train.distillation.pool import read_pool

COLOURS = {"red": RED, "blue": BLUE, "green": GREEN}
QUICK = DistillSettings(side=0, epochs=12, batch_size=16)


def sees_colour(prefix, question):
    pixels = next(part for part in reversed(prefix) if not isinstance(part, str)).frames[0]
    asked = [colour for name, colour in COLOURS.items() if name in question]
    return 0.95 if all((np.abs(pixels - colour).sum(2) < 10).any() for colour in asked) else 0.05


def teacher(answer=sees_colour, name="teacher"):
    return Judge.load(model=ScriptedModel(answer, name=name), setting="single")


def write_pool(folder, places=range(10, 170, 8), **more):
    rows = []
    for x in places:
        for shown, colour in COLOURS.items():
            square(colour, x, 64).save(folder / f"{shown}{x}.png")
            rows += [
                {"instruction": f"A {asked} square.", "candidate": f"{shown}{x}.png", "group": x, **more}
                | {"rating": float(asked == shown)}
                for asked in COLOURS
            ]
    (folder / "pool.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "pool.jsonl"


@pytest.fixture(autouse=True, scope="module")
def in_this_process(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGHTCHECK_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr("sightcheck.runs.scorer.Settings", lambda: Settings(workers=0))
        yield


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    return folder / "judge", distill(teacher(), write_pool(folder), folder / "judge", QUICK).card


def test_a_student_reads_the_question_and_the_picture_together(taught, tmp_path):
    folder, card = taught
    assert card.held_out["Pearson with the teacher"].value > 0.9
    assert card.held_out["Spearman with ratings"].value > 0.7
    assert list(card.labels) == ["model-labelled"]

    student = Judge.load(shutil.copytree(folder, tmp_path / "moved"))
    assert student.fingerprint == Judge.load(folder).fingerprint
    for asked in COLOURS:
        ranked = student.compare(f"A {asked} square.", candidates=[square(c, 77) for c in COLOURS.values()])
        assert list(COLOURS)[ranked[0].index] == asked


def test_what_it_was_not_taught_gets_no_score(taught):
    student = Judge.load(taught[0])
    verdict = student.score("Make it red.", source=square(BLUE), candidate=square())
    assert (verdict.score, verdict.error) == (None, "This student was taught text-to-image, not image-edit.")
    verdict = student.score("A red square.", candidate=square(), rubrics=["Is it pretty?"])
    assert verdict.score is None
    assert "no rubric like 'Is it pretty?'" in verdict.error
    with pytest.raises(UsageError, match="with its teacher"):
        Judge.load(taught[0], writer="model").score("A red square.", candidate=square())


def test_the_server_and_the_doctor_take_a_student(taught):
    warm_up(student := Judge.load(taught[0]))
    assert "a student of text-to-image" in [check.finding for check in check_judge(student)]


def test_damaged_weights_are_named(taught, tmp_path):
    folder = shutil.copytree(taught[0], tmp_path / "judge")
    (folder / "model/model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelUnavailableError, match="damaged"):
        Judge.load(folder).score("A red square.", candidate=square())


def test_a_stopped_run_asks_nothing_twice_and_ends_with_the_same_weights(tmp_path, monkeypatch):
    pool, settings = write_pool(tmp_path, range(11, 111, 10)), DistillSettings(side=0, epochs=2)
    asked = []

    def tires(prefix, question):
        asked.append(question)
        if len(asked) == 200:
            raise KeyboardInterrupt
        return sees_colour(prefix, question)

    with pytest.raises(KeyboardInterrupt):
        distill(teacher(tires, "tires"), pool, tmp_path / "stopped", settings)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    rate = loop._rate
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            loop, "_rate", lambda schedule, step, total: rate(schedule, step, total) + 0 / (step - 3)
        )
        distill(teacher(tires, "tires"), pool, tmp_path / "stopped", settings)
    labelled = len(asked)
    for name in ("stopped", "straight"):
        distill(teacher(tires, "tires"), pool, tmp_path / name, settings)
    assert len(asked) == labelled
    stopped, straight = (load_file(tmp_path / n / "model/model.safetensors") for n in ("stopped", "straight"))
    assert all(np.array_equal(stopped[name], straight[name]) for name in straight)


def test_a_rows_own_label_takes_the_teachers_place(tmp_path):
    rubrics = [{"question": "Is it good?", "label": False}, {"question": "Is it drawn?", "label": True}]
    pool = write_pool(tmp_path, range(12, 112, 10), rubrics=rubrics)
    done = distill(teacher(), pool, tmp_path / "judge", DistillSettings(side=0, epochs=1, held_out=0))
    assert done.card.labels == {"unstated": 180}
    student = Judge.load(tmp_path / "judge")
    good, drawn, new = (
        student.score("A.", candidate=square(), rubrics=[question]).score
        for question in ("Is it good?", "Is it drawn?", "Is it new?")
    )
    assert (good < 0.1, drawn > 0.9, new) == (True, True, None)


def test_an_imitated_expert_is_asked_for_beside_those_that_stay():
    route = student_folder(teacher(), imitate=["glitch"]).routes["steady"]
    assert (route.experts, route.model) == (("flicker",), "also")


def test_copies_of_a_source_stay_in_one_group(tmp_path):
    for name in ("a", "copy"):
        square().save(tmp_path / f"{name}.png")
    rows = [{"instruction": name, "source": f"{name}.png", "candidate": "a.png"} for name in ("a", "copy")]
    assert len({entry.group for entry in read_pool(Dataset(write_rows(tmp_path / "pool.jsonl", rows)))}) == 1


def test_a_student_of_driving_has_a_head_for_each_dimension_and_keeps_the_guards(tmp_path):
    def grounded(prefix, question):
        said = " ".join(part for part in prefix if isinstance(part, str))
        return sees_colour(prefix, said) if "true of the frames" in question else 0.9

    rows = [json.loads(line) for line in write_pool(tmp_path).read_text().splitlines()]
    with (tmp_path / "drive.jsonl").open("w") as file:
        for row in rows:
            said = f"{row['instruction'][:-1]} is ahead, so I slow down."
            row = {
                "instruction": "Drive on.",
                "source": row["candidate"],
                "response": said,
                "group": row["group"],
            }
            print(json.dumps(row), file=file)
    judge = Judge.load("driving", model=ScriptedModel(grounded, name="driver"), setting="single")
    distill(judge, tmp_path / "drive.jsonl", tmp_path / "judge", QUICK)

    student = Judge.load(tmp_path / "judge")
    assert len(student.model.design.heads) == 5
    red, blue = (
        student.score(
            "Drive on.", source=square(RED, 77), response=f"A {name} square is ahead, so I slow down."
        )
        for name in ("red", "blue")
    )
    assert red.categories["ground"] > 0.7 > 0.3 > blue.categories["ground"]
    assert student.score("Drive on.", source=square(), response="Turn left or right or stop.").score < 0.1


def test_bad_input_is_refused_before_the_teacher_is_asked(tmp_path):
    pool, judge = write_pool(tmp_path, range(13, 113, 10)), teacher()
    with pytest.raises(UsageError, match="cannot imitate 'change'"):
        distill(judge, pool, tmp_path / "judge", DistillSettings(imitate=["change"]))
    with pytest.raises(UsageError, match="not empty"):
        distill(judge, pool, tmp_path, QUICK)
    (tmp_path / "red13.png").unlink()
    with pytest.raises(UsageError, match=r"3 rows .* row 1: .*red13\.png"):
        distill(judge, pool, tmp_path / "judge", QUICK)
    with pytest.raises(UsageError, match="2 groups"):
        distill(judge, write_pool(tmp_path, [1, 2]), tmp_path / "judge", QUICK)
    assert not judge.model.asks
    assert not (tmp_path / "judge").exists()


def test_the_command_names_each_sample_that_the_teacher_failed_on(tmp_path, monkeypatch):
    def fails(prefix, question):
        if "green" in question and sees_colour(prefix, "red") > 0.5:
            raise SampleError("no reply")
        return 0.5

    monkeypatch.setattr(JudgeOptions, "load", lambda options: teacher(fails, "fails"))
    pool = write_pool(tmp_path, range(14, 114, 10))
    arguments = [
        "distill",
        str(pool),
        "-o",
        str(tmp_path / "judge"),
        "--side",
        "0",
        "--epochs",
        "1",
        "--json",
    ]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert (result.exit_code, result.stderr.count("no reply")) == (1, 10)
    assert json.loads(result.stdout)["data"]["failed"] == 10
    again = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert (again.exit_code, "could not score 10 samples" in again.stderr) == (1, True)


@pytest.mark.real
def test_experts_and_thresholds_carry_over_to_a_student_with_siglip(tmp_path):
    rows = []
    for x in range(20, 170, 15):
        square(BLUE, x).save(tmp_path / f"{x}.png")
        for name in ("red", "green"):
            square(COLOURS[name], x).save(tmp_path / f"{name}{x}.png")
            rows.append(
                {"instruction": "Make the square red.", "source": f"{x}.png", "candidate": f"{name}{x}.png"}
            )
    (tmp_path / "pool.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    judge = Judge.load(model=ScriptedModel(sees_colour, name="colours")).with_formula(keep=0.75)
    distill(judge, tmp_path / "pool.jsonl", tmp_path / "judge", DistillSettings(side=64, epochs=1))

    student, source = Judge.load(tmp_path / "judge"), square(BLUE, 77)
    right, wrong, same = (
        student.score("Make the square red.", source=source, candidate=square(colour, 77))
        for colour in (RED, GREEN, BLUE)
    )
    assert (right.decision, wrong.decision) == ("keep", "reject")
    assert "the source" in same.reason
