import json

import pytest
from datasets_for_runs import grey, make_dataset, make_judge, read_rows, score, write_rows
from typer.testing import CliRunner

from sightcheck.cli import app
from sightcheck.cli.options import JudgeOptions
from sightcheck.errors import UsageError


def run(*arguments):
    return CliRunner().invoke(app, ["eval", *map(str, arguments)], catch_exceptions=False)


def said(score, judge="j1"):
    if score is None:
        return {"status": "error", "score": None, "decision": None, "error": "b.png does not exist"}
    return {"status": "ok", "score": score, "decision": "keep" if score > 0.5 else "reject", "judge": judge}


def labelled(path, scores, judge="j1"):
    row = {"candidate": "a.png"}
    rows = [
        {"instruction": f"n{n}", **row, "usable": n % 2, "verdict": said(s, judge)}
        for n, s in enumerate(scores)
    ]
    return write_rows(path, rows)


@pytest.fixture(autouse=True)
def judges(monkeypatch):
    """The judges that a test allows to load."""
    allowed = {}
    monkeypatch.setattr(JudgeOptions, "load", lambda options: allowed[options.judge])
    return allowed


@pytest.fixture
def votes(tmp_path):
    table = [(0.9, 0.1, "leftvote"), (0.2, 0.7, "rightvote"), (0.3, 0.8, "leftvote")]
    table += [(0.5, 0.5, "tievote"), (0.6, 0.4, "bothbad_vote"), (0.9, None, "leftvote")]
    files = {"source_image": "s.png", "left_output_image": "a.png", "right_output_image": "b.png"}
    rows = [
        {"instruct_prompt": f"n{n}", **files, "vote_type": vote, "verdict_a": said(a), "verdict_b": said(b)}
        for n, (a, b, vote) in enumerate(table)
    ]
    return write_rows(tmp_path / "votes.jsonl", rows)


def test_votes_can_be_checked_by_hand_with_no_model_or_media(votes):
    result = run(votes, "--json")
    found = json.loads(result.stdout)
    assert result.exit_code == 1
    assert found["metrics"]["pair_accuracy"]["value"] == 2 / 3
    assert found["metrics"]["pair_accuracy_with_ties"]["value"] == 3 / 5
    assert found["coverage"] == {"rows": 6, "scored": 5, "errors": {"6": "b.png does not exist"}}
    assert found["judge"] == "j1"
    loose = json.loads(run(votes, "--json", "--tie-margin", 0.25).stdout)["metrics"]
    assert (loose["pair_accuracy"]["value"], loose["pair_accuracy_with_ties"]["value"]) == (2 / 3, 4 / 5)


def test_the_table_states_coverage_and_the_rule_for_ties(votes):
    text = " ".join(run(votes).stdout.split())
    for part in ("scored 5 of 6 rows", "pair_accuracy 0.667", "3 pairs, 1 missing", "No half credit"):
        assert part in text


def test_a_dataset_and_its_results_give_one_answer(tmp_path, judges):
    data = make_dataset(tmp_path / "in", range(10, 250, 40), lambda n: {"rating": n / 255, "group": n})
    (tmp_path / "in/media/10.png").unlink()
    judges["default"] = judge = make_judge()
    direct = json.loads(run(data, "--json").stdout)
    assert direct["metrics"]["spearman"]["value"] == pytest.approx(1)
    assert (direct["judge"], direct["coverage"]["scored"]) == (judge.fingerprint, 5)
    score(data, tmp_path / "out/results.jsonl", judge)
    assert json.loads(run(tmp_path / "out/results.jsonl", "--json").stdout) == direct


