import json
import re
import subprocess
import sys

import pytest
from datasets_for_runs import (
    brightness,
    child_environment,
    grey,
    make_dataset,
    never,
    read_rows,
    write_rows,
)
from scripted import ScriptedModel
from scripted_server import ScriptedServer

from sightcheck.cli.terminal import show_verdict
from sightcheck.errors import ModelUnavailableError
from sightcheck.examples import examples
from sightcheck.types import Use, Verdict


def strict(line):
    return json.loads(line, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_one_sample_as_a_table_and_as_json(sightcheck, tmp_path):
    grey(tmp_path / "dark.png", 10)
    sample = ["--instruction", "A cup", "--candidate", "dark.png", "--rubric", "Is it [red]\x1b?"]
    status, output, _ = sightcheck("score", *sample)
    assert status == 0 and output.startswith("REJECT") and "0.04  Is it [red]\\x1b?" in output
    status, output, _ = sightcheck("score", *sample, "--json")
    assert (status, strict(output)["decision"]) == (0, "reject")


@pytest.mark.parametrize(
    ("instruction", "candidate", "message"),
    [
        ("A cup", "gone.png", "gone.png does not exist"),
        ("A cup", "gone\udcff.png", "gone\\udcff.png does not exist"),
        ("A caf\udce9", "a.png", "not valid Unicode at character 6"),
    ],
)
def test_a_sample_that_fails_has_no_score(sightcheck, tmp_path, instruction, candidate, message):
    grey(tmp_path / "a.png", 250)
    status, output, _ = sightcheck("score", "--instruction", instruction, "--candidate", candidate, "--json")
    assert (status, strict(output)["score"]) == (1, None) and message in strict(output)["error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score"], "Give a dataset"),
        (["score", "data.jsonl", "--instruction", "A cup"], "not both"),
        (["score", "--instruction", "A cup", "--candidate", "a.png", "-o", "r.jsonl"], "for datasets"),
        (["score", "absent.jsonl"], "does not exist"),
        (["compare", "--instruction", "A cup", "a.png"], "at least two"),
    ],
)
def test_wrong_usage(sightcheck, arguments, message):
    status, output, messages = sightcheck(*arguments, answer=never)
    assert (status, output) == (2, "") and message in messages


def test_a_picture_given_as_a_dataset_gets_the_right_command(sightcheck, tmp_path):
    grey(tmp_path / "a.png", 250)
    status, _, messages = sightcheck("score", "a.png", answer=never)
    assert status == 2 and "--candidate FILE" in messages


def test_score_writes_to_standard_output_or_a_file(sightcheck, tmp_path):
    data = make_dataset(tmp_path / "in", [10, 240])
    status, output, _ = sightcheck("score", data)
    rows = list(map(json.loads, output.splitlines()))
    assert status == 0
    assert [(row["candidate"], row["verdict"]["decision"]) for row in rows] == [
        ("in/media/10.png", "reject"),
        ("in/media/240.png", "keep"),
    ]
    assert "0 scored, 2 reused" in sightcheck("score", data, answer=never)[2]
    assert sightcheck("score", data, "-o", "results.jsonl")[:2] == (0, "")
    assert read_rows(tmp_path / "results.jsonl") == rows
    assert sightcheck("score", data, "-o", "results.csv")[0] == 2


def test_odd_values_cost_at_most_their_row_and_the_results_are_strict_json(sightcheck, tmp_path):
    odd = {
        1: {"loss": [float("nan"), float("-inf")], "note": "NaN \ud83d"},
        2: {"instruction": "A cup \ud83d"},
        3: {"rubrics": [{"question": "A cup?", "shows": "\ud83d"}]},
        4: {"candidate": "\udcff.png"},
    }
    status, output, _ = sightcheck("score", make_dataset(tmp_path, odd, odd.get))
    rows = list(map(strict, output.splitlines()))
    assert (status, [row["verdict"]["status"] for row in rows]) == (1, ["ok", "error", "error", "error"])
    assert (rows[0]["loss"], rows[0]["note"]) == ([None, "-Infinity"], "NaN \ud83d")


