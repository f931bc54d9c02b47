import pytest

from sightcheck.judge.formula import Formula, Thresholds
from sightcheck.types import Answer

FORMULA = Formula(weights={"Edit": 3, "Keep": 1}, gates=("Gate",))
THRESHOLDS = Thresholds(keep=0.7, reject=0.5)


def answer(category, probability, criterion="Plain"):
    return Answer(question=f"{category}?", category=category, criterion=criterion, probability=probability)


def test_the_total_is_a_weighted_geometric_mean_times_the_gates():
    answers = [answer("Edit", 0.9), answer("Edit", 0.4), answer("Keep", 0.8), answer("Keep", 0.5, "Gate")]
    assert FORMULA.total(answers) == pytest.approx(0.6**0.75 * 0.8**0.25 * 0.5)
    assert FORMULA.categories(answers) == pytest.approx({"Edit": 0.6, "Keep": 0.4})


def test_weight_zero_takes_out_a_category_and_its_gates():
    formula = Formula(weights={"Keep": 0}, gates=("Gate",))
    answers = [answer("Edit", 0.9), answer("Keep", 0.01, "Gate")]
    assert formula.total(answers) == pytest.approx(0.9)
    assert formula.decide(answers, 0.9, THRESHOLDS) == ("keep", "")


def test_nothing_answered_is_no_score():
    assert FORMULA.total([answer("Edit", None)]) is None


@pytest.mark.parametrize(
    ("answers", "thresholds", "decision"),
    [
        ([answer("Edit", 0.75)], THRESHOLDS, "keep"),
        ([answer("Edit", 0.6)], THRESHOLDS, "review"),
        ([answer("Edit", 0.45)], THRESHOLDS, "reject"),
        ([answer("Edit", 0.99), answer("Keep", None)], THRESHOLDS, "review"),
        ([answer("Edit", 0.99), answer("Keep", 0.15)], Thresholds(keep=0, reject=0), "reject"),
        ([answer("Edit", 0.99), answer("Keep", 0.45, "Gate")], Thresholds(keep=0, reject=0), "reject"),
        ([answer("Edit", 0.75), answer("Keep", 0.75)], None, "keep"),
        ([answer("Edit", 0.99), answer("Keep", 0.5)], None, "review"),
        ([answer("Edit", 0.99), answer("Keep", 0.1)], None, "reject"),
    ],
)
def test_decisions(answers, thresholds, decision):
    decided, reason = FORMULA.decide(answers, FORMULA.total(answers), thresholds)
    assert decided == decision
    assert bool(reason) == (decision != "keep")


def test_weights_too_large_to_add_up_are_refused():
    with pytest.raises(ValueError, match="less than or equal"):
        Formula(weights={"Edit": 1e308, "Keep": 1e308})
