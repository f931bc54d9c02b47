import numpy as np
import pytest

from sightcheck.metrics.threshold import choose_threshold


def test_clean_labels_give_the_most_lenient_threshold_that_holds():
    scores = np.linspace(1, 0, 400)
    chosen = choose_threshold(scores, np.arange(400) < 200, 0.9)
    assert chosen.promised and chosen.bound == 0.9
    assert chosen.usable == 200 and 205 < chosen.kept < 222
    assert np.sum(scores >= chosen.value) == chosen.kept


def test_too_few_labels_promise_nothing():
    chosen = choose_threshold([0.9, 0.8, 0.7, 0.2], [True, True, True, False], 0.9)
    assert (chosen.promised, chosen.kept, chosen.usable) == (False, 3, 3)
    assert chosen.value == 0.7 and choose_threshold([0.8], [True], 0.9).value == 0.8
    assert chosen.needed == 29  # 0.9 ** 29 < 0.05 < 0.9 ** 28
    assert chosen.bound == pytest.approx((0.05 / 4) ** (1 / 3))
    assert [choose_threshold(range(n), [True] * n, 0.9).promised for n in (28, 29)] == [False, True]


def test_one_early_mistake_does_not_end_the_search():
    usable = np.arange(400) < 300
    usable[:2] = False
    assert choose_threshold(np.linspace(1, 0, 400), usable, 0.9).kept > 300


def test_equal_scores_are_never_split():
    chosen = choose_threshold([1.0] * 100, [True, False] * 50, 0.9)
    assert (chosen.promised, chosen.kept, chosen.usable) == (False, 100, 50)


@pytest.mark.parametrize(
    ("chance", "least_promised"),
    [
        (lambda score: np.full_like(score, 0.795), 0),  # just short at every threshold: the hardest case
        (lambda score: np.minimum(1.3 * score, 1), 0.9),
        (lambda score: 0.78 + 0.1 * np.sin(15 * score), 0),
    ],
)
def test_false_promises_are_as_rare_as_stated(chance, least_promised):
    random, grid = np.random.default_rng(0), np.linspace(0, 1, 2001)
    promises = broken = 0
    for _ in range(1000):
        scores = random.random(300)
        chosen = choose_threshold(scores, random.random(300) < chance(scores), 0.8)
        promises += chosen.promised
        broken += chance(grid[grid >= chosen.value - 1e-3]).mean() < chosen.bound
    assert broken <= 50
    assert promises >= 1000 * least_promised
