import subprocess
import sys

import pytest
from datasets_for_runs import (
    brightness,
    child_environment,
    grey,
    make_dataset,
    make_judge,
    never,
    read_rows,
    score,
    write_rows,
)

from sightcheck.errors import ModelUnavailableError, ReplyError, UsageError
from sightcheck.runs import Dataset, Output

LEVELS = range(10, 250, 10)


@pytest.fixture
def data(tmp_path):
    return make_dataset(tmp_path / "in", LEVELS)


@pytest.fixture
def results(tmp_path):
    return tmp_path / "out/results.jsonl"


def test_one_result_for_each_row_in_order(data, results):
    (data.parent / "media/20.png").unlink()
    (data.parent / "media/30.png").write_bytes(b"not a picture")
    pair = {"instruction": "A cup", "candidate_a": "media/240.png", "candidate_b": "media/20.png"}
    write_rows(data, [pair, {"candidate_a": "x", "candidate_b": "y"}, [], *read_rows(data)])
    score(data, results)

    pair, bad_pair, bad_line, *rows = read_rows(results)
    assert (pair["verdict_a"]["decision"], pair["verdict_b"]["status"]) == ("keep", "error")
    assert bad_pair["verdict_b"]["error"] == "line 2: no instruction"
    assert bad_line["verdict"]["error"] == "line 3: not a JSON object"
    assert [row["id"] for row in rows] == list(LEVELS)
    for row in rows:
        if row["id"] in (20, 30):
            assert f"{row['id']}.png" in row["verdict"]["error"]
        else:
            direct = make_judge().score("A cup", candidate=results.parent / row["candidate"])
            assert row["verdict"] == direct.model_dump(mode="json")


def test_text_survives(data, results):
    note = "一个红色的正方形 \u2028 \ud83d"
    score(write_rows(data, [read_rows(data)[0] | {"comment": note}]), results)
    assert read_rows(results)[0]["comment"] == note


def test_a_finished_rerun_decodes_and_asks_nothing(data, results):
    score(data, results)
    before = results.read_bytes()
    results.unlink()
    run = score(data, results, make_judge(never), decode=never)
    assert (run.reused, run.scored, results.read_bytes()) == (len(LEVELS), 0, before)


def test_a_dead_server_is_resumed_and_failures_are_retried(data, results, tmp_path):
    def dying(prefix, question):
        level = round(brightness(prefix, question) * 255)
        if level > 160:
            raise ModelUnavailableError("the server is gone")
        if level == 50:
            raise ReplyError("no reply")
        return brightness(prefix, question)

    with pytest.raises(ModelUnavailableError):
        score(data, results, make_judge(dying))
    assert not results.exists()
    run = score(data, results)
    assert (run.reused, run.scored) == (15, 9)
    score(data, tmp_path / "out/whole.jsonl")
    assert results.read_bytes() == (tmp_path / "out/whole.jsonl").read_bytes()


@pytest.mark.parametrize("limit", [60_000, 900_000], ids=["journal", "results"])
def test_a_full_disk_is_resumed(tmp_path, results, limit):
    data = make_dataset(tmp_path / "in", LEVELS, lambda level: {"padding": "x" * 50_000})
    script = f"""
import resource
from pathlib import Path
from datasets_for_runs import make_judge, score
from sightcheck.errors import SightcheckError

resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
try:
    score({str(data)!r}, Path({str(results)!r}))
except (SightcheckError, OSError) as error:
    print(error)
"""
    score(
        data, tmp_path / "out/whole.jsonl"
    )  # This also fills the judge's own cache, which is not under test.
    child = subprocess.run([sys.executable, "-c", script], env=child_environment(), capture_output=True)
    assert b"full disk" in child.stdout or b"File too large" in child.stdout, child.stderr
    assert not results.exists()
    assert not list(results.parent.glob("*.partial"))
    score(data, results)
    assert results.read_bytes() == (tmp_path / "out/whole.jsonl").read_bytes()


def test_only_changed_rows_and_media_are_scored_again(data, results):
    score(data, results)
    grey(data.parent / "media/10.png", 255)
    rows = read_rows(data)
    rows[1]["instruction"] = "A plate"
    rows[2]["usable"] = True
    run = score(write_rows(data, reversed(rows)), results)
    assert run.scored == 2
    *_, labelled, reworded, repainted = read_rows(results)
    assert labelled["usable"] is True
    assert "plate" in str(reworded["verdict"]["rubrics"])
    assert repainted["verdict"]["decision"] == "keep"


def test_two_judges_never_mix(data, results):
    score(data, results)
    other = make_judge(lambda prefix, question: 0.9, name="other")
    assert score(data, results, other).reused == 0
    assert {row["verdict"]["judge"] for row in read_rows(results)} == {other.fingerprint}


def test_new_weights_and_thresholds_need_no_model(data, results, tmp_path):
    def picky(prefix, question):
        return brightness(prefix, question) if "cup" in question else 0.9

    formula = {"weights": {"Quality": 9}, "keep": 0.7}
    score(data, results, make_judge(picky))
    before = read_rows(results)
    score(data, results, make_judge(never).with_formula(**formula), decode=never)
    score(data, tmp_path / "out/fresh.jsonl", make_judge(picky).with_formula(**formula))
    assert read_rows(results) == read_rows(tmp_path / "out/fresh.jsonl")
    assert read_rows(results)[0]["verdict"]["score"] > before[0]["verdict"]["score"]


def test_results_as_input_bring_their_journal(data, results, tmp_path):
    score(data, results)
    run = score(results, tmp_path / "next/again.jsonl", make_judge(never), decode=never)
    assert run.reused == len(LEVELS)
    assert read_rows(tmp_path / "next/again.jsonl") == read_rows(results)


def test_only_its_own_file_is_replaced(data, results, tmp_path):
    def refused(data, path, message):
        before = path.read_bytes()
        with pytest.raises(UsageError, match=message):
            score(data, path, make_judge(never), decode=never)
        assert path.read_bytes() == before

    refused(data, data, "is the input")
    refused(data, write_rows(tmp_path / "notes.jsonl", [{"mine": 1}]), "not as a run left it")
    assert not list(tmp_path.rglob("*.journal"))
    score(data, results)
    refused(results, results, "is the input")
    refused(make_dataset(tmp_path / "other", [5]), results, "holds the results of")
    write_rows(results, [row | {"usable": True} for row in read_rows(results)])
    refused(data, results, "not as a run left it")


def test_one_run_at_a_time(data, results):
    with Output.file(Dataset(data), results), pytest.raises(UsageError, match="Another run"):
        score(data, results)
    assert score(data, results).scored == len(LEVELS)


def test_a_damaged_journal_is_named(data, results):
    score(data, results)
    (results.parent / ".results.jsonl.journal").write_bytes(b"rubbish" * 1000)
    with pytest.raises(UsageError, match="journal is damaged"):
        score(data, results)


def test_verdicts_cut_short_are_not_taken_for_whole_ones(data, results, monkeypatch):
    judge, seen = make_judge(), set()
    whole = judge.score_scenes
    monkeypatch.setattr(judge, "score_scenes", lambda s, stop_early: seen.add(stop_early) or whole(s))
    score(data, results, judge, stop_early=True)
    assert seen == {True}
    assert score(data, results).reused == 0
