"""From labelled samples to a student's weights on disk."""

import base64
import tempfile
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
from sightcheck.student.design import DESIGN, WEIGHTS, criterion_of, head_of
from sightcheck.student.glance import THUMBNAIL, Floats, glance
from sightcheck.train.distillation.folder import MODEL, landmarks
from sightcheck.train.distillation.pool import Labelled, Progress, hold_out
from sightcheck.train.distillation.settings import DistillSettings
from sightcheck.train.loop import Schedule, processes, seeded
from sightcheck.train.workspace import Workspace

if TYPE_CHECKING:
    from sightcheck.train.distillation.fitting import Lesson

VALIDATION = 0.1


def teach(
    teacher: Judge,
    rows: Sequence[Labelled],
    settings: DistillSettings,
    workspace: Workspace,
    device: str | None,
    progress: Progress,
) -> int | None:
    import torch
    from safetensors.torch import save_file

    from sightcheck.student.network import Network
    from sightcheck.train.distillation.fitting import fit_linear_heads, fit_network

    directions = landmarks(teacher.folder) if settings.side else []
    asked = [(row.task, target.rubric) for row in rows for target in row.targets]
    design = Design(
        side=settings.side,
        sees_source=settings.sees_source,
        landmarks=len(directions),
        heads=tuple(sorted({head_of(*pair) for pair in asked})),
        criteria=tuple(sorted({criterion_of(*pair) for pair in asked})),
    )
    with seeded(settings.seed):
        network = Network(design)
    network.landmarks[:] = torch.from_numpy(np.array(directions)).reshape(network.landmarks.shape)

    learning, validation = hold_out(rows, VALIDATION, settings.seed)
    with progress(len(rows), "Looking") as advance:
        lessons = list(_lessons(teacher, design, [*learning, *validation], advance))
    network.take_bearings([lesson.quiz.glance for lesson in lessons])
    fit_linear_heads(network, lessons)
    team = processes(pick_device(device) == "cpu")
    schedule = Schedule(weight_decay=0.05, **settings.model_dump(include=set(Schedule.model_fields)))
    steps = settings.epochs * -(-len(learning) // settings.batch_size)
    with progress(steps, "Teaching") as advance:
        parts = lessons[: len(learning)], lessons[len(learning) :]
        best_epoch = fit_network(network.to(team.device), *parts, schedule, workspace, lambda *_: advance(1))
    if team.is_main_process:
        (model := workspace.output / MODEL).mkdir(exist_ok=True)
        save_file(network.cpu().state_dict(), model / WEIGHTS)
        (model / DESIGN).write_text(design.model_dump_json(indent=2), encoding="utf-8")
    return best_epoch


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
            quiz = Quiz(
                replace(seen, thumbnails=thumbnails[n]),
                [design.heads.index(head_of(row.task, rubric)) for rubric in rubrics],
                [design.criteria.index(criterion_of(row.task, rubric)) for rubric in rubrics],
            )
            yield Lesson(quiz, [t.probability for t in row.targets], [t.weight for t in row.targets])
            advance(1)


def _embed_once(picture: Media, side: int) -> Floats:
    """SigLIP is most of the cost of a lesson, and a resumed run need not pay it again."""
    key = digest("embedding", encoders_fingerprint(), picture.digest, side)
    stored = shared_cache().remember(key, lambda: base64.b64encode(embed(picture, side).tobytes()).decode())
    return np.frombuffer(base64.b64decode(stored), np.float32)
