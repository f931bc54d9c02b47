import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sightcheck.metrics import folds, split

GROUPS = st.lists(st.sampled_from("abcdefghij"), max_size=40).map(lambda more: np.array([*more, *"abc"]))
SEED = st.integers(0, 2**32)
SHARE = st.floats(0.01, 0.99)


@given(GROUPS, SHARE, st.integers(2, 3), SEED)
def test_each_row_is_on_one_side_and_no_group_on_both(groups, share, k, seed):
    made = folds(groups, k, seed)
    for first, second in (split(groups, share, seed), *made):
        assert sorted([*first, *second]) == list(range(len(groups)))
        assert len(first) and len(second) and set(groups[first]).isdisjoint(groups[second])
    assert sorted(row for _, held in made for row in held) == list(range(len(groups)))


@given(GROUPS, SHARE, SEED, st.data())
def test_a_seed_gives_the_same_sides_in_any_row_order(groups, share, seed, data):
    def sides(rows):
        return [set(rows[first]) for first, _ in (split(rows, share, seed), *folds(rows, 3, seed))]

    assert sides(np.array(data.draw(st.permutations(list(groups))))) == sides(groups)
