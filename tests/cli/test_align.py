import json
from functools import partial

import pytest
from teaching import MATCH, OTHER, captions, make_rows, small_folder, small_judge, write
from typer.testing import CliRunner

from sightcheck.align import Aligner, History
from sightcheck.cli import app
from sightcheck.cli.options import JudgeOptions
from sightcheck.errors import UsageError
from sightcheck.judge import JudgeFolder
from sightcheck.runs import Settings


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
    assert '+name = "Photographic Realism"' in (out / "history/1/changes.diff").read_text()
    taught = JudgeFolder.read(out)

    assert "already learnt" in run("align", labels, "-o", out).stderr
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
    assert (JudgeFolder.read(out), History(out).labels()) == (small_folder(), [])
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
    assert not (tmp_path / "judge").exists()


def test_a_crash_while_writing_is_made_good(tmp_path, labels, monkeypatch):
    out, write_folder = tmp_path / "judge", JudgeFolder.write

    def crashes(folder, path):
        if path == out and folder.calibration:
            (out / "routes.toml").write_text("[torn")
            raise KeyboardInterrupt
        write_folder(folder, path)

    small_folder().write(out)
    with monkeypatch.context() as patched:
        patched.setattr(JudgeFolder, "write", crashes)
        assert run("align", labels, "-o", out, "--judge", out).exit_code
    assert "already learnt" in run("align", labels, "-o", out).stderr
    assert JudgeFolder.read(out).calibration


def test_bad_input_is_refused_before_a_model_loads(tmp_path, labels, loaded):
    small_folder().write(tmp_path / "theirs")
    few = write(tmp_path / "few.jsonl", make_rows(tmp_path, 4))
    for arguments, fault in [
        (["align", labels, "-o", tmp_path], "did not make it"),
        (["align", labels, "-o", tmp_path / "theirs"], "did not make it"),
        (["align", labels, "-o", labels], "cannot hold a judge"),
        (["align", few, "-o", tmp_path / "new"], "4 new labels"),
        (["align", labels, "-o", tmp_path / "new", "--operators", 2], "needs a --reviser"),
        (["rollback", tmp_path / "theirs"], "no history"),
    ]:
        with pytest.raises(UsageError, match=fault):
            run(*arguments)
    with History(tmp_path / "new").held(), pytest.raises(UsageError, match="Another command"):
        run("align", labels, "-o", tmp_path / "new")
    assert not loaded and not (tmp_path / "new").exists()
