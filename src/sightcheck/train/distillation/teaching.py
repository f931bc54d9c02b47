"""From labelled samples to a student's weights on disk."""

import base64
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sightcheck.cache import digest, shared_cache
from sightcheck.errors import UsageError
from sightcheck.experts import embed, encoders_fingerprint
from sightcheck.judge import Judge
from sightcheck.media import Media, Scene
from sightcheck.models.weights import pick_device
from sightcheck.runs import Scorer
from sightcheck.student import Design
from sightcheck.student.design import DESIGN, WEIGHTS, criterion_of, fixed_head, head_and_offset
from sightcheck.student.glance import THUMBNAIL, Floats, glance
from sightcheck.train.distillation.folder import MODEL, landmarks
from sightcheck.train.distillation.pool import Labelled, Progress, hold_out
from sightcheck.train.distillation.settings import DistillSettings
from sightcheck.train.loop import Schedule, processes, seeded
from sightcheck.train.workspace import Workspace

if TYPE_CHECKING:
    from sightcheck.train.distillation.fitting import Lesson

VALIDATION = 0.1
FIXED = 0.1
"""A question is fixed when this share of the groups is asked it, and at least five."""


def teach(
    teacher: Judge,
    rows: Sequence[Labelled],
    settings: DistillSettings,
    workspace: Workspace,
    device: str | None,
    progress: Progress,
) -> int | None:
    import torch
    from accelerate.utils import gather_object
    from safetensors.torch import save_file

    from sightcheck.student.network import Network
    from sightcheck.train.distillation.fitting import fit_linear_heads, fit_network

    directions = landmarks(teacher.folder) if settings.side else []
    design, rows = _design(rows, settings, len(directions)), [row for row in rows if row.targets]
    team = processes(pick_device(device) == "cpu")
    if len(set(gather_object([len(rows)]))) > 1:
        raise UsageError("The teacher failed on some rows in one process and not in another. Run it again.")
    with seeded(settings.seed):
        network = Network(design)
    network.landmarks[:] = torch.from_numpy(np.array(directions)).reshape(network.landmarks.shape)

    learning, validation = hold_out(rows, VALIDATION, settings.seed)
    with progress(len(rows), "Looking") as advance:
        lessons = list(_lessons(teacher, design, [*learning, *validation], advance))
    network.take_bearings([lesson.quiz.glance for lesson in lessons])
    fit_linear_heads(network, lessons)
    network.to(team.device if team.num_processes > 1 else pick_device(device))
    schedule = Schedule(weight_decay=0.05, **settings.model_dump(include=set(Schedule.model_fields)))
    steps = settings.epochs * -(-len(learning) // settings.batch_size)
    with progress(steps, "Teaching") as advance:
        parts = lessons[: len(learning)], lessons[len(learning) :]
        best_epoch = fit_network(network, *parts, schedule, workspace, lambda *_: advance(1))
    if team.is_main_process:
        (model := workspace.output / MODEL).mkdir(exist_ok=True)
        save_file(network.cpu().state_dict(), model / WEIGHTS)
        (model / DESIGN).write_text(design.model_dump_json(indent=2), encoding="utf-8")
    return best_epoch


def _design(rows: Sequence[Labelled], settings: DistillSettings, landmarks: int) -> Design:
    taught = [(row, target.rubric) for row in rows for target in row.targets]
    asked_of = {(fixed_head(row.task, r), row.entry.group) for row, r in taught if not (r.shows or r.hides)}
    enough = max(FIXED * len({row.entry.group for row in rows}), 5)
    fixed = {head for head, groups in Counter(head for head, _ in asked_of).items() if groups >= enough}
    heads, offsets = zip(*(head_and_offset(row.task, rubric, fixed) for row, rubric in taught), strict=True)
    met = {criterion_of(row.task, rubric) for row in rows for rubric in row.rubrics}
    return Design(
        side=settings.side,
        sees_source=settings.sees_source,
        locates="damage" not in settings.imitate,
        landmarks=landmarks,
        heads=tuple(sorted(set(heads))),
        offsets=tuple(sorted(set(offsets))),
        left_to_experts=tuple(sorted(met - {criterion_of(row.task, rubric) for row, rubric in taught})),
    )


def _lessons(
    teacher: Judge, design: Design, rows: Sequence[Labelled], advance: Callable[[int], None]
) -> Iterator["Lesson"]:
    from sightcheck.student.network import Quiz
    from sightcheck.train.distillation.fitting import Lesson

    # Thumbnails are most of a lesson's size, so they wait on disk.
    with tempfile.TemporaryFile() as file:
        thumbnails = np.memmap(file, np.uint8, "w+", shape=(len(rows), 6, THUMBNAIL, THUMBNAIL))
    with closing(Scorer(teacher)) as scorer:
        for n, scene in scorer.decode(enumerate(row.entry.sample for row in rows)):
            row, rubrics = rows[n], [target.rubric for target in rows[n].targets]
            if not isinstance(scene, Scene):
                raise UsageError(f"Row {row.entry.name} was labelled, and now cannot be read: {scene}")
            seen = glance(design, replace(scene, task=row.task, rubrics=row.rubrics), rubrics, _embed_once)
            thumbnails[n] = seen.thumbnails
            places = [head_and_offset(row.task, rubric, design.heads) for rubric in rubrics]
            quiz = Quiz(
                replace(seen, thumbnails=thumbnails[n]),
                [design.heads.index(head) for head, _ in places],
                [design.offsets.index(offset) for _, offset in places],
            )
            yield Lesson(quiz, [t.probability for t in row.targets], [t.weight for t in row.targets])
            advance(1)


def _embed_once(picture: Media, side: int) -> Floats:
    """SigLIP is most of the cost of a lesson, and a resumed run need not pay it again."""
    key = digest("embedding", encoders_fingerprint(), picture.digest, side)
    stored = shared_cache().remember(key, lambda: base64.b64encode(embed(picture, side).tobytes()).decode())
    return np.frombuffer(base64.b64decode(stored), np.float32)
