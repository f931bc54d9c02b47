"""Responses through each command. Every verdict must equal that of `Judge.score`."""

import csv
import json

import pytest
from browser import chromium, page  # noqa: F401
from datasets_for_runs import read_rows
from playwright.sync_api import expect
from responding import GOAL, GROUNDED, INVENTED, RESPONSES, direct, small, write_responses
from reviewing import queue_of
from typer.testing import CliRunner

from sightcheck.align import read_labels
from sightcheck.cli import app
from sightcheck.cli.options import JudgeOptions
from sightcheck.serve.review import LabelFile
from sightcheck.serve.review.items import Label

GROUND = [1, 0, 1, 0, 0, 0]


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(JudgeOptions, "load", lambda options: small())
    return write_responses(tmp_path, rating=[5, 4, 2, 1, 1, 1], ratings=[{"ground": n} for n in GROUND])


@pytest.fixture
def verdicts():
    return [verdict.model_dump(mode="json") for verdict in direct(small())]


@pytest.fixture
def results(data, verdicts):
    rows = (row | {"verdict": verdict} for row, verdict in zip(read_rows(data), verdicts, strict=True))
    (path := data.with_name("results.jsonl")).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_one_response_and_rivals(data, verdicts):
    given = ("--instruction", GOAL, "--source", "van.png", "--action", "8,6,4,2")
    assert json.loads(run("score", *given, "--response", GROUNDED, "--json")) == verdicts[0]
    ranking = json.loads(run("compare", *given, "--response", "", "--response", INVENTED, "--json"))
    assert [(e["response"], e["verdict"]) for e in ranking] == [(INVENTED, verdicts[1]), ("", verdicts[5])]


def test_score_a_csv_with_an_empty_cell(data, verdicts):
    with data.with_suffix(".csv").open("w", newline="") as file:
        rows = [[GOAL, "van.png", each, "[8, 6, 4, 2]"] for each in RESPONSES]
        csv.writer(file).writerows([["instruction", "source", "answer", "action"], *rows])
    run("score", "data.csv", "--column", "response=answer", "-o", "out.jsonl")
    assert [row["verdict"] for row in read_rows(data.with_name("out.jsonl"))] == verdicts


def test_filter(data, verdicts):
    run("filter", data, "-o", "out")
    kept, rejected = (read_rows(data.parent / f"out/{name}.jsonl") for name in ("kept", "rejected"))
    assert len(kept) == 1 and [row["verdict"] for row in kept + rejected] == verdicts


def test_eval_holds_each_dimension_to_its_own_rating(results, verdicts):
    from scipy.stats import spearmanr

    figures = json.loads(run("eval", results, "--json"))["metrics"]
    expected = spearmanr([verdict["categories"]["ground"] for verdict in verdicts], GROUND).statistic
    assert figures["spearman"]["value"] == pytest.approx(1)
    assert figures["spearman/ground"]["value"] == pytest.approx(expected)


def test_the_report_shows_a_response_as_text(results, page):  # noqa: F811
    markup = "<img src=x onerror=alert(1)> I stop."
    results.write_text(results.read_text().replace(GROUNDED + '"', markup + '"'))
    run("report", results)
    page.goto(results.with_name("report.html").as_uri())
    expect(page.locator(".response")).to_have_count(len(RESPONSES))
    expect(page.locator(".response", has_text=markup)).to_contain_text("8, 6, 4, 2")


def test_labels_from_a_review_reach_align(results, verdicts):
    path, safe = results.with_name("labels.jsonl"), verdicts[0]["rubrics"][1]["question"]
    with LabelFile(path) as file:
        items = {item.id: item for item in queue_of(results, file).items}
        file.save(items["r1"], Label(ratings={"ground": 0}, rubrics={safe: True}))
        file.save(items["r5"], Label(usable=False))
    by_dimension, empty = read_labels([path]).labels
    assert (by_dimension.ratings, by_dimension.rubrics) == ({"ground": 0, "safe": 1}, {})
    again = small().score_batch([*by_dimension.samples, *empty.samples])
    assert [verdict.model_dump(mode="json") for verdict in again] == [verdicts[1], verdicts[5]]
