"""Train a judge's vision-language model on rubric labels, and write the new judge."""

import gc
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sightcheck.errors import SampleError, UsageError
from sightcheck.judge import Judge
from sightcheck.models import Part
from sightcheck.models.local import LocalModel
from sightcheck.models.weights import model_folder
from sightcheck.runs import Dataset
from sightcheck.train import held_out
from sightcheck.train.card import Card, Origin
from sightcheck.train.loop import fit, processes
from sightcheck.train.syllabus import (
    WEIGHTS,
    Labelled,
    Lesson,
    Syllabus,
    balanced,
    lessons_of,
    trained_folder,
)
from sightcheck.train.training import Training
from sightcheck.train.workspace import Workspace, require_extra

if TYPE_CHECKING:
    from sightcheck.models.local.engine import Engine

Progress = Callable[[int, str], AbstractContextManager[Callable[[int], None]]]

OUT_OF_MEMORY = (
    "Out of GPU memory. Lower --max-frames, --resolution or --at-once, or train a smaller model, "
    "as with --model Qwen/Qwen3.5-4B."
)


@contextmanager
def _quietly(total: int, verb: str) -> Iterator[Callable[[int], None]]:
    yield lambda count: None


def train(
    judge: Judge,
    data: Dataset | str | Path,
    output: str | Path,
    settings: Training | None = None,
    *,
    labels_from: Origin = "unstated",
    features: Path | None = None,
    at_once: int = 1,
    progress: Progress | None = None,
) -> Card:
    """Write a judge folder with the trained model, and give its card. A run cut short goes on.

    `features` is a folder in which to keep the vision tower's output for other runs. `at_once` is how many
    prompts share a pass. `judge` itself is not changed.
    """
    require_extra()
    progress, dataset = progress or _quietly, data if isinstance(data, Dataset) else Dataset(data)
    settings, output, folder = settings or Training(), Path(output), trained_folder(judge)
    if not isinstance(base := judge.model, LocalModel):
        raise UsageError(f"Only a vision-language model on this machine can be trained, not {base.name}.")
    if at_once < 1:
        raise UsageError(f"at_once must be at least 1, not {at_once}.")
    with progress(len(dataset), "Checking") as advance:
        syllabus = Syllabus(judge, dataset, advance)
    taught, held = syllabus.split(settings.held_out, settings.seed)
    identity = {"data": syllabus.digest, "model": base.fingerprint, "judge": folder.model_dump(mode="json")}

    with Workspace(output, identity | settings.model_dump()).held() as workspace:
        if workspace.finished:
            return Card.read(output)
        import torch

        from sightcheck.train.features import Features

        team = processes(cpu=base.device == "cpu")
        device = str(team.device) if team.num_processes > 1 and base.device != "cpu" else base.device
        precision = "bfloat16" if settings.rank and base.precision == "bfloat16" else "float32"
        load = partial(
            LocalModel,
            device=device,
            precision=precision,
            layout=folder.layout,
            token_budget=base.token_budget,
        )
        model = load(base.name)
        store = (features or workspace.features) / tower_of(model)
        with progress(len(syllabus), "Encoding") as advance:
            rows = _encode(model.engine, syllabus, store, team, advance)
        measured = [rows[n] for n in held]
        with progress(len(held), "Scoring before") as advance:
            before = held_out.answers(model, measured, team, advance)

        lessons = lessons_of([rows[n] for n in taught])
        if len({label for lesson in lessons for label in lesson.labels}) < 2:
            raise UsageError(
                "Every label outside the held-out groups is the same. Add rows, or change the seed."
            )
        if settings.balance and folder.layout == "joint":
            lessons = balanced(lessons, settings.seed)
        try:
            network = _fit(model.engine, lessons, settings, workspace, at_once, progress)
        except torch.OutOfMemoryError:
            raise UsageError(OUT_OF_MEMORY) from None
        if team.is_main_process:
            _save(network, base.name, workspace)
        team.wait_for_everyone()
        del network, model
        gc.collect()

        # Merging rounds the weights, so the figures are taken from the saved ones, loaded as a user would.
        saved = load(str(output / WEIGHTS))
        Features(saved.engine, store)
        with progress(len(held), "Scoring after") as advance:
            after = held_out.answers(saved, measured, team, advance)
        groups = [syllabus.groups[n] for n in held]
        sizes = {"training_rows": len(taught), "training_prompts": len(lessons), "held_out_rows": len(held)}
        sizes |= {"held_out_groups": len(set(groups)), "held_out_labels": len(after)}
        card = Card(
            method="Trained verifier",
            base_model=Path(base.name).name if Path(base.name).expanduser().is_dir() else base.name,
            data={"digest": syllabus.digest, **syllabus.counts, **sizes},
            labels={labels_from: syllabus.counts["labels"]},
            settings=settings.in_effect(folder.layout) | {"precision": precision},
            held_out=held_out.figures(before, after, measured, groups),
        )
        if team.is_main_process:
            folder.write(output)
            card.write(output)
        team.wait_for_everyone()
        return card


