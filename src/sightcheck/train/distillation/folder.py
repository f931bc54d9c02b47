"""What a student takes over from its teacher's folder."""

import base64
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from sightcheck.errors import UsageError
from sightcheck.experts import embed_caption
from sightcheck.judge import Judge, JudgeFolder
from sightcheck.judge.calibration import Calibration, TaskCalibration
from sightcheck.judge.folder import Route
from sightcheck.judge.probes import FIELD
from sightcheck.rubrics import Library

MODEL = "model"


def student_folder(teacher: Judge, imitate: Collection[str]) -> JudgeFolder:
    """The same handbooks, formulas, thresholds and experts. All that served the teacher's model goes."""
    folder = teacher.folder
    routed = {name for route in folder.routes.values() for name in route.experts}
    guards = {n for r in folder.routes.values() if r.pre_check or r.model == "if-it-hears" for n in r.experts}
    if refused := set(imitate) - (routed - guards):
        raise UsageError(
            f"A student cannot imitate {min(refused)!r}. Pre-checks and sound stay measured; "
            f"it can imitate: {', '.join(sorted(routed - guards)) or 'none'}."
        )

    def simplified(route: Route) -> Route:
        experts = tuple(name for name in route.experts if name not in imitate)
        # Beside the experts that stay, the student must be asked for what the others would have found.
        model = "also" if experts and experts != route.experts else route.model
        return route.model_copy(
            update={"experts": experts, "model": model, "probes": (), "checks": (), "floor": 0.0}
        )

    fitted = {task: teacher.calibration(task) for task in folder.tasks}
    tasks = {task: TaskCalibration(thresholds=each.thresholds) for task, each in fitted.items() if each}
    changes = {
        "model": MODEL,
        "own_weights": None,
        "writer": "built-in",
        "setting": "single" if folder.setting == "single" else "v1",
        "layout": "isolated",
        "one_picture_models": (),
        "routes": {name: simplified(route) for name, route in folder.routes.items()},
        "probes": {"question": folder.probes["question"]},
        "lookouts": (),
        "calibration": Calibration(model=MODEL, tasks=tasks) if tasks else None,
        "library": Library(),
    }
    return folder.model_copy(update=changes)


def landmarks(folder: JudgeFolder) -> list[NDArray[np.float32]]:
    """The directions that the teacher's fixed SigLIP probes read. Few samples could not find them again."""
    found = {}
    for probe in folder.probes.values():
        if probe.reader == "learned":
            found[probe.yes] = np.frombuffer(base64.b64decode(probe.yes), "<f2")[:-1].astype(np.float32)
        elif probe.reader == "siglip" and not FIELD.search(probe.yes + probe.no):
            sides = [sign * embed_caption(text) for text, sign in ((probe.yes, 1), (probe.no, -1)) if text]
            found[f"{probe.yes} {probe.no}"] = np.sum(sides, axis=0, dtype=np.float32)
    return list(found.values())
