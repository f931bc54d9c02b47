from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from sightcheck import metrics as m
from sightcheck.errors import UsageError


def test_decisions_by_hand():
    kept, usable = [1, 1, 1, 0, 0, 0, 0], [1, 1, 0, 1, 1, 0, 0]
    found = [f(kept, usable) for f in (m.precision, m.recall, m.f1, m.accuracy)]
    assert found == pytest.approx([2 / 3, 2 / 4, 4 / 7, 4 / 7])


def test_scores_by_hand():
    scores, usable = [1.0, 0.9, 0.25, 0.25], [1, 0, 1, 0]
    assert m.brier(scores, usable) == pytest.approx((0.81 + 0.5625 + 0.0625) / 4)
    assert m.mae(scores, usable) == pytest.approx(1.9 / 4)
    assert m.calibration_error(scores, usable) == pytest.approx((0.45 + 0.25) / 2)
    assert m.auc(scores, usable) == pytest.approx(2.5 / 4)


def test_correlations_match_scipy_when_values_repeat():
    x, y = np.random.default_rng(0).integers(0, 6, (2, 200))
    assert m.spearman(x, x + y) == pytest.approx(stats.spearmanr(x, x + y).statistic)
    assert m.pearson(x, x + y) == pytest.approx(stats.pearsonr(x, x + y).statistic)


@pytest.mark.parametrize(
    ("statistic", "x", "y", "reason"),
    [
        (m.precision, [0, 0], [1, 0], "no row was kept"),
        (m.recall, [1, 0], [0, 0], "no row is usable"),
        (m.spearman, [0.5] * 3, [1, 2, 3], "every score is the same"),
        (m.pearson, [0.1, 0.2], [1, 2], "fewer than 3"),
        (m.mae, [0.1, 0.9], [1, 5], "0 to 1"),
        (m.auc, [0.1, 0.9], [1, 1], "every label"),
        (m.brier, [], [], "no scored rows"),
    ],
)
def test_an_undefined_metric_says_why(statistic, x, y, reason):
    with pytest.raises(m.UndefinedError, match=reason):
        statistic(x, y)
    estimate = m.interval(statistic, range(len(x)), x, y)
    assert estimate.value is None and reason in estimate.reason


def test_a_missing_score_is_refused():
    with pytest.raises(UsageError, match="None, NaN"):
        m.pair_accuracy([0.5, None], [0.1, 0.2], ["a", "tie"], ties=True)


def test_swapping_sides_changes_nothing_and_equal_scores_earn_nothing():
    a, b, wanted = [0.9, 0.2, 0.5, 0.5, 0.52], [0.1, 0.4, 0.5, 0.5, 0.5], ["a", "a", "b", "tie", "tie"]
    swapped = ["b", "b", "a", "tie", "tie"]
    for rule, expected in (({}, 1 / 3), ({"ties": True}, 2 / 5), ({"ties": True, "margin": 0.05}, 3 / 5)):
        assert m.pair_accuracy(a, b, wanted, **rule) == m.pair_accuracy(b, a, swapped, **rule) == expected


@settings(deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 8), st.integers(0, 6), st.integers(0, 2)), max_size=30),
    st.booleans(),
    st.sampled_from([0, 0.125, 0.3]),
)
def test_rival_accuracy_equals_listing_every_pair(rows, ties, margin):
    rows = [(score / 8, rating, key) for score, rating, key in [*rows, (1, 0, 0), (2, 1, 0)]]
    pairs = [
        (a[0], b[0], "a" if a[1] > b[1] else "b" if a[1] < b[1] else "tie")
        for a, b in combinations(rows, 2)
        if a[2] == b[2]
    ]
    counted = m.rival_accuracy(*zip(*rows, strict=True), ties=ties, margin=margin)
    assert counted == pytest.approx(m.pair_accuracy(*zip(*pairs, strict=True), ties=ties, margin=margin))


def test_five_billion_pairs_are_counted_without_being_listed():
    scores, noise = np.random.default_rng(0).random((2, 100_000))
    tau = stats.kendalltau(scores, scores + noise).statistic
    assert m.rival_accuracy(scores, scores + noise, np.zeros(100_000)) == pytest.approx((1 + tau) / 2)


def test_copies_within_a_group_do_not_narrow_an_interval():
    values = np.random.default_rng(0).normal(size=40)
    once = m.interval(np.mean, range(40), values)
    copied = m.interval(np.mean, np.repeat(range(40), 9), np.repeat(values, 9))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))
    assert once.high - once.low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.15)
    assert m.interval(np.mean, range(40), values, seed=1) != once == m.interval(np.mean, range(40), values)


def test_few_groups_give_no_interval():
    assert m.interval(np.mean, list("aabb"), [1, 2, 3, 4]).model_dump() == {
        "value": 2.5,
        "low": None,
        "high": None,
        "reason": "an interval needs 5 groups",
    }
    one_kept = m.interval(m.precision, range(20), [1] + [0] * 19, [1] * 20)
    assert (one_kept.value, one_kept.low) == (1, None)


def test_pairing_finds_a_gain_that_separate_intervals_hide():
    old = np.random.default_rng(0).normal(size=50)
    new = old + np.random.default_rng(1).normal(0.05, 0.02, 50)
    assert m.interval(np.mean, range(50), new).low < m.interval(np.mean, range(50), old).high
    assert 0 < m.paired_difference(np.mean, range(50), [new], [old]).low < 0.05


def test_folds_and_splits_keep_groups_whole_in_any_row_order():
    groups = np.random.default_rng(0).integers(0, 30, 200).astype(str)
    parts = [*m.folds(groups, 5), m.split(groups, 0.7)]
    for train, held in parts:
        assert not set(groups[train]) & set(groups[held])
        assert sorted([*train, *held]) == list(range(200))
    assert sorted(np.concatenate([held for _, held in parts[:5]])) == list(range(200))
    assert len(parts[5][0]) == pytest.approx(140, abs=7)
    assert set(groups[::-1][m.split(groups[::-1])[0]]) == set(groups[parts[5][0]])
    assert set(m.split(groups, seed=1)[0]) != set(parts[5][0])
    with pytest.raises(UsageError, match="5 folds from 2 groups"):
        m.folds(list("aab"))
    with pytest.raises(UsageError, match="1 groups"):
        m.split(list("aaa"))
