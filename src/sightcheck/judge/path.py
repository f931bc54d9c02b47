"""The one scoring path: write rubrics, gather evidence, decide each rubric."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from threading import Lock

from sightcheck.cache import Cache, digest
from sightcheck.errors import SampleError, UsageError
from sightcheck.judge import arbiter, checks, close_look, orchestrator
from sightcheck.judge.calibration import TaskCalibration
from sightcheck.judge.case import Bundle, Case, find_route
from sightcheck.judge.folder import JudgeFolder, kind_of
from sightcheck.judge.measuring import content_of, guard, measure
from sightcheck.judge.reading import Reading, read
from sightcheck.judge.together import together, turn
from sightcheck.judge.views import Views
from sightcheck.media import Scene
from sightcheck.models import Model
from sightcheck.student import Student
from sightcheck.types import Answer, Evidence, Rubric, Task


@dataclass(frozen=True)
class ScoringPath:
    """`single` is the model alone, `v1` adds experts, and `v4` adds close looks and the arbiter."""

    folder: JudgeFolder
    model: Model
    cache: Cache
    _measuring: Lock = field(default_factory=Lock, init=False, repr=False, compare=False)

    @property
    def one_picture(self) -> bool:
        return any(part.lower() in self.model.name.lower() for part in self.folder.one_picture_models)

    @property
    def answers_in_bits(self) -> bool:
        return self.model.hard_answers or self.folder.layout == "joint"

    @cached_property
    def _model_names(self) -> tuple[str, str]:
        return self.model.name, self.folder.name_of(self.model)

    def calibration(self, task: Task) -> TaskCalibration | None:
        """Only for the model, and the kind of answers, that it was fitted on."""
        fitted = self.folder.calibration
        if fitted is None or fitted.model not in self._model_names or self.folder.setting == "single":
            return None
        return fitted.tasks.get(task) if fitted.bit_strings == self.answers_in_bits else None

    def open(self, scene: Scene, rubrics: Sequence[Rubric], implied: Sequence[Rubric] = ()) -> Case:
        """Route each rubric, and the pre-checks among `implied`. Experts see no label."""
        blind = [r if r.label is None else r.model_copy(update={"label": None}) for r in rubrics]
        scene = replace(scene, rubrics=[*blind, *implied])
        views = Views(scene, self.one_picture, self.folder.key_frames)
        guards = (replace(self._bundle(scene, rubric), implied=True) for rubric in implied)
        bundles = [self._bundle(scene, rubric) for rubric in rubrics]
        return Case(scene, views, bundles + [guard for guard in guards if guard.route.pre_check])

    def gather(self, cases: Sequence[Case], *, stop_early: bool = False, rivals: bool = False) -> None:
        """Fill every bundle, or set the case's error."""
        with self._measuring:  # Batches take turns here, so that one is with the model meanwhile.
            for case in cases:
                with _failing(case):
                    if self.folder.task:
                        guard(case)
                    if self.folder.setting != "single" and not case.stopped:
                        measure(case, self.cache, stop_early)
        if self.folder.library.entries:
            self._follow_library(_open(cases))
        if isinstance(self.model, Student):
            self._each(_open(cases), partial(self._ask_student, self.model))
            return
        self._ask_model(_open(cases))
        if self.folder.setting == "v4":
            chosen: dict[int, list[int]] = {}
            for group in _with_equal_rubrics(_open(cases)) if rivals else [[case] for case in _open(cases)]:
                chosen |= dict.fromkeys(map(id, group), close_look.choose(group, self.folder.close_looks))
            self._each(_open(cases), lambda case: self._look_again(case, chosen[id(case)]))

    def repool(self, answer: Answer, task: Task) -> Answer:
        """Decide a rubric again from its stored evidence, under this folder's calibration."""
        name, route = find_route(self.folder.routes, answer, task)
        calibration = self.calibration(task)
        pool = calibration.pools.get(name) if calibration else None
        found = {evidence.source: evidence for evidence in answer.evidence}
        scale = calibration.scales.get(answer.criterion) if calibration else None
        if self.folder.task and found:
            pool, probed = None, [each for each in answer.evidence if each.source not in route.experts]
        elif pool and found.keys() >= pool.weights.keys():
            probed = [found[probe] for probe in pool.weights]
        else:
            return answer
        rubric = Rubric(**{field: getattr(answer, field) for field in Rubric.model_fields})
        measured = [found[expert] for expert in route.experts if expert in found]
        plain = self.folder.probes["question"]
        return Bundle(rubric, route, plain, pool, measured, probed, scale=scale).answer()

    def _bundle(self, scene: Scene, rubric: Rubric) -> Bundle:
        name, route = find_route(self.folder.routes, rubric, scene.task)
        probes = self.folder.probes
        simpler = route.probes[:1] if self.one_picture and not route.checks else ()
        plain = next((probes[p] for p in simpler if probes[p].sides(scene, rubric)), probes["question"])
        calibration = self.calibration(scene.task)
        pool = calibration.pools.get(name) if calibration else None
        if pool and not all(probes[probe].sides(scene, rubric) for probe in pool.weights):
            pool = None
        scale = calibration.scales.get(rubric.criterion) if calibration else None
        return Bundle(rubric, route, plain, pool, scale=scale)

    def _each(self, cases: Sequence[Case], step: Callable[[Case], None]) -> None:
        """A step in which the model writes."""

        def run(case: Case) -> None:
            with turn(case.scene.candidate.digest + case.scene.instruction), _failing(case):
                step(case)

        together(self.model, run, cases)

    def _follow_library(self, cases: Sequence[Case]) -> None:
        if self.one_picture:
            raise UsageError(
                f"{self.model.name} is shown one picture at a time, so it cannot follow this judge's Skills "
                "and Tools. Use a stronger model, or take library/ out of the judge folder."
            )
        asked = [case for case in cases if any(map(self._model_answers, case.bundles))]
        self._each(asked, lambda c: orchestrator.consult(c, self.folder.library, self.model, self.cache))

    def _ask_model(self, cases: Sequence[Case]) -> None:
        plans: list[list[tuple[Bundle, Reading]]] = [[] for _ in cases]
        for case, plan in zip(cases, plans, strict=True):
            with _failing(case):
                for bundle in filter(self._model_answers, case.bundles):
                    found = self._findings(case, bundle)
                    bundle.probed += [each for each in found if isinstance(each, Evidence)]
                    plan += [(bundle, each) for each in found if isinstance(each, Reading)]
        results = read(self.model, self.cache, [[reading for _, reading in plan] for plan in plans])
        for case, plan, result in zip(cases, plans, results, strict=True):
            if isinstance(result, SampleError):
                case.error = result
                continue
            for (bundle, _), evidence in zip(plan, result, strict=True):
                bundle.probed.append(evidence)

    def _ask_student(self, student: Student, case: Case) -> None:
        if not (asked := list(filter(self._model_answers, case.bundles))):
            return
        rubrics = [bundle.rubric.model_copy(update={"label": None}) for bundle in asked]
        key = digest(student.fingerprint, content_of(case.scene), [rubric.question for rubric in rubrics])
        said = self.cache.remember(key, lambda: student.answer(case.scene, rubrics))
        for bundle, probability in zip(asked, said, strict=True):
            if probability is not None:
                bundle.probed.append(Evidence(source="student", probability=probability))

    def _findings(self, case: Case, bundle: Bundle) -> Sequence[Reading | Evidence]:
        """A route's checks come beside the rubric itself, or for a one-picture model in its place."""
        if not bundle.route.checks or self.folder.setting == "single":
            return self._readings(case, bundle)
        found = checks.findings(self.folder, case, bundle)
        return found if self.one_picture else [*self._readings(case, bundle), *found]

    def _readings(self, case: Case, bundle: Bundle) -> list[Reading]:
        pooled = {name: self.folder.probes[name] for name in bundle.pool.weights} if bundle.pool else {}
        # A thing that was never in the source is absent too, so a removal must earn its credit by gain.
        is_edit = bool(pooled) and kind_of(case.scene.task) == "editing"
        by_gain = is_edit and any(self.folder.probes[name].gain for name in bundle.route.probes)
        return [
            Reading(
                name,
                probe.reader,
                probe.sides(case.scene, bundle.rubric),
                case.views.looks(probe, bundle.rubric),
                0.0 if by_gain and not probe.gain and "{hides}" in probe.no else math.inf,
                certain=case.scene.response is not None,
            )
            for name, probe in (pooled or {"model": bundle.plain}).items()
        ]

    def _model_answers(self, bundle: Bundle) -> bool:
        role, setting = bundle.route.model, self.folder.setting
        if bundle.implied:
            return False
        if role == "also":
            return True
        if role == "if-it-hears" and not self.model.hears:
            return False
        if setting == "single":
            return True
        if self.one_picture and bundle.plain.view == "rubric" and bundle.rubric.view == "both":
            return False  # it would have to compare two pictures, and would only guess
        return setting == "v4" or not bundle.measured

    def _look_again(self, case: Case, chosen: Sequence[int]) -> None:
        for bundle in (case.bundles[n] for n in chosen):
            if bundle.probed:
                bundle.close_look = close_look.look_closely(case, bundle, self.model, self.cache)
        for bundle in filter(arbiter.in_conflict, case.bundles):
            arbiter.arbitrate(case, bundle, self.model, self.cache)


def _open(cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.error is None and not case.stopped]


def _with_equal_rubrics(cases: Sequence[Case]) -> list[list[Case]]:
    groups: dict[tuple[Rubric, ...], list[Case]] = {}
    for case in cases:
        groups.setdefault(tuple(bundle.rubric for bundle in case.bundles), []).append(case)
    return list(groups.values())


@contextmanager
def _failing(case: Case) -> Iterator[None]:
    try:
        yield
    except SampleError as error:
        case.error = error