def tower_of(model: LocalModel) -> str:
    """Features do not depend on the layout."""
    return LocalModel(model.name, device=model.device, precision=model.precision).fingerprint


def _encode(
    engine: "Engine", syllabus: Syllabus, store: Path, team: Any, advance: Callable[[int], None]
) -> list[Labelled]:
    """The rows without their pixels. The processes share the pictures, and every prompt is known to fit."""
    from sightcheck.train.features import Features, Seen

    features = Features(engine, store)

    def stored(prefix: Sequence[Part]) -> list[Part]:
        parts = engine.chat.spell_out(prefix)
        for media in (part for part in parts if not isinstance(part, str)):
            if int(media.digest, 16) % team.num_processes == team.process_index:
                features.store(media)
        return [part if isinstance(part, str) else Seen.of(part) for part in parts]

    rows = []
    for row in syllabus:
        with _naming(row), engine.prepacked:
            rows.append(row.with_prefixes(stored))
        advance(1)
    team.wait_for_everyone()
    for row in rows:
        with _naming(row):
            for lesson in lessons_of([row]):
                engine.prompt(lesson.ask)
    return rows


@contextmanager
def _naming(row: Labelled) -> Iterator[None]:
    import torch

    try:
        yield
    except torch.OutOfMemoryError:
        raise UsageError(f"At line {row.line}: {OUT_OF_MEMORY}") from None
    except SampleError as error:
        raise UsageError(f"Mend or remove line {row.line}: {error}") from error


def _fit(
    engine: "Engine",
    lessons: Sequence[Lesson],
    settings: Training,
    workspace: Workspace,
    at_once: int,
    progress: Progress,
) -> Any:
    """The network, with what it learnt merged into its weights."""
    from sightcheck.train.lora import unfreeze
    from sightcheck.train.policy import Policy

    merged, policy = unfreeze(engine.network, settings), Policy(engine, settings)
    steps, done = math.ceil(len(lessons) / settings.batch_size) * settings.epochs, 0

    def step(now: int, total: int) -> None:
        nonlocal done
        advance(now - done)
        done = now

    with policy.training(), progress(steps, "Training") as advance:
        fit(engine.network, lessons, policy.loss, settings, workspace, at_once=at_once, progress=step)
    return merged()


def _save(network: Any, base: str, workspace: Workspace) -> None:
    """The processor's files are copied as they are, so that whatever reads the base model reads this one."""
    from transformers.utils import logging

    target = workspace.output / WEIGHTS
    shutil.rmtree(target, ignore_errors=True)  # from this run, cut short
    logging.disable_progress_bar()
    network.save_pretrained(target)
    for path in target.glob("*.safetensors"):  # They are written for their owner alone.
        shutil.copymode(target / "config.json", path)
    for path in model_folder(base).iterdir():
        is_text = path.suffix in (".json", ".jinja", ".txt", ".model") and ".index." not in path.name
        if is_text and not (target / path.name).exists():
            shutil.copyfile(path, target / path.name)
