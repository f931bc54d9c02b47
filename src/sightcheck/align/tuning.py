"""Fit a judge's numbers to labels on surveyed answers: standards, pools, category weights and thresholds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sightcheck.align import bank
from sightcheck.align.calibrate import Labelled, calibrate, with_calibration
from sightcheck.align.calibrate import bank as offered_probes
from sightcheck.align.editing import with_formula
from sightcheck.align.fit import Floats, fit_thresholds
from sightcheck.align.labels import Label
from sightcheck.align.scales import fit_scales
from sightcheck.align.scoring import sees_one_picture
from sightcheck.align.survey import Survey, with_own_question
from sightcheck.judge import Judge, JudgeFolder
from sightcheck.judge.calibration import Pool, TaskCalibration, logit
from sightcheck.judge.case import find_route
from sightcheck.judge.folder import kind_of
from sightcheck.judge.formula import CLEARLY_FAILED, FLOOR, Formula, Thresholds
from sightcheck.types import Task, Verdict

GOOD, BAD = 0.85, 0.3
"""The scores to aim at, for a label that says only better or worse."""
FEWEST = 8
"""A task with fewer labelled samples keeps its numbers."""
STANDARD_ERRORS = (2.0, 3.0, 3.0)
"""How clear each next standard's use must be. The gate tests the first; the others ride in with it."""
LEAST_WEIGHT = 0.02
"""Weight 0 would take a category's gates out with it."""
MARGIN = 0.3
"""In log-odds: how far the worst good sample stays above failing a rubric."""


