import re
from pathlib import Path

import pytest
from pictures import square
from PIL import Image
from scripted import ScriptedModel

from sightcheck import Judge, experts
from sightcheck.errors import UsageError

GUIDE = (Path(__file__).parents[2] / "docs/experts.md").read_text().partition("## Adding an expert")[2]
CODE, FOLDER = (re.search(rf"```{kind}\n(.*?)```", GUIDE, re.DOTALL)[1] for kind in ("python", "toml"))


@pytest.fixture
def judge_with(tmp_path, monkeypatch):
    """The guide's judge, with one more file among the experts."""
    monkeypatch.setattr(experts, "__path__", [*experts.__path__, str(tmp_path)])

    def load(name, code):
        (tmp_path / f"{name}.py").write_text(code)
        (tmp_path / "judge").mkdir()
        (tmp_path / "judge/judge.toml").write_text(FOLDER.replace("exposure", name))
        return Judge.load(tmp_path / "judge", model=ScriptedModel())

    return load


def test_the_guides_expert_works(judge_with):
    judge = judge_with("exposure", CODE)
    (burnt := Image.new("RGB", (256, 256), "white")).paste(square(size=96))
    assert judge.score("A red square.", candidate=square()).decision == "keep"
    assert "burnt out" in judge.score("A red square.", candidate=burnt).reason


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [("lacking", "import no_such_thing", "no_such_thing"), ("bare", "check = print", "needs a VERSION")],
)
def test_an_expert_that_cannot_be_loaded_is_named(judge_with, name, code, cause):
    with pytest.raises(UsageError, match=f"{name} expert.*{cause}"):
        judge_with(name, code)


def test_an_expert_that_gives_a_number_costs_one_sample(judge_with):
    judge = judge_with("numeric", "VERSION = 1\ncheck = lambda scene, rubric: 0.0")
    assert "gave a float" in judge.score("A red square.", candidate=square()).error
