import sys

import pytest
from datasets_for_runs import brightness, make_judge

from sightcheck.cli import main
from sightcheck.cli.options import JudgeOptions


@pytest.fixture
def sightcheck(tmp_path, monkeypatch, capsys):
    """Runs a command in `tmp_path`, and gives its exit status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, answer=brightness):
        if "--base-url" not in arguments:
            monkeypatch.setattr(JudgeOptions, "load", lambda self: make_judge(answer))
        monkeypatch.setattr(sys, "argv", ["sightcheck", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run
