import json
import socket

import pytest
from scripted import ScriptedModel
from teaching import OTHER, labels_of, make_rows

from sightcheck.align.operators import write_operators
from sightcheck.align.sandbox import Sandbox, SandboxError
from sightcheck.errors import UsageError
from sightcheck.media import Sampling, decode


@pytest.fixture
def sandbox():
    try:
        Sandbox().check()
    except UsageError as error:
        pytest.skip(str(error))
    return Sandbox(seconds=30)


def test_without_bubblewrap_nothing_runs(monkeypatch):
    monkeypatch.setenv("PATH", "")
    model = ScriptedModel()
    with pytest.raises(UsageError, match="apt-get install bubblewrap"):
        next(write_operators(model, [], Sampling(), 1, Sandbox()))
    assert not model.prompts


def test_it_reads_its_media_and_nothing_else(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("A_KEY", "secret")
    (media := tmp_path / "media").mkdir()
    (media / "case").write_text("pixels")
    (tmp_path / "private").write_text("secret")
    assert sandbox.run("import os; print(open('case').read(), os.getenv('A_KEY'))", media) == "pixels None\n"
    for code, fault in {
        "open('case', 'w')": "Read-only",
        "open('/new', 'w')": "Read-only",
        f"open({str(tmp_path / 'private')!r})": "No such file",
        "import os; os.fork()": "not permitted",
        "bytearray(4 * 1024**3)": "MemoryError",
        "print('x' * 10**7)": "too large",
    }.items():
        with pytest.raises(SandboxError, match=fault):
            sandbox.run(code, media)
    assert (media / "case").read_text() == "pixels"


def test_it_has_no_network_and_little_time(sandbox, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(SandboxError, match=r"refused|unreachable"):
            sandbox.run(f"import socket; socket.create_connection({server.getsockname()!r})", tmp_path)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    with pytest.raises(SandboxError, match="took over 1 s"):
        Sandbox(seconds=1).run("import time; time.sleep(60)", tmp_path)


def test_only_an_operator_that_passes_becomes_an_expert(sandbox, tmp_path):
    rows = [row for row in make_rows(tmp_path, 40, trait=OTHER) if not 0.35 < row["rating"] < 0.7]
    labels = labels_of(tmp_path, rows)
    bodies = ["open('/x', 'w')", "float('nan')", "frames[..., 0].mean()", "cv2.mean(frames[0])[2]", "0"]
    code = "import cv2, scipy.signal\ndef measure(frames, sound, source_frames, source_sound):\n    return {}"
    codes = [code.format(body).split("\n", 1 - ("cv2" in body))[-1] for body in bodies]
    model = ScriptedModel(replies=[json.dumps({"name": "blue", "code": each}) for each in codes])
    *failed, passed = write_operators(model, labels, Sampling(), 5, sandbox)
    assert [operator.module for operator in failed] == [""] * 3
    assert "Read-only" in failed[0].outcome and "Read-only" in str(model.prompts[1])

    exec(passed.module, expert := {})  # this test wrote it
    found = [expert["check"](decode(label.samples[0]), None).probability > 0.5 for label in labels]
    assert found == [label.rating > 0.5 for label in labels]
