import pytest
from scripted import ScriptedModel

from sightcheck import Judge
from sightcheck.errors import UsageError
from sightcheck.judge import JudgeFolder
from sightcheck.judge.folder import built_in_names

EXTENDS = 'format = 1\nextends = "default"\n'


def folder_with(tmp_path, text):
    (tmp_path / "judge.toml").write_text(text)
    return tmp_path


@pytest.mark.parametrize("name", built_in_names())
def test_a_written_folder_reads_back_the_same(name, tmp_path):
    JudgeFolder.read(name).write(tmp_path)
    assert JudgeFolder.read(tmp_path) == JudgeFolder.read(name)


def test_every_route_names_criteria_that_exist():
    folder = JudgeFolder.read("default")
    known = {criterion.name for book in folder.handbooks.values() for criterion in book.criteria}
    assert {name for route in folder.routes.values() for name in route.criteria} <= known
    assert {name for formula in folder.formulas.values() for name in formula.gates} <= known


def test_a_folder_can_extend_a_built_in_judge(tmp_path):
    folder = JudgeFolder.read(
        folder_with(tmp_path, EXTENDS + '[formulas.editing.weights]\n"Editing Quality" = 9')
    )
    assert folder.formulas["editing"].weights["Editing Quality"] == 9
    assert folder.formulas["editing"].gates == JudgeFolder.read("default").formulas["editing"].gates


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 99", "format = 99"),
        ("format = ", "not valid TOML"),
        (EXTENDS + "seting = 'v1'", "seting"),
        ('format = 1\nextends = "../x"', "can extend"),
        (EXTENDS + "[routes.new]\nprobes = ['nowhere']", "nowhere"),
        (EXTENDS + "[routes.new]\nexperts = ['os.system']", "no expert named"),
        (EXTENDS + "[thresholds]\nkeep = 0.2\nreject = 0.6", "must not be above"),
        (EXTENDS + "model = 'openai:gpt-5'", "hosted"),
        (EXTENDS + "writer = 'gemini:flash'", "hosted"),
        (EXTENDS + "model = '../elsewhere'", "outside"),
        (EXTENDS + "model = '/etc'", "outside"),
        (EXTENDS + 'model = "a\\u0000"', "model: String should match"),
        (EXTENDS + "calibration = 0", "calibration: Input should be"),
    ],
)
def test_a_bad_folder_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        Judge.load(folder_with(tmp_path, text))


def test_a_link_cannot_lead_out_of_the_folder(tmp_path):
    (tmp_path / "private.toml").write_text("")
    (folder := tmp_path / "judge").mkdir()
    (folder / "routes.toml").symlink_to(tmp_path / "private.toml")
    with pytest.raises(UsageError, match="leads out"):
        JudgeFolder.read(folder_with(folder, EXTENDS))


def test_the_fingerprint_follows_all_that_moves_a_score():
    judge = Judge.load(model=ScriptedModel())
    others = [
        Judge.load(model=ScriptedModel(name="another")),
        Judge.load(model=ScriptedModel(), fps=3),
        Judge.load(model=ScriptedModel(), setting="v4"),
        Judge.load(model=ScriptedModel(), no_sound=True),
        Judge.load(model=ScriptedModel(), writer="model"),
    ]
    reweighted = [judge.with_formula({"Editing Quality": 7}), judge.with_formula(keep=0.9)]
    assert judge.fingerprint == Judge.load(model=ScriptedModel()).fingerprint
    assert len({each.fingerprint for each in (judge, *others, *reweighted)}) == 8
    assert judge.evidence_fingerprint not in {each.evidence_fingerprint for each in others}
    assert {each.evidence_fingerprint for each in reweighted} == {judge.evidence_fingerprint}
