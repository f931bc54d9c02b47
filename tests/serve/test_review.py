import json
import os
from contextlib import closing

import pytest
from datasets_for_runs import make_dataset, make_judge, never, read_rows, write_rows
from reviewing import queue_of, result, said, write_results
from typer.testing import CliRunner

from sightcheck.cli import app
from sightcheck.cli.options import JudgeOptions
from sightcheck.errors import UsageError
from sightcheck.runs import Dataset
from sightcheck.serve.review import LabelFile, ReviewServer, choosing
from sightcheck.serve.review.items import Label


def order(tmp_path, rows):
    return [item.id for item in queue_of(write_results(tmp_path, rows)).items]


def give(results, path, columns=None, **labels):
    """One sitting."""
    with LabelFile(path) as file:
        items = {item.id: item for item in queue_of(results, file, columns).items}
        for name, label in labels.items():
            file.save(items[name], label)
    return read_rows(path)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def results(tmp_path):
    return write_results(tmp_path / "in", [result("low", 0.1), result("high", 0.9)])


def test_informative_cases_come_first_and_good_and_bad_take_turns(tmp_path):
    rows = [
        result("plain-bad", 0.01),
        result("plain-good", 0.99),
        result("near", 0.55),
        result("just-kept", 0.61),
        result("conflict", 0, said(0.02, "Style", [0.05, 0.9])),
        result("disputed-bad", 0.03, usable=True),
        result("disputed-good", 0.98, rating=1),
        result("agreed", 0.97, rating=9),
        result("broken", 0, {"status": "error", "score": None, "error": "gone"}),
    ]
    queue = queue_of(write_results(tmp_path, rows))
    assert [(item.id, item.why) for item in queue.items[:5]] == [
        ("disputed-bad", "The judge is at odds with a label"),
        ("disputed-good", "The judge is at odds with a label"),
        ("conflict", "Evidence in conflict"),
        ("just-kept", "Near a threshold"),
        ("near", "Near a threshold"),
    ]
    assert (len(queue.items), queue.failed) == (8, 1)


def test_questions_spread_over_groups_and_faults(tmp_path):
    crowd = [result(f"c{n}", 0.9, group="crowd") for n in range(6)]
    assert "alone" in order(tmp_path, [*crowd, result("alone", 0.9)])[:2]
    crowd = [result(f"c{n}", 0.1) for n in range(6)]
    assert "rare" in order(tmp_path, [*crowd, result("rare", 0, said(0.1, "Style"))])[:2]


def test_a_sitting_is_bounded_and_the_next_one_goes_on(tmp_path, monkeypatch, results):
    monkeypatch.setattr(choosing, "SITTING", 1)
    assert [item.id for item in queue_of(results).items] == ["low"]
    give(results, tmp_path / "labels.jsonl", low=Label(rating=0))
    with LabelFile(tmp_path / "labels.jsonl") as file:
        queue = queue_of(results, file)
    assert ([item.id for item in queue.items], queue.start) == (["low", "high"], 1)


def test_the_closest_rivals_become_a_preference_row_in_their_group(tmp_path):
    rows = [result(name, s, instruction="A cup") for name, s in [("x", 0.72), ("y", 0.1), ("z", 0.7)]]
    results, path = write_results(tmp_path, rows), tmp_path / "labels.jsonl"
    pair, single = give(results, path, **{"x vs z": Label(preference="b"), "y": Label(rating=0)})
    assert (pair["candidate_a"], pair["candidate_b"], pair["preference"]) == ("x.png", "z.png", "b")
    assert "candidate" not in pair and pair["group"] == single["group"]
    with LabelFile(path) as file:
        queue = queue_of(results, file)
        with pytest.raises(UsageError, match="takes a preference"):
            file.save(queue.items[0], Label(rating=1))
    assert [item.id for item in queue.items[: queue.start]] == ["x vs z", "y"]
    assert "y vs z" in [item.id for item in queue.items]


def test_a_label_comes_back_once_when_a_new_judge_disputes_it(tmp_path, results):
    path = tmp_path / "labels.jsonl"
    first, _ = give(results, path, low=Label(usable=True), high=Label(usable=True))
    write_results(
        results.parent, [result(n, 0, said(s, judge="next")) for n, s in [("low", 0.2), ("high", 1)]]
    )
    with LabelFile(path) as file:
        queue = queue_of(results, file)
        assert [item.id for item in queue.items[queue.start :]] == ["low"]
        file.save(queue.items[-1], Label(usable=True))
        assert queue_of(results, file).start == 2
    assert read_rows(path)[0] == first | {"judged_by": "next"}


def test_the_file_is_a_dataset_under_the_standard_names(tmp_path):
    row = result("cup", 0.1, rating=7, task="mine", batch=3, owner="me\udc80")
    row["prompt"] = row.pop("instruction")
    results, path = write_results(tmp_path / "in", [row]), tmp_path / "out/labels.jsonl"
    label = Label(rubrics={"Is it so?": True}, note="杯", clarifications={"Count": "Roughly"})
    (line,) = give(results, path, {"instruction": "prompt", "task": ""}, cup=label)
    (read,) = Dataset(path)
    (sample,) = read.samples()
    assert sample.instruction == "Draw cup" and sample.candidate.samefile(tmp_path / "in/cup.png")
    assert [(r.question, r.label) for r in read.rubrics] == [("Is it so?", True), ("Is it sharp?", None)]
    assert Label.of(read) == label and not read.verdicts
    assert (line["labels_format"], line["label_of"], line["owner"]) == (1, "cup", "me\udc80")
    assert (line["input_rating"], line["input_task"], line["input_batch"]) == (7, "mine", 3)