@dataclass(frozen=True)
class Fitting:
    """Each step takes a folder and gives another, for one task."""

    survey: Survey
    task: Task
    labels: Sequence[Label]
    importance_of_seen: float = 1.0

    def standards(self, folder: JudgeFolder) -> JudgeFolder:
        """Take on, one at a time, the standards that best explain what the scores so far do not."""
        verdicts, targets = self._said(folder), self._targets()
        raw = [verdict for each in self.survey.raw(self.labels) for verdict in each]
        known = [np.ones(len(raw)), np.array([verdict.score for verdict in verdicts])]
        offered = {each.name: each for each in bank.on_offer(folder, self.task)}
        signals = [(name, signal) for name in offered for signal in _signals(raw, name)]
        whole = sum(folder.formula(self.task).weights.get(name, 1) for name in verdicts[0].categories)
        for needed in STANDARD_ERRORS:
            merits = [_partial_correlation(signal, targets, known) for _, signal in signals]
            if max(merits, default=0) * np.sqrt(len(raw)) < needed:
                break
            name, signal = signals[int(np.argmax(merits))]
            known.append(signal)
            signals = [each for each in signals if each[0] != name]
            folder = bank.with_standards(folder, [self.task], [offered[name]])
            folder = with_formula(
                folder, kind_of(self.task), {name: round(whole * max(merits) / max(1 - max(merits), 0.25), 2)}
            )
        return folder

    def pools(self, folder: JudgeFolder) -> JudgeFolder:
        if folder.setting == "single":
            return folder
        asked = zip(self.labels, self.survey.asked(folder, self.labels), strict=True)
        verdicts = [_with_labels(verdict, label) for label, each in asked for verdict in each]
        labelled = [
            Labelled(*each) for each in zip(verdicts, self._targets(), self._importance(), strict=True)
        ]
        return calibrate(with_own_question(self._judge(folder)), self.task, labelled).folder

    def pools_halfway(self, folder: JudgeFolder) -> JudgeFolder:
        """Where the old judge was already near, few labels do better to correct it than to replace it."""
        old, new = self._judge(folder), self._judge(self.pools(folder))
        before, after = old.calibration(self.task), new.calibration(self.task)
        if after is None:
            return folder
        plain = {
            route: Pool(weights={probes[0] if sees_one_picture(old) else "question": 1})
            for route, probes in offered_probes(new, self.task).items()
        }
        olds = plain | (before.pools if before else {})
        pools = {route: _halfway(olds[route], pool) for route, pool in after.pools.items()}
        return with_calibration(new, self.task, after.model_copy(update={"pools": pools})).folder

    def scales(self, folder: JudgeFolder) -> JudgeFolder:
        if folder.setting == "single":
            return folder
        judge = self._judge(folder)
        old = judge.calibration(self.task) or TaskCalibration(thresholds=Thresholds(keep=GOOD, reject=BAD))
        scales = fit_scales(folder, self.task, self._said(folder), self.labels, self._importance())
        fitted = old.model_copy(update={"scales": old.scales | scales})
        return with_calibration(judge, self.task, fitted).folder

    def weights(self, folder: JudgeFolder) -> JudgeFolder:
        formula = folder.formula(self.task)
        weights = fit_weights(formula, self._said(folder), self._targets(), self._importance())
        return with_formula(folder, kind_of(self.task), weights)

    def spare_the_good(self, folder: JudgeFolder) -> JudgeFolder:
        """A pool is fitted to move the total, but one low rubric rejects. Raise any that fails the good."""
        judge = self._judge(folder)
        if (old := judge.calibration(self.task)) is None:
            return folder
        odds = defaultdict(list)
        for verdict, good in zip(self._said(folder), self._good(), strict=True):
            for answer in verdict.rubrics if good else ():
                route, _ = find_route(folder.routes, answer, self.task)
                pool, found = old.pools.get(route), {evidence.source for evidence in answer.evidence}
                if pool and found >= pool.weights.keys():
                    odds[route, answer.criterion].append(
                        logit(pool.probability(answer.criterion, answer.evidence))
                    )
        pools = dict(old.pools)
        for (route, criterion), found_odds in odds.items():
            failing = 0.5 if criterion in folder.formula(self.task).gates else CLEARLY_FAILED
            if (short := logit(failing) + MARGIN - float(np.quantile(found_odds, 0.02))) > 0:
                pools[route] = _raised(pools[route], criterion, short)
        return with_calibration(judge, self.task, old.model_copy(update={"pools": pools})).folder

    def thresholds(self, folder: JudgeFolder) -> JudgeFolder:
        # A cautious fit leaves scores close together, and a threshold must still tell them apart.
        scores = np.array([verdict.score for verdict in self._said(folder)])
        low, span = scores.min(), max(np.ptp(scores), 1e-3)
        cuts = fit_thresholds(((scores - low) / span).tolist(), self._good()).model_dump()
        fitted = Thresholds(**{name: round(min(low + cut * span, 1), 4) for name, cut in cuts.items()})
        if folder.thresholds or folder.setting == "single":
            return folder.model_copy(update={"thresholds": fitted})
        judge = self._judge(folder)
        old = judge.calibration(self.task) or TaskCalibration(thresholds=fitted)
        return with_calibration(judge, self.task, old.model_copy(update={"thresholds": fitted})).folder

    def _judge(self, folder: JudgeFolder) -> Judge:
        return self.survey.scores.judge.with_folder(folder)

    def _said(self, folder: JudgeFolder) -> list[Verdict]:
        return [verdict for verdicts in self.survey.replay(folder, self.labels) for verdict in verdicts]

    def _targets(self) -> Floats:
        return np.array([target for label in self.labels for target in targets(label)])

    def _importance(self) -> Floats:
        return np.array([self.importance_of_seen if e.seen else 1.0 for e in self.labels for _ in e.samples])

    def _good(self) -> list[bool]:
        """Where a label does not say what is good enough, the old judge's decision stands."""
        good, dimensions = [], set(self.survey.root.formula(self.task).dimensions)
        for label, verdicts in zip(
            self.labels, self.survey.replay(self.survey.root, self.labels), strict=True
        ):
            said = label.is_good
            if said is None and dimensions and dimensions <= label.ratings.keys():
                said = True  # Every dimension is rated, and none is failed.
            good += [verdict.decision != "reject" if said is None else said for verdict in verdicts]
        return good


def by_task(survey: Survey, labels: Sequence[Label], importance_of_seen: float = 1.0) -> list[Fitting]:
    tasks = defaultdict(list)
    for label, verdicts in zip(labels, survey.replay(survey.root, labels), strict=True):
        if label.is_measurable and verdicts[0].task and all(v.score is not None for v in verdicts):
            tasks[verdicts[0].task].append(label)
    fittings = (Fitting(survey, task, some, importance_of_seen) for task, some in tasks.items())
    return [each for each in fittings if sum(len(label.samples) for label in each.labels) >= FEWEST]


