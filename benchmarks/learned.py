"""The learned probe: a ridge regression from SigLIP's view of an edit to its rating."""

import base64
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rated import FOLDS, Item

from sightcheck import Evidence, Judge, Verdict
from sightcheck.align.calibrate import Labelled, calibrate
from sightcheck.experts import embed
from sightcheck.judge.calibration import sigmoid
from sightcheck.media import load
from sightcheck.metrics import folds

PROBE, ROUTE, CRITERION, TASK = "learned-close", "integration", "Edit Integration", "image-edit"
RIDGE = 1.0
SCALE = 8
"""From ratings to log-odds."""


def with_learned_probe(
    judge: Judge, items: Sequence[Item], labelled: Sequence[Labelled]
) -> tuple[list[Judge], list[Verdict], Judge]:
    """Each item's judge and verdict out of fold, and the judge fitted on all rows."""
    looks = np.array([_look(item, row.verdict) for item, row in zip(items, labelled, strict=True)])
    ratings, groups = np.array([item.target for item in items]), np.array([item.group for item in items])
    rated = np.array([item.kind == "rated" for item in items])

    def direction(rows: np.ndarray) -> np.ndarray:
        x, y = looks[rows[rated[rows]]], ratings[rows[rated[rows]]]
        centred = x - x.mean(axis=0)
        weights = (
            SCALE * centred.T @ np.linalg.solve(centred @ centred.T + RIDGE * np.eye(len(x)), y - y.mean())
        )
        return np.append(weights, -weights @ x.mean(axis=0)).astype("<f2")

    def read(rows: np.ndarray, along: np.ndarray) -> list[Labelled]:
        return [_with_reading(labelled[n], float(np.append(looks[n], 1) @ along)) for n in rows]

    def fit(rows: np.ndarray) -> Judge:
        # The probe is weighed on rows that it did not learn from, or it would seem far better than it is.
        taught = [
            row
            for inner, held in folds(groups[rows], FOLDS)
            for row in read(rows[held], direction(rows[inner]))
        ]
        offered = {ROUTE: {"probes": (*judge.folder.routes[ROUTE].probes, PROBE)}}
        fitted = calibrate(judge.with_folder(judge.folder.changed(routes=offered)), TASK, taught)
        probes = {PROBE: {"yes": base64.b64encode(direction(rows).tobytes()).decode()}}
        folder = fitted.folder.model_copy(update={"routes": judge.folder.routes}).changed(probes=probes)
        return judge.with_folder(folder)

    judges, verdicts = {}, {}
    for train, held in folds(groups, FOLDS):
        fitted = fit(train)
        for n, row in zip(held, read(held, direction(train)), strict=True):
            judges[n], verdicts[n] = fitted, fitted.recalibrate(row.verdict)
    every = np.arange(len(items))
    return [judges[n] for n in every], [verdicts[n] for n in every], fit(every)


def _look(item: Item, verdict: Verdict) -> np.ndarray:
    boxes = (
        found.box for answer in verdict.rubrics if answer.criterion == CRITERION for found in answer.evidence
    )
    return embed(load(item.sample.candidate).still(box=next(boxes, None)))


def _with_reading(row: Labelled, log_odds: float) -> Labelled:
    """In place of the shipped probe's reading, since that has seen this row."""
    reading = Evidence(source=PROBE, probability=sigmoid(log_odds))
    rubrics = tuple(
        answer.model_copy(update={"evidence": (*(e for e in answer.evidence if e.source != PROBE), reading)})
        if answer.criterion == CRITERION
        else answer
        for answer in row.verdict.rubrics
    )
    return replace(row, verdict=row.verdict.model_copy(update={"rubrics": rubrics}))