def test_swapped_and_equal_candidates(tmp_path, judges):
    grey(tmp_path / "x.png", 200), grey(tmp_path / "y.png", 60)
    rows = [
        {"instruction": "A cup", "candidate_a": f"{a}.png", "candidate_b": f"{b}.png", "preference": wanted}
        for a, b, wanted in [("x", "y", "a"), ("y", "x", "b"), ("x", "x", "tie")]
    ]
    judges["default"] = make_judge()
    judges["flat"] = make_judge(lambda prefix, question: 0.9, "flat")
    result = run(write_rows(tmp_path / "data.jsonl", rows), "--against", "flat", "--json")
    gap = json.loads(result.stdout)["differences"]["pair_accuracy_with_ties"]
    assert (result.exit_code, gap["first"], gap["second"]) == (0, 1, 1 / 3)


def test_two_result_files(tmp_path):
    good = labelled(tmp_path / "good.jsonl", [0.1, 0.9] * 10)
    poor = labelled(tmp_path / "other/poor.jsonl", [0.1, 0.9, 0.8, 0.2] * 5, "j2")
    lines = {
        line.split()[0]: line.split()
        for line in run(poor, "--against", good).stdout.splitlines()
        if line.strip()
    }
    assert lines["accuracy"][1:4] == ["0.500", "1.000", "-0.500"]
    assert lines["accuracy"][-1] == lines["brier"][-1] == "second"
    with pytest.raises(UsageError, match="not of the same data"):
        run(good, "--against", labelled(tmp_path / "short.jsonl", [0.1, 0.9]))


def test_rivals_share_the_instruction_and_the_source(tmp_path):
    table = [("s.png", 0.9, 2), ("./s.png", 0.1, 1), ("other/s.png", 0.5, 3)]
    rows = [
        {"instruction": "x", "source": source, "candidate": "c.png", "rating": rating, "verdict": said(s)}
        for source, s, rating in table
    ]
    metric = json.loads(run(write_rows(tmp_path / "r.jsonl", rows), "--json").stdout)["metrics"][
        "rival_accuracy"
    ]
    assert (metric["value"], metric["n"]) == (1, 1)


def test_rows_without_a_sound_verdict_are_counted(tmp_path):
    rows = read_rows(labelled(tmp_path / "r.jsonl", [0.1, 0.9, 0.1]))
    del rows[0]["verdict"]
    rows[1] |= {"id": "[red]\x1b[2J\udc80", "verdict": said(7)}
    path = write_rows(tmp_path / "r.jsonl", rows)
    path.write_text(path.read_text() + '{"instruction": "cut')
    text = run(path).stdout
    for part in ("scored 1 of 4 rows", "has no verdict", "damaged", "not valid JSON", "[red]"):
        assert part in text
    assert "\x1b" not in text
    assert len(json.loads(run(path, "--json").stdout)["coverage"]["errors"]) == 3


def test_mistakes_are_named_before_a_judge_loads(tmp_path, votes):
    row = {"instruction": "x", "candidate": "c.png"}
    with pytest.raises(UsageError, match="has a label"):
        run(write_rows(tmp_path / "d.jsonl", [row]))
    with pytest.raises(UsageError, match="line 2: rating"):
        run(write_rows(tmp_path / "d.jsonl", [row | {"rating": 1}, row | {"rating": "good"}]))
    with pytest.raises(UsageError, match="already holds verdicts"):
        run(votes, "--judge", "strong")
    with pytest.raises(UsageError, match="holds no verdicts"):
        run(votes, "--against", tmp_path / "d.jsonl")


def test_a_folder_that_filter_wrote_is_evaluated_like_its_results(sightcheck, tmp_path):
    data = make_dataset(tmp_path, [10, 20, 150, 240, 250], lambda level: {"usable": level > 100})
    (tmp_path / "media/20.png").unlink()
    sightcheck("score", data, "-o", "results.jsonl")
    sightcheck("filter", data, "-o", "same")
    sightcheck("filter", data, "-o", "lenient", "--threshold", 0.3)
    assert sightcheck("eval", "same", "--json") == sightcheck("eval", "results.jsonl", "--json")
    status, output, _ = sightcheck("eval", "lenient", "--against", "same", "--json")
    assert (status, json.loads(output)["fixed"]) == (1, ["150"])
    assert sightcheck("eval", "lenient", "--against", "default")[0] == 2
