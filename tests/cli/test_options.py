import json
from importlib import metadata

import pytest
from datasets_for_runs import grey

from sightcheck.cli import COMMANDS
from sightcheck.serve import app as server


def test_the_version(sightcheck):
    assert sightcheck("--version") == (0, f"sightcheck {metadata.version('sightcheck')}\n", "")


def test_the_list_of_commands_cuts_no_sentence_short(sightcheck):
    assert "..." not in sightcheck("-h")[1].partition("Commands:")[2]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_sets_the_judges_options_apart_and_shows_no_python_type(sightcheck, command):
    status, output, _ = sightcheck(command, "-h")
    own, _, shared = output.partition("The judge:")
    assert status == 0 and "list[" not in output and "range>" not in output
    assert "--max-frames" not in own and "--help" in own
    assert ("--max-frames" in shared) == (command not in ("report", "rollback", "coevolve"))


def test_compare_takes_the_threshold_that_filter_picked(sightcheck, tmp_path):
    grey(tmp_path / "a.png", 240), grey(tmp_path / "b.png", 200)

    def decisions(*options):
        rivals = ["--instruction", "A cup", "--rubric", "Is it bright?", "a.png", "b.png"]
        ranking = json.loads(sightcheck("compare", *rivals, "--json", *options)[1])
        return [entry["verdict"]["decision"] for entry in ranking]

    assert decisions("--threshold", 0.5) == ["keep", "keep"]
    assert decisions("--threshold", 0.9, "--reject-below", 0.5) == ["keep", "review"]


def test_serve_takes_it_too(sightcheck, monkeypatch):
    served = []

    def stop(judges, settings):
        served.extend(judges)
        raise KeyboardInterrupt

    monkeypatch.setattr(server, "create_server", stop)
    sightcheck("serve", "--threshold", 0.9, "--reject-below", 0.2)
    [thresholds] = [judge.folder.thresholds for judge in served]
    assert (thresholds.keep, thresholds.reject) == (0.9, 0.2)
