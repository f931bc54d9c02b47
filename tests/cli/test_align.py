import json
import shutil
from functools import partial

import pytest
from scripted import ScriptedModel
from teaching import MATCH, OTHER, captions, make_rows, sees, small_folder, small_judge, write
from typer.testing import CliRunner

from sightcheck import Judge
from sightcheck.align import Aligner, History
from sightcheck.cli import app
from sightcheck.cli.options import JudgeOptions
from sightcheck.errors import UsageError
from sightcheck.judge import JudgeFolder
from sightcheck.runs import Settings

START = small_folder().changed(model="small")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def loaded(monkeypatch):
    """The judges that were loaded."""
    names = []

    def load(options):
        names.append(options.judge)
        return small_judge(folder=None if options.judge == "default" else JudgeFolder.read(options.judge))

    monkeypatch.setattr(JudgeOptions, "load", load)
    monkeypatch.setattr("sightcheck.judge.reading.match", captions)
    monkeypatch.setattr("sightcheck.align.Aligner", partial(Aligner, settings=Settings(workers=0)))
    return names


@pytest.fixture
def labels(tmp_path):
    return write(tmp_path / "labels.jsonl", make_rows(tmp_path, 40))


def test_teach_go_on_and_roll_back(tmp_path, labels, loaded):
    out = tmp_path / "judge"
    result = run("align", labels, "-o", out)
    assert result.exit_code == 0
    assert "cross-validation" in result.stdout and "version 1" in result.stdout
    assert '+name = "Photographic Realism"' in (tmp_path / "judge-history/1/changes.diff").read_text()
    taught = JudgeFolder.read(out)

    assert "already learnt" in json.loads(run("align", labels, "-o", out, "--json").stdout)["refusal"]
    assert loaded == ["default"]

    # A batch with another standard could be met only at the first one's cost.
    other = write(tmp_path / "other.jsonl", make_rows(tmp_path, 40, MATCH, seed=1))
    result = run("align", other, "-o", out)
    assert "No gain" in result.stdout and "earlier batch 'version 1'" in result.stderr
    assert JudgeFolder.read(out) == taught

    taught.changed(key_frames=5).write(out)
    run("rollback", out, "--to", 1)
    assert JudgeFolder.read(out) == taught
    run("rollback", out)
    assert (JudgeFolder.read(out), History(out).labels()) == (START, [])
    with pytest.raises(UsageError, match="Nothing came before"):
        run("rollback", out)
    run("rollback", out, "--to", 2)
    assert JudgeFolder.read(out).key_frames == 5  # an edit by hand is never lost
    assert len(History(out).labels()) == 40


