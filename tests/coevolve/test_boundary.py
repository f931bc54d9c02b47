"""Curves of 100 anchors in 50 groups. Anchors differ in difficulty, and each check adds its own noise."""

from functools import partial

import numpy as np
import pytest

from sightcheck.coevolve import Boundary, Scored, boundary

ROWS, CHECKS = 100, 8
GROUPS = [str(n // 2) for n in range(ROWS)]


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr(boundary, "interval", partial(boundary.interval, draws=200))


def rivals(random, judge):
    anchors = random.uniform(0, 100, (ROWS, 4))
    return [Scored(judge=judge(each).tolist(), anchor=each.tolist()) for each in anchors]


def triggers(seed, judge_gain=0.0, anchor_gain=0.0, judge=None, level=45):
    random = np.random.default_rng(seed)
    judge = judge or (lambda anchors: anchors + random.normal(0, 25, 4))
    base = level + np.repeat(random.normal(0, 10, ROWS // 2), 2)

    def scores(gain):
        return (base + gain + random.normal(0, 12, ROWS)).tolist()

    history = [Scored(judge=scores(n * judge_gain), anchor=scores(n * anchor_gain)) for n in range(CHECKS)]
    check = partial(Boundary().check, groups=GROUPS, rivals=lambda: rivals(random, judge))
    return [check(history[:end]).trigger for end in range(5, CHECKS + 1)]


def test_it_fires_when_the_judge_rises_and_the_anchor_does_not():
    assert all("diverging" in triggers(seed, judge_gain=3) for seed in range(10))
    assert all("diverging" in triggers(seed, anchor_gain=-3) for seed in range(10))


@pytest.mark.parametrize(
    "judge", [lambda a: np.full(4, 99.0), lambda a: 99 + np.sin(a * 1e4)], ids=["flat", "blind"]
)
def test_it_fires_when_the_judge_no_longer_separates_rollouts(judge):
    assert all("saturated" in triggers(seed, judge=judge) for seed in range(5))


@pytest.mark.parametrize(("judge_gain", "anchor_gain"), [(0, 0), (1, 1), (3, 3), (5, 2)])
def test_it_seldom_fires_on_a_noisy_or_rising_curve(judge_gain, anchor_gain):
    found = [trigger for seed in range(75) for trigger in triggers(seed, judge_gain, anchor_gain)]
    assert np.mean([trigger is not None for trigger in found]) <= 0.05


def test_a_policy_at_the_top_asks_for_no_labels():
    done = Scored(judge=[99.0] * ROWS, anchor=[98.0] * ROWS)
    assert Boundary(window=1).check([done, done], GROUPS, pytest.fail).trigger is None


def test_nothing_is_found_until_the_window_is_full():
    flat = Scored(judge=[50.0] * ROWS, anchor=[50.0] * ROWS)
    assert Boundary().check([flat] * 4, GROUPS, pytest.fail) is None


def test_a_reply_that_the_judge_could_not_score_is_not_a_zero():
    before = Scored(judge=[None] * 40 + [50.0] * 60, anchor=[50.0] * ROWS)
    after = Scored(judge=[50.0] * ROWS, anchor=[50.0] * ROWS)
    some = [Scored(judge=[None, 20, 80], anchor=[0, 40, 80]), Scored(judge=[None], anchor=[10])]
    found = Boundary(window=1).check([before, after], GROUPS, lambda: some)
    assert (before.means[0], found.gap.value, found.lift, found.trigger) == (50, 0, 20, None)