def targets(label: Label) -> list[float]:
    """What each of a label's samples should score."""
    if label.preference:
        return {"a": [GOOD, BAD], "b": [BAD, GOOD], "tie": [(GOOD + BAD) / 2] * 2}[label.preference]
    if label.rating is not None:
        return [label.rating]
    return [{True: GOOD, False: BAD, None: (GOOD + BAD) / 2}[label.is_good]]


def fit_weights(
    formula: Formula, verdicts: Sequence[Verdict], wanted: Floats, importance: Floats
) -> dict[str, float]:
    """Category weights under which totals correlate best with the targets, held back towards the old ones."""
    names = sorted({a.category for v in verdicts for a in formula.counted(v.rubrics)})
    logs, present = np.zeros((2, len(verdicts), len(names)))
    gated, even = np.zeros(len(verdicts)), Formula(gates=formula.gates)
    for n, verdict in enumerate(verdicts):
        counted = formula.counted(verdict.rubrics)
        for answer, exponent in zip(counted, even.exponents(counted), strict=True):
            term = exponent * np.log(max(answer.probability or 0, FLOOR))
            if answer.criterion in formula.gates:
                gated[n] += term
            else:
                logs[n, names.index(answer.category)] += term
                present[n, names.index(answer.category)] += exponent
    old = np.array([formula.weights.get(name, 1.0) for name in names])

    def loss(steps: Floats) -> float:
        weights = old * np.exp(steps)
        totals = np.exp(gated + logs @ weights / np.maximum(present @ weights, 1e-12))
        (spread, shared), (_, wanted_spread) = np.cov(totals, wanted, aweights=importance)
        correlation = shared / np.sqrt(spread * wanted_spread + 1e-18)
        return float(-importance.sum() * correlation * abs(correlation) + steps @ steps) / 2

    weights = old * np.exp(minimize(loss, np.zeros(len(names)), method="L-BFGS-B").x)
    return {name: round(max(float(w), LEAST_WEIGHT), 2) for name, w in zip(names, weights, strict=True)}


def _signals(verdicts: Sequence[Verdict], criterion: str) -> list[Floats]:
    """Each probe's standardised log-odds, and their sum. A sample that was not asked is average."""
    odds: dict[str, Floats] = defaultdict(lambda: np.full(len(verdicts), np.nan))
    for n, verdict in enumerate(verdicts):
        for found in (
            e for answer in verdict.rubrics if answer.criterion == criterion for e in answer.evidence
        ):
            odds[found.source][n] = logit(found.probability)
    varied = (each for each in odds.values() if np.nanstd(each) > 1e-6)
    signals = [np.nan_to_num((each - np.nanmean(each)) / np.nanstd(each)) for each in varied]
    return [*signals, np.sum(signals, axis=0)] if signals else []


def _partial_correlation(signal: Floats, wanted: Floats, known: Sequence[Floats]) -> float:
    columns, both = np.column_stack(known), np.column_stack([signal, wanted])
    x, y = (both - columns @ np.linalg.lstsq(columns, both)[0]).T
    return float(x @ y / np.sqrt((x @ x) * (y @ y) + 1e-9))


def _with_labels(verdict: Verdict, label: Label) -> Verdict:
    if not label.rubrics:
        return verdict
    answers = (
        each.model_copy(update={"label": label.rubrics.get(each.question)}) for each in verdict.rubrics
    )
    return verdict.model_copy(update={"rubrics": tuple(answers)})


def _halfway(one: Pool, other: Pool) -> Pool:
    def mean(a: dict[str, float], b: dict[str, float]) -> dict[str, float]:
        return {name: round((a.get(name, 0) + b.get(name, 0)) / 2, 3) for name in a | b}

    weights, offsets = mean(one.weights, other.weights), mean(one.offsets, other.offsets)
    return Pool(bias=round((one.bias + other.bias) / 2, 3), weights=weights, offsets=offsets)


def _raised(pool: Pool, criterion: str, by: float) -> Pool:
    offsets = pool.offsets | {criterion: round(pool.offsets.get(criterion, 0) + by, 3)}
    return pool.model_copy(update={"offsets": offsets})
