"""What the scoring path does differently for a response: fixed rubrics, guards and an explanation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sightcheck.errors import SampleError
from sightcheck.judge.case import find_route
from sightcheck.judge.folder import JudgeFolder
from sightcheck.media import Scene
from sightcheck.responses import GRAMMAR_VERSION
from sightcheck.rubrics import Brief
from sightcheck.types import Answer, Rubric

VERSION = (1, GRAMMAR_VERSION)
"""As PATH_VERSION, for the code and the prompts that only responses meet."""

NEEDS_A_JUDGE_OF_RESPONSES = (
    "This judge scores images and video, and the sample has a text response. "
    "Use the judge driving or navigation, as in --judge driving."
)


def admit(folder: JudgeFolder, scene: Scene) -> Scene:
    """The scene with its task settled. Raises SampleError when it is for another kind of judge."""
    if folder.task is None:
        if scene.response is not None:
            raise SampleError(NEEDS_A_JUDGE_OF_RESPONSES)
        return scene
    if scene.response is None:
        raise SampleError(
            f"This judge scores text responses about {folder.task}, and the sample has a candidate. "
            "Use the judge default or strong, or give the frames as the source and the text as the response."
        )
    if scene.task != folder.task and not scene.task_is_open:
        raise SampleError(f"The task is {scene.task}, and this judge is for {folder.task}. Use {scene.task}.")
    return replace(scene, task=folder.task)


def guards(folder: JudgeFolder, brief: Brief) -> list[Rubric]:
    """Asked of every response in every setting, of experts alone, and shown only when they fail."""
    return [rubric for rubric in _standing(folder, brief) if _is_guard(folder, rubric, brief)]


def fixed_rubrics(folder: JudgeFolder, brief: Brief, own: Sequence[Rubric] | None) -> list[Rubric]:
    """The handbook's. The user's own replace those with their criterion or question, or else are added."""
    rubrics = {rubric.criterion: rubric for rubric in _standing(folder, brief)}
    asking, added = {rubric.question: name for name, rubric in rubrics.items()}, []
    for rubric in own or ():
        if fixed := rubrics.get(asking.get(rubric.question, rubric.criterion)):
            rubrics[fixed.criterion] = fixed.model_copy(
                update=rubric.model_dump(include={"question", "label"})
            )
        else:
            added.append(rubric)
    return [rubric for rubric in (*rubrics.values(), *added) if not _is_guard(folder, rubric, brief)]


def explain(answers: Sequence[Answer], categories: Mapping[str, float]) -> str:
    """Each dimension, weakest first, with the findings against it, or else those for it."""
    if failed := [answer for answer in answers if answer.category not in categories and answer.evidence]:
        return " ".join(found.note for answer in failed for found in answer.evidence)

    def why(category: str) -> str:
        asked = [answer for answer in answers if answer.category == category]
        is_met = categories[category] >= 0.5
        found = (e for answer in asked for e in answer.evidence if (e.probability >= 0.5) == is_met)
        said = (f"{a.question} {'Yes' if (a.probability or 0) >= 0.5 else 'No'}." for a in asked)
        return " ".join(dict.fromkeys(each.note for each in found if each.note)) or " ".join(said)

    names = sorted(categories, key=categories.__getitem__)
    return "\n".join(f"{name} {categories[name]:.2f}: {why(name)}" for name in names)


def _standing(folder: JudgeFolder, brief: Brief) -> list[Rubric]:
    criteria = folder.handbook(brief.task).criteria
    return [each.standing_rubric(brief) for each in criteria if each.question and each.applies_to(brief.task)]


def _is_guard(folder: JudgeFolder, rubric: Rubric, brief: Brief) -> bool:
    is_gate = rubric.criterion in folder.formula(brief.task).gates
    return is_gate and find_route(folder.routes, rubric, brief.task)[1].pre_check