def test_no_gain_writes_nothing_and_a_failed_row_is_reported(tmp_path):
    rows = make_rows(tmp_path, 30, OTHER)
    path = write(tmp_path / "labels.jsonl", [*rows, rows[0] | {"candidate": "gone.png"}])
    result = run("align", path, "-o", tmp_path / "judge", "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["version"], found["gain"]["labels"]) == (1, None, 30)
    assert found["refusal"] and "gone.png" in found["failures"][0]
    assert not list(tmp_path.glob("judge*"))


def test_the_judge_holds_nothing_private(tmp_path):
    path = write(tmp_path / "labels.jsonl", make_rows(tmp_path, 40, note="A secret."))
    assert "only by a --reviser" in run("align", path, "-o", tmp_path / "judge").stderr
    shared = "".join(each.read_text() for each in (tmp_path / "judge").rglob("*") if each.is_file())
    assert "Photographic Realism" in shared
    assert not any(private in shared for private in ("secret", "kitchen", str(tmp_path)))


@pytest.mark.parametrize("torn", ["routes.toml", "judge.toml"])
def test_a_judge_cut_short_cannot_be_loaded_and_is_made_good(tmp_path, labels, monkeypatch, torn):
    out, copy, cuts = tmp_path / "judge", shutil.copyfile, []

    def cut_short(source, target, **more):
        if target == out / torn and cuts:
            target.write_text("")
            raise cuts.pop()
        return copy(source, target, **more)

    run("align", labels, "-o", out)
    taught = JudgeFolder.read(out)
    monkeypatch.setattr(shutil, "copyfile", cut_short)
    cuts.append(KeyboardInterrupt)
    assert run("rollback", out).exit_code
    assert JudgeFolder.read(out) == START

    cuts += [SystemExit] * 2  # as when it is killed: nothing can tidy up
    run("rollback", out, "--to", 1)
    with pytest.raises(UsageError):
        JudgeFolder.read(out)
    assert "already learnt" in run("align", labels, "-o", out).stdout
    assert JudgeFolder.read(out) == taught


def test_rollback_mends_a_broken_or_deleted_judge_and_keeps_what_was_typed(tmp_path, labels):
    out = tmp_path / "judge"
    small_folder().write(out)
    (out / "routes.toml").write_text(typed := "# Ours.\n" + (out / "routes.toml").read_text())
    (out / "README.md").write_text("Hello.")
    run("align", labels, "-o", out, "--judge", out)
    taught = JudgeFolder.read(out)

    (out / "routes.toml").write_text("[torn")
    run("rollback", out)
    assert JudgeFolder.read(out) == taught and (out / "README.md").exists()
    assert (History(out).path(2) / "judge/routes.toml").read_text() == "[torn"
    with pytest.raises(UsageError, match="not valid TOML"):
        run("rollback", out, "--to", 2)

    shutil.rmtree(out)
    with pytest.raises(UsageError, match="is gone"):
        run("align", labels, "-o", out)
    run("rollback", out, "--to", 0)
    assert (out / "routes.toml").read_text() == typed


def test_weights_inside_a_judge_keep_their_calibration(tmp_path, labels, monkeypatch):
    def load(name, **more):
        return ScriptedModel(sees, name=name)

    monkeypatch.setattr("sightcheck.judge.judge.load_model", load)
    monkeypatch.setattr(JudgeOptions, "load", lambda options: Judge.load(options.judge))
    small_folder().changed(model="weights").write(start := tmp_path / "start")
    (start / "weights").mkdir()
    (start / "weights/config.json").write_text("{}")
    run("align", labels, "-o", tmp_path / "judge", "--judge", start)
    assert (tmp_path / "judge/weights/config.json").exists()
    moved = (tmp_path / "judge").rename(tmp_path / "moved")
    assert Judge.load(moved).calibration("text-to-image")

    by_path = JudgeFolder.read(moved).changed(calibration={"model": str(moved / "weights")})
    by_path.write(moved)
    JudgeFolder.read(moved).write(tmp_path / "copy")
    assert Judge.load(tmp_path / "copy").calibration("text-to-image")


def test_a_judge_taught_on_a_server_is_not_refitted_to_another_model(tmp_path, labels, monkeypatch):
    monkeypatch.setattr(ScriptedModel, "is_remote", True)
    run("align", labels, "-o", tmp_path / "judge")
    more = write(tmp_path / "more.jsonl", make_rows(tmp_path, 12, seed=1))
    with pytest.raises(UsageError, match="--base-url again"):
        run("align", more, "-o", tmp_path / "judge")


def test_bad_input_is_refused_before_a_model_loads(tmp_path, labels, loaded):
    small_folder().write(tmp_path / "theirs")
    (tmp_path / "order-history").mkdir()
    (tmp_path / "order-history/may.csv").touch()
    few = write(tmp_path / "few.jsonl", make_rows(tmp_path, 4))
    for arguments, fault in [
        (["align", labels, "-o", tmp_path], "no history"),
        (["align", labels, "-o", tmp_path / "theirs"], "no history"),
        (["align", labels, "-o", labels], "cannot hold a judge"),
        (["align", labels, "-o", tmp_path / "order"], "in the way"),
        (["align", few, "-o", tmp_path / "new"], "4 new labels"),
        (["align", labels, "-o", tmp_path / "new", "--operators", 2], "needs a --reviser"),
        (["rollback", tmp_path / "theirs"], "no history"),
    ]:
        with pytest.raises(UsageError, match=fault):
            run(*arguments)
    with History(tmp_path / "new").held(), pytest.raises(UsageError, match="Another command"):
        run("align", labels, "-o", tmp_path / "new")
    assert not loaded and not (tmp_path / "new").exists()
