import json
import re

import pytest
from datasets_for_runs import grey, make_dataset, never, read_rows, write_rows
from scripted_server import ScriptedServer

from sightcheck.judge import Judge


def questions(rubrics):
    return [rubric["question"] for rubric in rubrics]


def test_rubrics_can_be_edited_and_are_then_asked_as_they_stand(sightcheck, tmp_path):
    data = make_dataset(tmp_path / "in", [10, 240])
    assert sightcheck("rubrics", data, "-o", "new/frozen.jsonl", answer=never)[0] == 0
    frozen = tmp_path / "new/frozen.jsonl"
    assert list(frozen.parent.iterdir()) == [frozen]
    untouched, edited = read_rows(frozen)
    write_rows(frozen, [untouched, edited | {"rubrics": ["Is it ours?"]}])

    first, second = (json.loads(line)["verdict"] for line in sightcheck("score", frozen)[1].splitlines())
    assert first == json.loads(sightcheck("score", data)[1].splitlines()[0])["verdict"]
    assert questions(second["rubrics"]) == ["Is it ours?"]

    status, _, messages = sightcheck("rubrics", data, "-o", frozen)
    assert status == 2 and "may hold your edits" in messages and "Is it ours?" in frozen.read_text()


def test_candidates_need_not_exist_yet(sightcheck, tmp_path):
    grey(tmp_path / "in.png", 10)
    later = [
        {},
        {"candidate": "later.png"},
        {"task": "text-to-video"},
        {"candidate": "later.mp4"},
        {"source": "in.png", "task": "image-to-video"},
        {"source": "in.png", "candidate": "later.mp4"},
    ]
    data = write_rows(tmp_path / "data.jsonl", [{"instruction": "A ball rolls", **row} for row in later])
    status, output, _ = sightcheck("rubrics", data, answer=never)
    written = [json.loads(line)["rubrics"] for line in output.splitlines()]
    assert status == 0 and written[::2] == written[1::2] and written[0] != written[2] != written[4]


def test_a_row_that_fails_is_kept_with_its_cause(sightcheck, tmp_path):
    rows = [{"instruction": text} for text in ("A cup \ud83d", "cup " * 6000, "A cup")]
    data = write_rows(tmp_path / "data.jsonl", [*rows, {"instruction": "Make it red", "source": "gone.png"}])
    assert sightcheck("rubrics", data, "-o", "out.jsonl")[0] == 1
    cut, long, fine, sourceless = read_rows(tmp_path / "out.jsonl")
    assert "not valid Unicode" in cut["rubrics_error"] and "the limit is" in long["rubrics_error"]
    assert fine["rubrics"] and "gone.png does not exist" in sourceless["rubrics_error"]


def test_a_stopped_run_leaves_no_file(sightcheck, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Judge, "write_rubrics", interrupt)
    assert sightcheck("rubrics", "--instruction", "A cup", "-o", "out.jsonl")[0] == 130
    assert not list(tmp_path.iterdir())


def test_an_audit_of_ones_own_rubrics_against_the_built_in_writer(sightcheck, tmp_path):
    def audit(call):
        ratings = [{"rubric": n, "relevance": 5, "reason": "fits"} for n in range(1, next(counts) + 1)]
        return json.dumps({"ratings": ratings, "uncovered": ["the colour"]})

    row = {"instruction": "A red cup", "rubrics": ["Is there a cup?"], "audit": "due in May"}
    data = write_rows(tmp_path / "data.jsonl", [row])
    with ScriptedServer(audit) as server:
        built_in = json.loads(
            sightcheck("rubrics", "--instruction", "A red cup", "--base-url", server.url)[1]
        )
        counts = iter([1, len(built_in["rubrics"])])
        options = ["--audit", "--against", "built-in", "--base-url", server.url]
        status, output, messages = sightcheck("rubrics", data, *options)
    written = json.loads(output)
    assert status == 0 and re.search(r"Server: \d+ requests", messages)
    assert (written["audit"]["uncovered"], written["input_audit"]) == (["the colour"], "due in May")
    assert built_in["rubrics"][0] in written["comparison"]["only_second"]
    assert len(written["comparison"]["audit"]["ratings"]) == len(built_in["rubrics"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either a dataset or --instruction"),
        (["data.jsonl", "--task", "text-to-video"], "go with --instruction"),
        (["data.jsonl", "-o", "rubrics.csv"], "misnamed"),
    ],
)
def test_wrong_usage(sightcheck, arguments, message):
    status, _, messages = sightcheck("rubrics", *arguments)
    assert status == 2 and message in messages
