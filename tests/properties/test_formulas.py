import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from sightcheck.judge.formula import FLOOR, Formula, Part, Thresholds
from sightcheck.types import Answer

DIMENSIONS = ("A", "B", "C")
CATEGORY = st.sampled_from((*DIMENSIONS, "Other"))
ROUNDING = 1e-12
RANK = {"reject": 0, "review": 1, "keep": 2}


def answer(category, probability, criterion="Plain"):
    return Answer(question="Is it?", category=category, criterion=criterion, probability=probability)


PROBABILITY = st.floats(0, 1)
ANSWER = st.builds(answer, CATEGORY, PROBABILITY, st.sampled_from(["Plain", "Plain", "Gate"]))
ANSWERS = st.tuples(
    *(st.builds(answer, st.just(name), PROBABILITY) for name in DIMENSIONS), st.lists(ANSWER, max_size=6)
).map(lambda drawn: [*drawn[:-1], *drawn[-1]])
"""With one for each dimension, so that a sum of parts has a total too."""

WEIGHT = st.sampled_from([5e-324, 0.1, 1, 3, 1e15])
NAMES = st.lists(st.sampled_from(DIMENSIONS), min_size=1, unique=True).map(tuple)
PARTS = st.lists(
    st.builds(Part, weight=WEIGHT, gates=st.just(()) | NAMES, mean=NAMES), min_size=1, max_size=3
)
FORMULA = st.builds(
    Formula,
    weights=st.dictionaries(CATEGORY, st.just(0) | WEIGHT),
    gates=st.just(("Gate",)),
    parts=st.just(()) | PARTS.map(tuple),
)
THRESHOLDS = st.sampled_from([None, Thresholds(keep=0, reject=0), Thresholds(keep=0.6, reject=0.3)])


def judged(formula, answers, thresholds=None):
    total = formula.total(answers)
    assume(total is not None)
    return total, formula.decide(answers, total, thresholds)[0]


def with_probability(answers, place, probability):
    place %= len(answers)
    return [
        *answers[:place],
        answers[place].model_copy(update={"probability": probability}),
        *answers[place + 1 :],
    ]


@given(FORMULA, ANSWERS)
def test_scores_lie_between_0_and_1_and_all_met_is_1(formula, answers):
    total, _ = judged(formula, answers)
    assert all(0 <= score <= 1 for score in (total, *formula.categories(answers).values()))
    assert judged(formula, [each.model_copy(update={"probability": 1}) for each in answers]) == (1, "keep")


@given(FORMULA, ANSWERS, st.integers(0, 8), PROBABILITY, THRESHOLDS)
def test_a_worse_answer_never_helps(formula, answers, place, share, thresholds):
    worse = with_probability(answers, place, share * answers[place % len(answers)].probability)
    (total, decision), (lower, stricter) = (judged(formula, each, thresholds) for each in (answers, worse))
    assert lower <= total + ROUNDING and RANK[stricter] <= RANK[decision]


@given(FORMULA, ANSWERS, st.data())
def test_the_order_of_the_rubrics_does_not_matter(formula, answers, data):
    shuffled = data.draw(st.permutations(answers))
    total, decision = judged(formula, answers)
    assert judged(formula, shuffled) == (pytest.approx(total), decision)
    assert formula.categories(shuffled) == pytest.approx(formula.categories(answers))


@given(FORMULA, ANSWERS, CATEGORY, st.floats(0, 0.499), THRESHOLDS)
def test_nothing_buys_back_a_failed_gate(formula, answers, category, probability, thresholds):
    assume(formula.parts or formula.weights.get(category, 1))
    total, decision = judged(formula, [*answers, answer(category, probability, "Gate")], thresholds)
    assert total <= max(probability, FLOOR) + ROUNDING and decision == "reject"


@given(FORMULA, ANSWERS, CATEGORY, st.sampled_from(["Plain", "Gate"]), THRESHOLDS)
def test_an_unchecked_rubric_is_no_score_and_no_pass(formula, answers, category, criterion, thresholds):
    assert formula.total([each.model_copy(update={"probability": None}) for each in answers]) is None
    assume(formula.weights.get(category, 1))
    total, decision = judged(formula, [*answers, answer(category, None, criterion)], thresholds)
    assert total == formula.total(answers) and decision != "keep"


@given(PARTS, ANSWERS)
def test_a_sum_with_an_unknown_dimension_has_no_total(parts, answers):
    formula = Formula(parts=tuple(parts))
    assert formula.total([each for each in answers if each.category != parts[0].mean[0]]) is None