@pytest.mark.parametrize(("stop", "status"), [(KeyboardInterrupt, 130), (ModelUnavailableError("gone"), 2)])
def test_results_come_as_they_are_made_and_a_stopped_run_resumes(sightcheck, tmp_path, stop, status):
    size = ScriptedModel.batch_size
    data = make_dataset(tmp_path, range(size + 2))

    def stops(prefix, question):
        if brightness(prefix, question) * 255 > size - 0.5:
            raise stop
        return 0.9

    ended, early, messages = sightcheck("score", data, answer=stops)
    assert (ended, len(early.splitlines())) == (status, size)
    assert f"Stopped with {size} samples saved. Run the same command to resume." in messages
    ended, whole, messages = sightcheck("score", data)
    assert ended == 0 and whole.startswith(early) and f"2 scored, {size} reused" in messages
    assert [strict(line)["id"] for line in whole.splitlines()] == list(range(size + 2))


def test_a_file_grows_under_another_name_and_progress_tells_the_decisions(sightcheck, tmp_path, monkeypatch):
    monkeypatch.setattr("sightcheck.cli.dataset.LOG_SECONDS", -1)
    size, seen = ScriptedModel.batch_size, set()

    def looks(prefix, question):
        seen.add((len(read_rows(tmp_path / ".r.jsonl.partial")), (tmp_path / "r.jsonl").exists()))
        return brightness(prefix, question)

    data = make_dataset(tmp_path, range(size + 1))
    messages = sightcheck("score", data, "-o", "r.jsonl", answer=looks)[2]
    assert seen == {(0, False), (size, False)}
    assert f"{size} of {size + 1}  new: 0 kept, 0 to review, {size} rejected, 0 failed" in messages


def test_repeated_samples_and_pairs_keep_their_places(sightcheck, tmp_path):
    data = make_dataset(tmp_path, [10, 240])
    dark, bright = "media/10.png", "media/240.png"
    kinds = [{"candidate": dark}, {"candidate_a": bright, "candidate_b": "gone.png"}, {"candidate": bright}]
    write_rows(data, [{"instruction": "A cup", **kind} for kind in kinds * 9])
    rows = map(strict, sightcheck("score", data)[1].splitlines())
    decisions = [[row[key]["decision"] for key in row if key.startswith("verdict")] for row in rows]
    assert decisions == [["reject"], ["keep", None], ["keep"]] * 9


def test_compare_ranks_rivals_and_sets_a_failure_apart(sightcheck, tmp_path):
    grey(tmp_path / "dark.png", 10)
    grey(tmp_path / "bright.png", 250)
    status, output, _ = sightcheck("compare", "--instruction", "A cup", "dark.png", "bright.png")
    assert status == 0 and output.startswith("1.  bright.png  KEEP") and "0.04 against 0.98" in output
    files = ["gone.png", "dark.png", "--candidate", "bright.png"]
    status, output, _ = sightcheck("compare", "--instruction", "A cup", *files, "--json")
    ranks = [(entry["candidate"], entry["rank"]) for entry in strict(output)]
    assert (status, ranks) == (1, [("bright.png", 1), ("dark.png", 2), ("gone.png", None)])


def test_the_demo_judges_every_example(sightcheck):
    status, output, _ = sightcheck("demo", answer=lambda prefix, question: 0.99)
    assert status == 0 and len(re.findall(r"(?m)^(KEEP|REVIEW)  0\.\d\d", output)) == len(examples())


def test_the_terminal_shows_what_the_library_added(capsys):
    library = {"local-edits": Use(kind="skill"), "read-text": Use(kind="tool", findings={"text": "HELO"})}
    show_verdict(Verdict(status="ok", score=0.1, decision="reject", library=library))
    output = capsys.readouterr().out
    assert "Skill local-edits\n" in output and 'Tool read-text: {"text": "HELO"}' in output


def imported_by(*arguments):
    script = (
        "import atexit, sys; from sightcheck.cli import main;"
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, env=child_environment(), capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"pydantic", "numpy", "av", "torch", "rich"}


def test_a_finished_run_asks_nothing_and_imports_no_torch(sightcheck, tmp_path):
    data = make_dataset(tmp_path, [240])
    with ScriptedServer() as server:
        command = ["score", data, "-o", tmp_path / "r.jsonl", "--base-url", server.url, "--setting", "single"]
        assert sightcheck(*command)[0] == 0
        server.calls.clear()
        assert not imported_by(*command) & {"torch", "transformers"}
        assert server.calls == []
