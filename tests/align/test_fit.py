import numpy as np
import pytest
from scripted import ScriptedModel

from sightcheck import Evidence, Judge, Verdict
from sightcheck.align.calibrate import Labelled, calibrate
from sightcheck.align.fit import fit_thresholds
from sightcheck.errors import UsageError
from sightcheck.judge.calibration import sigmoid
from sightcheck.types import Answer


def verdict(**log_odds):
    evidence = [Evidence(source=name, probability=sigmoid(value)) for name, value in log_odds.items()]
    answer = Answer(
        question="?", category="Prompt Alignment", criterion="Subject", probability=0.5, evidence=evidence
    )
    return Verdict(status="ok", score=0.5, task="text-to-image", rubrics=[answer])


def test_a_fit_weighs_the_probe_that_tells_and_never_one_that_misleads():
    truth, noise = np.random.default_rng(0).normal(0, 2, (2, 200))
    rows = [
        Labelled(verdict(shows=n, describes=t, match=-t), sigmoid(t))
        for t, n in zip(truth, noise, strict=True)
    ]
    judge = calibrate(Judge.load(model=ScriptedModel()), "text-to-image", rows)
    weights = judge.calibration("text-to-image").pools["content"].weights
    assert weights["describes"] > 0.5 > 0.05 > weights.get("shows", 0)
    assert "match" not in weights
    scores = [judge.recalibrate(row.verdict).score for row in rows]
    targets = [row.target for row in rows]
    assert np.corrcoef(scores, targets)[0, 1] > 0.98
    assert np.mean(scores) == pytest.approx(np.mean(targets), abs=0.02)
    assert judge.calibration("image-edit") is None, "another model's calibration was carried over"


def test_a_failure_is_never_fitted_as_a_score():
    rows = [Labelled(verdict(shows=1), 0.9), Labelled(Verdict(status="error", error="cut short"), 0.9)]
    with pytest.raises(UsageError, match="cut short"):
        calibrate(Judge.load(model=ScriptedModel()), "text-to-image", rows)


def test_thresholds_fall_where_usable_becomes_likelier_than_not():
    random = np.random.default_rng(0)
    scores = random.random(2000)
    thresholds = fit_thresholds(scores, [random.random() < sigmoid(14 * (score - 0.6)) for score in scores])
    assert (thresholds.reject, thresholds.keep) == pytest.approx((0.6, 0.65), abs=0.02)
