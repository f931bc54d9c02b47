from dataclasses import replace

import pytest

from sightcheck.errors import UsageError
from sightcheck.metrics import EvalRow, compare, evaluate
from sightcheck.types import Answer, Rubric, Verdict

ERROR = Verdict(status="error", error="b.png does not exist")


def verdict(score, judge="j1", **odds):
    if score is None:
        return ERROR
    answers = [Answer(question=question, probability=p) for question, p in odds.items()]
    decision = "keep" if score >= 0.6 else "review" if score >= 0.4 else "reject"
    return Verdict(status="ok", score=score, decision=decision, rubrics=answers, judge=judge)


def pairs(*triples, **fields):
    return [
        EvalRow(str(n), [verdict(a), verdict(b)], preference=wanted, **fields)
        for n, (a, b, wanted) in enumerate(triples)
    ]


def summary(evaluation, name):
    metric = evaluation.metrics[name]
    return metric.value, metric.n, metric.missing


def test_six_pairs_with_two_ties_and_a_missing_file():
    found = evaluate(
        pairs(
            (0.9, 0.1, "a"),
            (0.2, 0.7, "b"),
            (0.3, 0.8, "a"),
            (0.5, 0.5, "tie"),
            (0.6, 0.4, "tie"),
            (0.9, None, "a"),
        )
    )
    assert summary(found, "pair_accuracy") == (2 / 3, 3, 1)
    assert summary(found, "pair_accuracy_with_ties") == (3 / 5, 5, 1)
    assert found.coverage.model_dump() == {"rows": 6, "scored": 5, "errors": {"5": ERROR.error}}
    assert found.judge == "j1"


def test_two_errors_are_not_a_tie():
    found = evaluate(pairs((None, None, "tie")))
    assert summary(found, "pair_accuracy_with_ties") == (None, 0, 1)
    assert found.metrics["pair_accuracy_with_ties"].reason


def test_a_set_is_right_only_when_all_its_pairs_are():
    def ranked(name, x, y, z):
        scores = {"x": x, "y": y, "z": z}
        return [
            EvalRow(
                name + a + b,
                [verdict(scores[a]), verdict(scores[b])],
                preference="a",
                rivals=name,
                candidates=(a, b),
            )
            for a, b in ("xy", "xz", "yz")
        ]

    found = evaluate([*ranked("p", 0.9, 0.5, 0.1), *ranked("q", 0.9, 0.1, 0.5), *ranked("r", 0.9, 0.5, None)])
    assert summary(found, "pair_accuracy") == (6 / 7, 7, 2)
    assert summary(found, "pair_set_accuracy/K=3") == (0.5, 2, 1)


def test_rated_rivals():
    table = [("p", 0.9, 3), ("p", 0.2, 2), ("p", 0.5, 1), ("q", 0.4, 5), ("q", 0.4, 4), ("r", 0.1, 5)]
    table += [("s", 0.7, 2), ("s", 0.7, 2), ("s", None, 1)]
    rows = [EvalRow(str(n), [verdict(s)], rating=r, rivals=key) for n, (key, s, r) in enumerate(table)]
    found = evaluate(rows)
    assert summary(found, "rival_accuracy") == (2 / 4, 4, 2)
    assert summary(found, "rival_accuracy_with_ties") == (3 / 5, 5, 2)
    assert summary(found, "best_of_k_accuracy") == (1 / 2, 2, 1)
    assert found.metrics["mae"].value is None
    assert evaluate(reversed(rows)) == found


def test_review_is_not_kept_and_an_error_is_not_a_rejection():
    table = [(0.9, True), (0.8, False), (0.5, True), (0.1, False), (None, False), (0.9, None)]
    found = evaluate(EvalRow(str(n), [verdict(s)], usable=u) for n, (s, u) in enumerate(table))
    for name in ("precision", "recall", "f1", "accuracy"):
        assert summary(found, name) == (0.5, 4, 1)
    assert "spearman" not in found.metrics


