"""Fixed prompts, Single, V1 and V4 side by side, and what each component fixes and breaks."""

import statistics
from collections.abc import Sequence
from functools import partial

import numpy as np
from cold import cold_seconds
from rated import FOLDS, Item, asked, fixed_prompt, score_all, table

from sightcheck import Judge, Verdict
from sightcheck.align.calibrate import with_bank
from sightcheck.judge.arbiter import in_conflict
from sightcheck.judge.case import Bundle, find_route
from sightcheck.judge.close_look import SOURCE as CLOSE_LOOK
from sightcheck.metrics import auc, folds
from sightcheck.types import Answer, Rubric

DEFECT_PROMPT = "Is the result free of glitches, flicker and patches that do not belong, in every frame?"
TIMED = 6


def compare_methods(items: Sequence[Item], judges: Sequence[Judge], v1: Sequence[Verdict]) -> None:
    """`judges[n]` was calibrated without item n's group, and `v1[n]` is its verdict."""
    samples, single = [item.sample for item in items], partial(Judge.load, setting="single")
    prompt = fixed_prompt(samples[0])
    inputs = {
        "Fixed prompt": [asked(sample, prompt) for sample in samples],
        "Defect-specific prompt": [asked(sample, prompt, DEFECT_PROMPT) for sample in samples],
        "Single": samples,
    }
    rows = []
    for name, given in inputs.items():
        scores = [verdict.score for verdict in score_all(single(), given)]
        rows.append(_row(name, items, scores, _kept_out_of_fold(items, scores), single, given))

    as_v4 = {id(j): with_bank(j.with_folder(j.folder.changed(setting="v4")), v1[0].task) for j in judges}
    v4_judges = [as_v4[id(judge)] for judge in judges]
    v4 = [score_all(judge, [sample])[0] for judge, sample in zip(v4_judges, samples, strict=True)]
    for name, verdicts in (("V1", v1), ("V4", v4)):
        kept, make = [v.decision == "keep" for v in verdicts], partial(Judge.load, setting=name.lower())
        rows.append(_row(name, items, [v.score for v in verdicts], kept, make, samples))
    table(["Method", "Precision", "Recall", "AUC", "Seconds a sample"], rows)

    sources = {found.source for verdict in v1 for answer in verdict.rubrics for found in answer.evidence}
    experts = sorted(sources - set(judges[0].folder.probes) - {"model"})
    effects = [("V1", name, *_effect(name, items, judges, v1)) for name in experts]
    effects += [("V4", name, *_effect(name, items, v4_judges, v4)) for name in (CLOSE_LOOK, "arbiter")]
    table(["Setting", "Component", "Decisions fixed", "Decisions broken"], effects)
    added = sum(len(after.rubrics) - len(before.rubrics) for before, after in zip(v1, v4, strict=True))
    print(f"Gap review added {added} rubrics.\n")


def _row(name, items, scores, kept, make_judge, samples) -> list[str]:
    usable, kept = np.array([item.target > 0.5 for item in items]), np.array(kept)
    timed = [sample for sample, good in zip(samples, usable, strict=True) if good][:TIMED]
    precision = f"{usable[kept].mean():.2f}" if kept.any() else "none kept"
    seconds = statistics.median(cold_seconds(make_judge, timed))
    return [name, precision, f"{kept[usable].mean():.2f}", f"{auc(scores, usable):.2f}", f"{seconds:.1f}"]


def _kept_out_of_fold(items: Sequence[Item], scores: Sequence[float]) -> np.ndarray:
    """An uncalibrated method gets the threshold with the best F1 on the other folds."""
    found, usable = np.array(scores), np.array([item.target > 0.5 for item in items])
    kept = np.zeros(len(items), bool)
    for train, held in folds([item.group for item in items], FOLDS):
        above = found[train] >= found[train, None]
        f1 = (above & usable[train]).sum(axis=1) / (above.sum(axis=1) + usable[train].sum())
        kept[held] = found[held] >= found[train][f1.argmax()]
    return kept


def _effect(component, items, judges, verdicts) -> tuple[int, int]:
    """Decisions that are right only with the component, and those that are wrong only with it."""
    fixed = broken = 0
    for item, judge, verdict in zip(items, judges, verdicts, strict=True):
        usable = item.target > 0.5
        right = (verdict.decision == "keep") == usable
        right_without = (without(judge, verdict, {component}).decision == "keep") == usable
        fixed += right and not right_without
        broken += right_without and not right
    return fixed, broken


def without(judge: Judge, verdict: Verdict, components: set[str]) -> Verdict:
    """The verdict as it would be had these experts, the close look or the arbiter not spoken."""

    def redo(answer: Answer) -> Answer:
        name, route = find_route(judge.folder.routes, answer, verdict.task)
        evidence = [found for found in answer.evidence if found.source not in components]
        probed = [found for found in evidence if found.source not in (*route.experts, CLOSE_LOOK)]
        pooled = probed and probed[0].source != "model"
        bundle = Bundle(
            Rubric(**{field: getattr(answer, field) for field in Rubric.model_fields}),
            route,
            judge.folder.probes["question"],
            judge.calibration(verdict.task).pools[name] if pooled else None,
            measured=[found for found in evidence if found.source in route.experts],
            probed=probed,
            close_look=next((found for found in evidence if found.source == CLOSE_LOOK), None),
        )
        if "arbiter" in answer.note and "arbiter" not in components and in_conflict(bundle):
            bundle.ruling = bundle.experts_say if "believed the experts" in answer.note else bundle.model_says
        return bundle.answer()

    answers = [redo(answer) for answer in verdict.rubrics]
    kept = tuple(
        new for new, old in zip(answers, verdict.rubrics, strict=True) if new.evidence or not old.evidence
    )
    return judge.rescore(verdict.model_copy(update={"rubrics": kept}))
