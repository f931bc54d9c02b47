"""Answer every probe that a route offers once, then calibrate on those answers with no model."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sightcheck.align.fit import fit_pools, fit_thresholds
from sightcheck.errors import UsageError
from sightcheck.judge import Judge
from sightcheck.judge.calibration import Calibration, Pool, TaskCalibration
from sightcheck.judge.case import find_route
from sightcheck.judge.folder import kind_of
from sightcheck.judge.formula import Thresholds
from sightcheck.types import Task, Verdict

USABLE = 0.7
"""A target of at least this counts as usable."""
FEWEST_ANSWERS = 15
"""A route that answered fewer rubrics than this keeps the pool that it had."""


@dataclass(frozen=True)
class Labelled:
    verdict: Verdict
    """From the judge that `with_bank` gives."""
    target: float
    """What its score should be, in 0..1."""
    importance: float = 1.0


def bank(judge: Judge, task: Task) -> dict[str, Sequence[str]]:
    """The probes that each route offers for a task. Only an edit has a changed region."""
    views = {"rubric", "candidate", "change" if kind_of(task) == "editing" else "clip" * ("video" in task)}
    probes = judge.folder.probes
    # A picture that a clip starts from is no "before" to subtract.
    probes = {name: probe for name, probe in probes.items() if kind_of(task) == "editing" or not probe.gain}
    offered = {
        name: [p for p in r.probes if p in probes and probes[p].view in views]
        for name, r in judge.folder.routes.items()
    }
    return {name: chosen for name, chosen in offered.items() if chosen}


def with_bank(judge: Judge, task: Task) -> Judge:
    """The judge, asking every probe of the bank. Those that it did not ask before have weight 0."""
    old = judge.calibration(task) or TaskCalibration(thresholds=Thresholds(keep=USABLE, reject=0.5))
    pools = dict(old.pools)
    for name, probes in bank(judge, task).items():
        pool = pools.get(name) or Pool(weights={probes[0]: 1})
        pools[name] = pool.model_copy(update={"weights": dict.fromkeys(probes, 0.0) | pool.weights})
    return with_calibration(judge, task, TaskCalibration(thresholds=old.thresholds, pools=pools))


def calibrate(judge: Judge, task: Task, labelled: Sequence[Labelled], fixed: Collection[str] = ()) -> Judge:
    """The judge, with this task's thresholds and pools fitted afresh, but for the `fixed` routes."""
    verdicts, targets = [each.verdict for each in labelled], [each.target for each in labelled]
    if failed := next((verdict for verdict in verdicts if verdict.score is None), None):
        raise UsageError(f"A sample that was not scored cannot be calibrated on: {failed.error}")
    answered = Counter(find_route(judge.folder.routes, a, task)[0] for v in verdicts for a in v.rubrics)
    routes = {
        name: probes
        for name, probes in bank(judge, task).items()
        if answered[name] >= FEWEST_ANSWERS and name not in fixed
    }
    fitted = fit_pools(judge.folder, task, verdicts, targets, routes, [each.importance for each in labelled])
    pools = (old.pools if (old := judge.calibration(task)) else {}) | fitted
    pooled = with_calibration(
        judge, task, TaskCalibration(thresholds=Thresholds(keep=0, reject=0), pools=pools)
    )
    scores = [pooled.recalibrate(verdict).score or 0.0 for verdict in verdicts]
    thresholds = fit_thresholds(scores, [target >= USABLE for target in targets])
    return with_calibration(judge, task, TaskCalibration(thresholds=thresholds, pools=pools))


def with_calibration(judge: Judge, task: Task, fitted: TaskCalibration) -> Judge:
    """Other tasks keep their calibration, if it is this model's."""
    old = judge.folder.calibration
    others = {name: each for name, each in old.tasks.items() if judge.calibration(name)} if old else {}
    calibration = Calibration(
        model=judge.folder.name_of(judge.model),
        bit_strings=judge.answers_in_bits,
        tasks=others | {task: fitted},
    )
    return judge.with_folder(judge.folder.model_copy(update={"calibration": calibration}))