def test_a_perfect_small_set_claims_no_certainty():
    found = evaluate(EvalRow(str(n), [verdict(0.9)], usable=True) for n in range(10)).metrics["precision"]
    assert (found.value, found.low, found.high) == (1, None, None)


def test_labelled_rubrics():
    labels = [Rubric(question=q, criterion=c, label=True) for q, c in ("aX", "bX", "cY", "dY")]
    found = evaluate([EvalRow("1", [verdict(0.5, a=0.9, b=0.1, c=0.7, d=None)], rubrics=labels)])
    assert summary(found, "rubric_accuracy") == (2 / 3, 3, 1)
    assert summary(found, "rubric_accuracy/X") == (0.5, 2, 0)


@pytest.mark.parametrize(
    ("said", "usable", "labels", "cause"),
    [
        (verdict(0.9, a=0.9), False, {"a": False}, "wrong_judgement"),
        (verdict(0.9, a=0.9), False, {"a": True}, "missing_rubric"),
        (verdict(0.9, a=0.9), False, {"b": False}, "missing_rubric"),
        (verdict(0.7, a=0.9, b=0.3), False, {"b": False}, "aggregation"),
        (verdict(0.7, a=0.9, b=0.3), False, {}, "aggregation"),
        (verdict(0.9, a=0.9), False, {}, "unattributed"),
        (verdict(0.1, a=0.1), True, {}, "wrong_judgement"),
        (verdict(0.1, a=0.1), True, {"a": False}, "aggregation"),
        (verdict(0.55, a=0.55), True, {}, "aggregation"),
        (verdict(0.5, a=0.9, b=None), True, {}, "missing_rubric"),
        (verdict(0.9, a=0.9), True, {}, None),
        (ERROR, True, {}, None),
    ],
)
def test_a_wrong_decision_has_one_cause(said, usable, labels, cause):
    rubrics = [Rubric(question=question, label=label) for question, label in labels.items()]
    failures = evaluate([EvalRow("1", [said], usable=usable, rubrics=rubrics)]).failures
    assert [name for name, ids in failures.items() if ids] == ([cause] if cause else [])


def test_a_wrong_order_has_one_cause():
    rows = [
        EvalRow("1", [verdict(0.2, x=0.1), verdict(0.8, x=0.9)], preference="a"),
        EvalRow("2", [verdict(0.7, x=0.4), verdict(0.6, x=0.9)], preference="b"),
        EvalRow("3", [verdict(0.8, x=0.8), verdict(0.9, x=0.9)], preference="a"),
    ]
    assert evaluate(rows).failures == {
        "missing_rubric": [],
        "wrong_judgement": ["1"],
        "aggregation": ["2"],
        "unattributed": ["3"],
    }


def test_judges_are_compared_on_the_rows_both_scored():
    def results(judge, wrong, broken):
        scores = [None if n == broken else 0.9 if (n % 2 == 0) != (n in wrong) else 0.1 for n in range(42)]
        return [EvalRow(f"{n:02}", [verdict(s, judge)], usable=n % 2 == 0) for n, s in enumerate(scores)]

    new, old = results("new", {0}, 40), results("old", {*range(1, 14), 40}, 41)
    found = compare(new, reversed(old))
    gain = found.differences["accuracy"]
    assert (gain.first, gain.second, gain.n, gain.missing) == (39 / 40, 27 / 40, 40, 2)
    assert 0 < gain.low < gain.value == pytest.approx(0.3)
    assert (len(found.fixed), found.broken, found.scored_by_both) == (13, ["00"], 40)
    assert found.first.data == found.second.data
    with pytest.raises(UsageError, match="row '00'"):
        compare(new, [replace(old[0], usable=False), *old[1:]])


def test_mixed_judges_and_repeated_ids_are_refused():
    with pytest.raises(UsageError, match="mix judges"):
        evaluate([EvalRow("1", [verdict(0.5, "j1")]), EvalRow("2", [verdict(0.5, "j2")])])
    with pytest.raises(UsageError, match="same id"):
        evaluate([EvalRow("1", [ERROR])] * 2)
