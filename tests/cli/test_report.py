import json
import re

import pytest
from datasets_for_runs import grey, make_dataset, make_judge, score, write_rows
from typer.testing import CliRunner

from sightcheck.cli import app
from sightcheck.cli.options import JudgeOptions
from sightcheck.errors import UsageError


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def cards(path):
    found = re.findall(r'<script type="application/json">(.*?)</script>', path.read_text())
    return {card["id"]: card for card in map(json.loads, found)}


def test_a_result_file_with_pairs_and_other_column_names(tmp_path, monkeypatch):
    grey(tmp_path / "in/x.png", 250)
    rows = [{"instruction": "A cup", "candidate_a": "x.png", "candidate_b": "gone.png"}]
    results = tmp_path / "out/results.jsonl"
    score(write_rows(tmp_path / "in/data.jsonl", rows), results)
    results.write_text(results.read_text().replace('"instruction"', '"prompt"'))
    monkeypatch.chdir(tmp_path)
    assert run("report", results, "--column", "instruction=prompt").exit_code == 0
    found = cards(tmp_path / "report.html")
    assert found["1 (a)"]["instruction"] == "A cup" and found["1 (a)"]["media"][0]["picture"]
    assert found["1 (b)"]["cause"] == "A file does not exist"


def test_a_filter_folder_with_empty_files_and_unreadable_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(JudgeOptions, "load", lambda options: make_judge())
    data = make_dataset(tmp_path, [10, 250])
    data.write_text(data.read_text() + "not json\n")
    run("filter", data, "-o", tmp_path / "out")
    run("report", tmp_path / "out", "-o", tmp_path / "page.html")
    found = cards(tmp_path / "page.html")
    assert sorted(card["outcome"] for card in found.values()) == ["error", "keep", "reject"]
    assert found["250"]["media"] == cards(tmp_path / "out/report.html")["250"]["media"]


def test_wrong_inputs_and_outputs_are_refused(tmp_path):
    data = make_dataset(tmp_path, [10])
    before = data.read_text()
    with pytest.raises(UsageError, match="holds no verdicts"):
        run("report", data, "-o", tmp_path / "page.html")
    with pytest.raises(UsageError, match="has no kept"):
        run("report", tmp_path, "-o", tmp_path / "page.html")
    score(data, tmp_path / "results.jsonl")
    with pytest.raises(UsageError, match="not a Sightcheck report"):
        run("report", tmp_path / "results.jsonl", "-o", data)
    assert data.read_text() == before and not (tmp_path / "page.html").exists()
