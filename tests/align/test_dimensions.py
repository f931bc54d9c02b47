"""Teaching a judge of responses."""

from functools import partial

import pytest
from responding import GOAL, GROUNDED, HEDGE, INVENTED, looks, small, street
from teaching import aligner, labels_of

from sightcheck.align import patches, read_labels
from sightcheck.align.labels import write_labels
from sightcheck.align.proposers import fit
from sightcheck.align.tuning import Fitting
from sightcheck.errors import UsageError
from sightcheck.judge import JudgeFolder

CREDULOUS = partial(looks, yes=0.97, no=0.75)
"""It says yes to everything, though more firmly to what is there."""


def rows(folder, label):
    found = []
    for n in range(20):
        street("van", shade=n).save(folder / f"{n}.png")
        row = {"instruction": GOAL, "source": f"{n}.png", "action": [8, 6, 4, 2]}
        responses = (GROUNDED, INVENTED, *[HEDGE, ""][n : n + 1])
        found += [row | {"response": each} | label(each == GROUNDED) for each in responses]
    return found


@pytest.mark.parametrize(
    "label",
    [lambda good: {"ratings": {"ground": int(good)}}, lambda good: {"usable": good}],
    ids=["ground", "usable"],
)
def test_the_taught_folder_scores_as_align_measured_it(tmp_path, label):
    labels, teacher = labels_of(tmp_path, rows(tmp_path, label)), aligner(small(answer=CREDULOUS))
    outcome = teacher.align(labels)
    assert not outcome.refusal and outcome.folder.formulas == JudgeFolder.read("driving").formulas

    outcome.folder.write(tmp_path / "taught")
    samples = [each.samples[0] for each in labels]
    before, after = (small(name, CREDULOUS).score_batch(samples) for name in ("driving", tmp_path / "taught"))
    for real, [replayed] in zip(after, teacher.survey.replay(outcome.folder, labels), strict=True):
        assert real.model_dump(exclude={"judge"}) == replayed.model_dump(exclude={"judge"})
    assert [verdict.decision for verdict in before[:2]] == ["keep", "keep"]
    assert [v.decision == "keep" for v in after] == [each.response == GROUNDED for each in samples]


def test_totals_alone_move_the_dimension_that_explains_them(tmp_path):
    labels = labels_of(tmp_path, rows(tmp_path, lambda good: {"rating": 1 if good else 0.8}))
    labels = [each for each in labels if each.samples[0].response in (GROUNDED, INVENTED)]
    survey = aligner(small(answer=CREDULOUS)).survey
    folder = fit(survey, survey.root, [Fitting.scales], labels)
    before, after = (survey.replay(each, labels[:2]) for each in (survey.root, folder))
    gaps = [good.categories["ground"] - bad.categories["ground"] for [good], [bad] in (before, after)]
    assert gaps[1] > gaps[0]


def test_labels_by_dimension_are_scaled_and_stored(tmp_path):
    labels = labels_of(tmp_path, rows(tmp_path, lambda good: {"ratings": {"ground": 5 if good else 2}}))
    assert [each.ratings for each in labels[:2]] == [{"ground": 1}, {"ground": 0.25}]
    assert read_labels([tmp_path / "labels.jsonl"], scale=(5, 1)).labels[1].ratings == {"ground": 0.75}
    write_labels(labels, tmp_path / "stored.jsonl")
    assert [each.mark for each in read_labels([tmp_path / "stored.jsonl"]).labels] == [e.mark for e in labels]


def test_ratings_of_no_dimension_are_refused(tmp_path):
    labels = labels_of(tmp_path, rows(tmp_path, lambda good: {"ratings": {"truth": int(good)}}))
    with pytest.raises(UsageError, match="dimensions are match, safe"):
        aligner(small()).align(labels)


def test_a_patch_keeps_every_dimension_and_its_checks():
    scope = patches.Scope([JudgeFolder.read("driving")], "reasoning", [], has_writer=False)

    def apply(action, old, *names):
        new = [
            {"category": "ground", "name": n, "description": n, "question": f"Are {n} true?"} for n in names
        ]
        return scope.apply(patches.Patch(reason="", edits=[{"action": action, "old": [old], "new": new}]))

    assert apply("split", "Grounding", "Objects", "Places").routes["ground"].criteria == ("Objects",)
    with pytest.raises(ValueError, match="dimension ground"):
        apply("delete", "Grounding")
    with pytest.raises(ValueError, match="must stay"):
        apply("delete", "One Decision")
