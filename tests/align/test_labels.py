import pytest
from teaching import labels_of, make_rows, write

from sightcheck.align import read_labels, with_earlier
from sightcheck.align.agreement import measure, tabulate
from sightcheck.align.alignment import check_labels
from sightcheck.align.labels import with_rivals_together, write_labels
from sightcheck.errors import UsageError
from sightcheck.types import Answer, Verdict


@pytest.fixture
def rows(tmp_path):
    return make_rows(tmp_path, 12)


def rated(rows, *ratings):
    return [row | {"rating": rating} for row, rating in zip(rows, ratings, strict=False)]


def test_each_file_has_its_own_scale(tmp_path, rows):
    stars, marks = write(tmp_path / "a", rated(rows, 2, 5)), write(tmp_path / "b", rated(rows[2:], 20, 90))
    assert [label.rating for label in read_labels([stars, marks]).labels] == [0.25, 1, 0.2, 0.9]
    assert [label.rating for label in read_labels([stars], scale=(0, 10)).labels] == [0.2, 0.5]
    assert [label.rating for label in read_labels([stars], scale=(5, 1)).labels] == [0.75, 0]
    with pytest.raises(UsageError, match="outside --scale"):
        read_labels([marks], scale=(0, 10))


def test_one_of_the_ratings_can_be_picked(tmp_path, rows):
    path = write(tmp_path / "a", [row | {"ratings": {"realism": 0.25}} for row in rows])
    assert {label.rating for label in read_labels([path], {"rating": "ratings.realism"}).labels} == {0.25}
    with pytest.raises(UsageError, match="They have: realism"):
        read_labels([path], {"rating": "ratings.appeal"})


def test_a_review_replaces_earlier_labels_of_its_sample_only(tmp_path, rows):
    first = write(tmp_path / "a", rated(rows, 0.1, 0.2))
    revised = [rows[0] | {"id": "x", "label_of": "x", "rating": rating} for rating in (0.8, 0.9)]
    other = write(tmp_path / "c", [rows[5] | {"label_of": "x", "rating": 0.5}])
    found = read_labels([first, write(tmp_path / "b", revised), other])
    assert [label.rating for label in found.labels] == [0.2, 0.9, 0.5]


def test_a_row_without_its_media_is_named_and_a_bad_label_stops_everything(tmp_path, rows):
    found = read_labels([write(tmp_path / "a", [rows[0], rows[1] | {"candidate": "gone.png"}])])
    assert len(found.labels) == 1
    assert "line 2" in found.failures[0] and "gone.png" in found.failures[0]
    with pytest.raises(UsageError, match="b: line 1: rating"):
        read_labels([write(tmp_path / "b", rated(rows, "good"))])


def test_every_kind_of_label_survives_being_stored(tmp_path, rows):
    judges = [{"question": "Is it clean?", "criterion": "Clean", "label": False}]
    pair = {"instruction": "A cup.", "candidate_a": "0-1.png", "candidate_b": "0-2.png", "preference": "b"}
    labels = labels_of(
        tmp_path,
        [
            rows[0] | {"usable": False, "note": "Too glossy.", "clarifications": {"Clean": "No gloss."}},
            rows[3] | {"label_of": "r", "rubrics": judges, "batch": "monday"},
            rows[4] | {"rubrics": [{"question": "Is it blue?", "label": True}]},
            pair,
        ],
    )
    assert labels[1].samples[0].rubrics is None  # the judge's own, which must stay free to change
    assert labels[2].samples[0].rubrics[0].label is None
    (tmp_path / "elsewhere").mkdir()
    write_labels(labels, stored := tmp_path / "elsewhere" / "labels.jsonl")
    again = read_labels([stored]).labels
    for old, new in zip(labels, again, strict=True):
        assert (old.keys, old.says, old.group, old.batch) == (new.keys, new.says, new.group, new.batch)
    assert (again[0].note, again[0].clarifications) == ("Too glossy.", {"Clean": "No gloss."})
    assert all(label.seen for label in with_earlier(labels, again))


def test_a_changed_label_is_new(tmp_path, rows):
    old, new = labels_of(tmp_path, rated(rows, 0.1, 0.2)), labels_of(tmp_path, rated(rows, 0.1, 0.9))
    assert [(label.rating, label.seen) for label in with_earlier(new, old)] == [(0.1, True), (0.9, False)]


def test_a_later_note_is_kept_and_costs_no_earlier_label(tmp_path, rows):
    old = labels_of(tmp_path, rated(rows, 0.1, 0.2))
    new = labels_of(tmp_path, [row | {"note": "Dull."} for row in rated(rows, 0.1, None)])
    found = [(label.rating, label.note, label.seen) for label in with_earlier(new, old)]
    assert found == [(0.1, "Dull.", True), (0.2, "", True), (None, "Dull.", False)]


def test_rivals_are_never_split(tmp_path, rows):
    labels = labels_of(tmp_path, [row | {"group": f"g{n}"} for n, row in enumerate(rows[:4])])
    assert [label.group for label in with_rivals_together(labels)] == ["g0", "g0", "g2", "g2"]


def test_labels_that_cannot_teach_are_refused(tmp_path, rows):
    with pytest.raises(UsageError, match="4 new labels in 2 groups"):
        check_labels(labels_of(tmp_path, rows[:4]))
    with pytest.raises(UsageError, match="all say the same"):
        check_labels(labels_of(tmp_path, rated(rows, *[1] * 12)))


def test_agreement_by_hand(tmp_path, rows):
    def said(score, **more):
        return Verdict(status="ok", score=score, decision="keep" if score > 0.5 else "reject", **more)

    plain = [{key: value for key, value in row.items() if key != "rating"} for row in rows]
    pair = {"instruction": "A cup.", "candidate_a": "0-1.png", "candidate_b": "0-2.png", "preference": "a"}
    rubrics = [{"question": "Asked?", "label": False}, {"question": "Missing?", "label": False}]
    labels = labels_of(
        tmp_path,
        [plain[0] | {"usable": True}, plain[1] | {"usable": False}, pair, plain[2] | {"rubrics": rubrics}],
    )
    failed = said(0.1, rubrics=(Answer(question="Asked?", probability=0.1),))
    found = measure(tabulate(labels, [[said(0.9)], [said(0.6)], [said(0.5), said(0.5)], [failed]]))
    assert found == {
        "agreement": 0,
        "auc": 1,
        "decision_accuracy": 0.5,
        "pair_accuracy": 0,
        "rubric_accuracy": 0.5,
    }
