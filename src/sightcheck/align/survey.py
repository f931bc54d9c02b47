"""Answer the whole bank, and try every expert, once. Any judge made from those needs no model after that."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache

from sightcheck.align import bank
from sightcheck.align.agreement import Said
from sightcheck.align.calibrate import with_bank
from sightcheck.align.editing import with_criteria, with_routes
from sightcheck.align.finding import Trial, trials
from sightcheck.align.labels import Label
from sightcheck.align.scoring import Scores, sees_one_picture
from sightcheck.cache import digest, shared_cache
from sightcheck.errors import SampleError
from sightcheck.judge import Judge, JudgeFolder
from sightcheck.judge.case import Bundle, Case
from sightcheck.judge.folder import kind_of
from sightcheck.judge.measuring import measure
from sightcheck.judge.views import Views
from sightcheck.media import Scene
from sightcheck.rubrics import write_built_in
from sightcheck.types import Answer, Task, Verdict

TRIED = "Tried: "
"""Starts the category of an answer that comes from an expert on trial."""


class Survey:
    """It is a `Score` for the folders that add standards, experts and fitted numbers to `root`."""

    def __init__(self, scores: Scores, root: JudgeFolder) -> None:
        self.scores, self.root = scores, root
        self.trials = {task: [] if root.task else trials(root, task) for task in root.tasks}
        judge = scores.judge.with_folder(root)
        self._surveyor = judge if root.task else _Surveyor(judge, self.trials)  # Responses have no bank.
        self._replayed = lru_cache(maxsize=16)(lambda fingerprint: dict[tuple[str, ...], list[Verdict]]())

    @property
    def is_exact(self) -> bool:
        """Close looks go where the first answers are in doubt, which other numbers would change."""
        return self.root.setting != "v4"

    def __call__(self, folder: JudgeFolder, labels: Sequence[Label]) -> Said:
        return self.replay(folder, labels) if self.is_exact else self.scores(folder, labels)

    def raw(self, labels: Sequence[Label]) -> Said:
        """Verdicts that hold every answer and all the evidence, and whose scores mean nothing."""
        return self.scores.by(self._surveyor, labels, "Answering the bank")

    def asked(self, folder: JudgeFolder, labels: Sequence[Label]) -> Said:
        """As `raw`, with only the rubrics that the folder would ask."""
        absent = {task: {each.name for each in bank.on_offer(folder, task)} for task in folder.tasks}
        return [[self._asked_by(folder, verdict, absent) for verdict in each] for each in self.raw(labels)]

    def replay(self, folder: JudgeFolder, labels: Sequence[Label]) -> Said:
        """The verdicts that the folder would give."""
        judge = self.scores.judge.with_folder(folder)
        known = self._replayed(judge.fingerprint)
        missing = [label for label in labels if label.keys not in known]
        for label, verdicts in zip(missing, self.asked(folder, missing), strict=True):
            known[label.keys] = [judge.recalibrate(verdict) for verdict in verdicts]
        return [known[label.keys] for label in labels]

    def _asked_by(self, folder: JudgeFolder, verdict: Verdict, absent: dict[Task, set[str]]) -> Verdict:
        if verdict.task is None:
            return verdict
        adopted = [trial for trial in self.trials[verdict.task] if trial.route_name in folder.routes]
        found = [answer for trial in adopted if (answer := answer_of(trial, verdict.rubrics))]
        dropped = absent[verdict.task] | {answer.criterion for answer in found}
        kept = (a for a in verdict.rubrics if a.criterion not in dropped and not a.category.startswith(TRIED))
        return verdict.model_copy(update={"rubrics": (*kept, *found)})


def answer_of(trial: Trial, answers: Sequence[Answer]) -> Answer | None:
    """None where the trial's criterion does not stand."""
    answer = next((each for each in answers if each.category == TRIED + trial.expert), None)
    return answer and answer.model_copy(update={"category": trial.criterion.category})


def with_own_question(judge: Judge) -> Judge:
    """For a model that can take in a whole sample, the rubric as it is written belongs in every pool."""
    if sees_one_picture(judge):
        return judge
    routes = {
        name: route.model_copy(update={"probes": (*route.probes, "question")})
        for name, route in judge.folder.routes.items()
        if route.probes and "question" not in route.probes
    }
    return judge.with_folder(with_routes(judge.folder, routes))


class _Surveyor(Judge):
    """The root judge with every standard added. Its answers also hold what each probe and expert found."""

    def __init__(self, root: Judge, on_trial: dict[Task, list[Trial]]) -> None:
        wide = bank.with_standards(root.folder, root.folder.tasks, bank.standards())
        wide = wide.model_copy(update={"setting": "v1"}) if wide.setting == "v4" else wide
        super().__init__(wide, root.model, root.writer_model)
        self._root, self._trials = root, on_trial
        self._banked = with_own_question(root.with_folder(wide))
        for task in wide.tasks:
            self._banked = with_bank(self._banked, task)

    @cached_property
    def fingerprint(self) -> str:
        return digest("survey", self._root.fingerprint)[:16]

    def score_scenes(
        self, scenes: Sequence[Scene | SampleError], *, stop_early: bool = False, rivals: bool = False
    ) -> list[Verdict]:
        # The bank goes first: it holds the plain questions too, so each picture is encoded once.
        written = [self._with_rubrics(scene) for scene in scenes]
        banked, plain = self._banked.score_scenes(written), super().score_scenes(written)
        return [self._merged(*each) for each in zip(scenes, plain, banked, strict=True)]

    def _with_rubrics(self, scene: Scene | SampleError) -> Scene | SampleError:
        """The root's rubrics and then the bank's, so that a model writer never sees the wider handbook."""
        if isinstance(scene, SampleError):
            return scene
        brief, handbook = self.brief(scene), self.folder.handbook(scene.task)
        offered = [] if scene.rubrics else bank.on_offer(self._root.folder, scene.task)
        added = [found.standing_rubric(brief) for each in offered if (found := handbook.find(each.name))]
        try:
            return replace(scene, rubrics=[*self._root.write_rubrics(brief, scene.rubrics), *added])
        except SampleError as error:
            return error

    def _merged(self, scene: Scene | SampleError, plain: Verdict, banked: Verdict) -> Verdict:
        if isinstance(scene, SampleError) or plain.score is None or banked.score is None:
            return plain if plain.score is None else banked
        answers = []
        for answer, wide in zip(plain.rubrics, banked.rubrics, strict=True):
            evidence = {found.source: found for found in (*wide.evidence, *answer.evidence)}
            answers.append(answer.model_copy(update={"evidence": tuple(evidence.values())}))
        return plain.model_copy(update={"rubrics": (*answers, *self._try_experts(scene))})

    def _try_experts(self, scene: Scene) -> Iterator[Answer]:
        if scene.rubrics:  # The user's own rubrics take the place of every standing criterion.
            return
        on_trial, brief = self._trials[scene.task], self.brief(scene)
        folder = with_criteria(self._root.folder, kind_of(scene.task), [each.criterion for each in on_trial])
        standing = {rubric.criterion: rubric for rubric in write_built_in(folder.handbook(scene.task), brief)}
        scene = replace(scene, rubrics=self._root.write_rubrics(brief))
        for trial in (each for each in on_trial if each.criterion.name in standing):
            bundle = Bundle(standing[trial.criterion.name], trial.route, folder.probes["question"])
            with suppress(SampleError):  # It is left unanswered, which counts against the expert.
                measure(Case(scene, Views(scene, True, 1), [bundle]), shared_cache(), stop_early=False)
            yield bundle.answer().model_copy(update={"category": TRIED + trial.expert})