def test_a_revised_label_counts_once_for_eval(tmp_path, results, monkeypatch):
    path = tmp_path / "labels.jsonl"
    give(results, path, low=Label(usable=True), high=Label(usable=False))
    low, high = give(results, path, low=Label(usable=False))
    assert low["usable"] is False and low["batch"] > high["batch"]
    monkeypatch.setattr(JudgeOptions, "load", lambda options: make_judge())
    accuracy = json.loads(run("eval", path, "--json").stdout)["metrics"]["accuracy"]
    assert (accuracy["n"], accuracy["value"]) == (2, 1)
    assert [row["id"] for row in give(results, path, low=Label())] == ["high"]


def test_another_dataset_with_the_same_ids_replaces_nothing(tmp_path, results):
    path = tmp_path / "labels.jsonl"
    give(results, path, low=Label(rating=0))
    fresh = write_results(tmp_path / "fresh", [result("low", 0.1)])
    old, new = give(fresh, path, low=Label(rating=1))
    assert (old["rating"], new["rating"]) == (0, 1) and old["label_of"] != new["label_of"]
    assert [row["rating"] for row in give(fresh, path, low=Label(rating=0.5))] == [0, 0.5]
    assert len(Dataset(path)) == 2


def test_a_last_line_torn_anywhere_is_survived(tmp_path, results):
    path = tmp_path / "labels.jsonl"
    give(results, path, low=Label(rating=0), high=Label(note="杯"))
    first, last = path.read_bytes().splitlines(keepends=True)
    for torn in (last[:1], last[:40], last[: last.index("杯".encode()) + 1], b"\0" * 50):
        path.write_bytes(first + torn)
        assert [row["id"] for row in give(results, path, high=Label(rating=1))] == ["low", "high"]
        assert torn in (tmp_path / ".labels.jsonl.aside").read_bytes()
    path.write_bytes(first + last[:-1])
    assert len(give(results, path)) == 2


def test_a_later_line_replaces_an_earlier_one_even_during_a_sitting(tmp_path, results):
    path = tmp_path / "labels.jsonl"
    (low,) = give(results, path, low=Label(rating=0))
    with LabelFile(path) as file:
        write_rows(path, [low, low | {"rating": 0.5}])
        file.save(queue_of(results, file).items[1], Label(rating=1))
    assert [row["rating"] for row in read_rows(path)] == [0.5, 1]


def test_a_save_that_cannot_reach_the_disk_fails_and_harms_nothing(tmp_path, results, monkeypatch):
    path = tmp_path / "labels.jsonl"
    before = give(results, path, low=Label(rating=0))
    with LabelFile(path) as file:
        low, high = queue_of(results, file).items
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", lambda descriptor: os.close(-1))
            with pytest.raises(OSError):
                file.save(low, Label(rating=1))
            assert read_rows(path) == before
            with pytest.raises(OSError):
                file.save(high, Label(rating=0))
        file.save(high, Label(rating=1))
    assert [row["rating"] for row in read_rows(path)] == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("my notes", "not a label"),
        ('{"instruction": "A cup", "candidate": "a.png"}\n', "not a label"),
        ('{"labels_format": 1, "id\n\n', "not a label"),
        ('{"labels_format": 2, "label_of": "a"}\n', "Upgrade"),
        ('{"labels_format": 1, "label_of": "a", "rating": 7}\n', "Mend line 1"),
    ],
)
def test_other_files_are_left_alone(tmp_path, text, message):
    (tmp_path / "mine").write_text(text)
    with pytest.raises(UsageError, match=message), LabelFile(tmp_path / "mine"):
        pass
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine", text)]


def test_two_reviews_share_neither_a_file_nor_a_port(tmp_path, results):
    (tmp_path / "link.jsonl").symlink_to(tmp_path / "labels.jsonl")
    with LabelFile(tmp_path / "labels.jsonl"), pytest.raises(UsageError, match="Another review"):
        run("review", results, "-o", tmp_path / "link.jsonl")
    with closing(ReviewServer()) as server, pytest.raises(UsageError, match="another --port"):
        run("review", results, "--port", server.url.split("/")[2].split(":")[1])


def test_a_dataset_is_scored_first_and_results_are_not(tmp_path, monkeypatch):
    queues, data, path = [], make_dataset(tmp_path, [10, 250]), tmp_path / "labels.jsonl"
    monkeypatch.setattr(ReviewServer, "run", lambda server, queue, labels: queues.append(queue))
    monkeypatch.setattr(JudgeOptions, "load", lambda options: make_judge())
    assert run("review", data, "-o", path).stdout.startswith("http://127.0.0.1:")
    run("filter", data, "-o", tmp_path / "out")
    monkeypatch.setattr(JudgeOptions, "load", never)
    run("review", tmp_path / "out", "-o", path)
    scored, stored = ([(item.id, item.verdicts) for item in queue.items[:2]] for queue in queues)
    assert scored == stored and [name for name, _ in scored] == ["10", "250"]
    with pytest.raises(UsageError, match="would change nothing"):
        run("review", tmp_path / "out/kept.jsonl", "-o", path, "--judge", "strong")
