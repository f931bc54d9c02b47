"""From a teacher and a pool to a judge folder with a fast student in it."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from sightcheck.cache import digest
from sightcheck.errors import UsageError
from sightcheck.judge import Judge
from sightcheck.models.weights import pick_device
from sightcheck.runs import Dataset
from sightcheck.train.card import Card, Origin
from sightcheck.train.distillation.exam import examine
from sightcheck.train.distillation.folder import student_folder
from sightcheck.train.distillation.pool import Progress, hold_out, label, read_pool
from sightcheck.train.distillation.settings import DistillSettings
from sightcheck.train.distillation.teaching import teach
from sightcheck.train.loop import processes
from sightcheck.train.workspace import Workspace

FEWEST_GROUPS = 10


@dataclass(frozen=True)
class Distilled:
    card: Card
    failures: list[str]
    """Samples that the teacher could not score."""


def distill(
    teacher: Judge,
    pool: Dataset | str | Path,
    output: str | Path,
    settings: DistillSettings | None = None,
    *,
    device: str | None = None,
    progress: Progress = lambda total, verb: nullcontext(lambda count: None),
) -> Distilled | None:
    """Write a student's judge folder. Call it again to resume. Only the main process gets the result."""
    settings, output = settings or DistillSettings(), Path(output)
    dataset = pool if isinstance(pool, Dataset) else Dataset(pool)
    # The student has only the built-in writer, so those are the rubrics to teach it.
    teacher = Judge(teacher.folder.changed(writer="built-in"), teacher.model)
    folder, entries = student_folder(teacher, settings.imitate), read_pool(dataset)
    if (groups := len({entry.group for entry in entries})) < FEWEST_GROUPS:
        raise UsageError(f"{dataset.path} has {groups} groups. A student needs {FEWEST_GROUPS} at the least.")
    data = digest([(entry.content, entry.group, entry.rating) for entry in entries])
    identity = {"data": data, "teacher": teacher.fingerprint, **settings.model_dump()}

    with Workspace(output, identity).held() as workspace:
        if workspace.finished:
            return Distilled(Card.read(output), [])
        labelled, failures = label(teacher, folder, dataset, entries, progress)
        if len({each.entry.group for each in labelled if each.targets}) < FEWEST_GROUPS:
            cause = failures[0] if failures else "Experts answered every rubric."
            raise UsageError(f"The teacher's model labelled too few samples to learn from. {cause}")

        taught, held = hold_out(labelled, settings.held_out, settings.seed)
        best_epoch = teach(teacher, taught, settings, workspace, device, progress)
        if not processes(pick_device(device) == "cpu").is_main_process:
            return None
        folder.write(output)
        given = [target.given for each in taught for target in each.targets]
        labels: Counter[Origin] = Counter("unstated" if is_given else "model-labelled" for is_given in given)
        card = Card(
            method="Distilled student",
            base_model="SigLIP 2, frozen" if settings.side else "none",
            data={"hash": data, "taught": len(taught), "held_out": len(held), "failed": len(failures)},
            labels=dict(labels),
            settings={
                "teacher": teacher.fingerprint,
                **settings.model_dump(mode="json"),
                "best_epoch": best_epoch,
            },
            held_out=examine(Judge.load(output), held, progress),
        )
        card.write(output)
    return Distilled(card, failures)
