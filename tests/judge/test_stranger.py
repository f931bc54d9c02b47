"""A judge folder from a stranger stays inside itself, and cannot exhaust the machine."""

import os

import pytest
from pictures import RED, square
from scripted import ScriptedModel

from sightcheck import Judge
from sightcheck.errors import UsageError
from sightcheck.judge import JudgeFolder
from sightcheck.judge.folder import named_by_folder


@pytest.fixture
def judge(tmp_path):
    (tmp_path / "private.txt").write_text("Private.")
    (tmp_path / "judge/weights").mkdir(parents=True)
    return tmp_path / "judge"


def saying(judge, text):
    (judge / "judge.toml").write_text(f'format = 1\nextends = "default"\n{text}')
    return judge


@pytest.mark.parametrize("key", ["model", "writer"])
@pytest.mark.parametrize(
    ("target", "message"), [("../../private.txt", "leads out"), ("../..", "leads out"), ("..", "neither")]
)
def test_no_link_among_its_weights_is_followed(judge, key, target, message):
    (judge / "weights/notes.txt").symlink_to(target)
    with pytest.raises(UsageError, match=message):
        JudgeFolder.read(saying(judge, f"{key} = 'weights'"))


def test_a_copy_of_its_weights_stands_alone(judge, tmp_path):
    (judge / "shared.json").write_text("{}")
    (judge / "weights/config.json").symlink_to("../shared.json")
    JudgeFolder.read(saying(judge, "model = 'weights'")).write(tmp_path / "copy")
    assert JudgeFolder.read(tmp_path / "copy").own_weights.joinpath("config.json").read_text() == "{}"


def test_a_path_cannot_go_out_and_come_back(judge):
    with pytest.raises(UsageError, match=r"without '\.\.'"):
        JudgeFolder.read(saying(judge, "model = '../judge/weights'"))


def test_it_cannot_name_a_model_in_the_working_folder(judge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    with pytest.raises(UsageError, match="outside it"):
        Judge.load(saying(judge, "model = 'mine'"))
    assert named_by_folder("mine", judge, served=True) == "mine"


def test_writing_over_it_follows_no_link(judge, tmp_path):
    (judge / "routes.toml").symlink_to("../private.txt")
    (judge / "probes.toml").symlink_to("../new.txt")
    JudgeFolder.read("default").write(judge)
    assert (tmp_path / "private.txt").read_text() == "Private." and not (tmp_path / "new.txt").exists()
    assert JudgeFolder.read(judge) == JudgeFolder.read("default")


@pytest.mark.parametrize("name", ["routes.toml", "weights/config.json"])
def test_a_pipe_is_not_waited_on(judge, name):
    os.mkfifo(judge / name)
    with pytest.raises(UsageError, match="regular file"):
        JudgeFolder.read(saying(judge, "model = 'weights'"))


CRITERION = "[[editing.criteria]]\ncategory = 'A'\nname = 'A'\ndescription = ''\n"
HUGE = {
    "1,000,000 bytes": "#" * 1_000_000,
    "32 dotted parts": "a." * 200_000 + "a = 1",
    "not valid TOML": "a = " + "[" * 5000,
    "at most 255": f"model = '{'a' * 5000}'",
    "8 fields": f"[probes.question]\nyes = '{'{instruction}' * 50_000}'",
    "8 times": f"{CRITERION}question = '{'{instruction}' * 50_000}'",
}


@pytest.mark.parametrize("message", HUGE)
def test_a_huge_value_is_refused(judge, message):
    with pytest.raises(UsageError, match=message):
        JudgeFolder.read(saying(judge, HUGE[message]))


def test_a_probe_is_no_format_string_and_nor_is_an_instruction(judge):
    template = "{question} {question.__class__} {0} %s {instruction}"
    model = ScriptedModel()
    loaded = Judge.load(
        saying(judge, f"[probes.question]\nyes = '{template}'"), model=model, setting="single"
    )
    loaded.score(r"{question} \1", candidate=square(RED), rubrics=["Red?"])
    assert [list(ask.questions) for ask in model.asks] == [
        [r"Red? {question.__class__} {0} %s {question} \1"]
    ]
