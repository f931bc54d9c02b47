"""A judge: a folder of readable text, plus a model."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from sightcheck.cache import digest, shared_cache
from sightcheck.errors import SampleError, UsageError
from sightcheck.experts import encoders_fingerprint, experts_beside, keep_experts_on, load_expert
from sightcheck.judge import arbiter, close_look, orchestrator, reasoning
from sightcheck.judge.calibration import TaskCalibration
from sightcheck.judge.case import Case
from sightcheck.judge.folder import WRITERS, JudgeFolder, named_by_folder
from sightcheck.judge.path import ScoringPath
from sightcheck.judge.ranking import Ranked, rank
from sightcheck.judge.samples import make_sample, rival_samples
from sightcheck.judge.together import batches_at_once, together
from sightcheck.media import Media, Sampling, Scene, decode, load
from sightcheck.models import Model, is_hosted, load_model
from sightcheck.rubrics import Brief, Writer, write_built_in
from sightcheck.student import Student, is_student
from sightcheck.types import Action, Answer, MediaInput, Rubric, Sample, Task, Use, Verdict

PATH_VERSION = 1
"""Raised whenever a change to the code moves a score."""


class Judge:
    """Scores samples. `Judge.load()` is the usual way to get one."""

    def __init__(self, folder: JudgeFolder, model: Model, writer_model: Model | None = None) -> None:
        self.folder, self.model, self.writer_model = folder, model, writer_model
        self._experts = {name: load_expert(name) for r in folder.routes.values() for name in r.experts}
        self._path = ScoringPath(folder, model, shared_cache())
        self._writers: dict[Task, Writer] = {}

    @classmethod
    def load(
        cls,
        judge: str | Path = "default",
        *,
        model: str | Model | None = None,
        base_url: str | Sequence[str] | None = None,
        writer: str | Model | None = None,
        writer_base_url: str | None = None,
        setting: str | None = None,
        layout: str | None = None,
        fps: float | None = None,
        max_frames: int | None = None,
        resolution: int | None = None,
        no_sound: bool = False,
        **runtime: Any,
    ) -> "Judge":
        """A built-in judge by name, or a judge folder. Arguments override the folder; no weights load yet.

        `runtime` is `device`, `precision`, `token_budget` and `tuned`, or a server's `concurrency`.
        """
        keep_experts_on(runtime.get("device"))
        sampling = {"fps": fps, "max_frames": max_frames, "resolution": resolution}
        folder = JudgeFolder.read(judge).changed(
            setting=setting, layout=layout, sampling=sampling, sound=False if no_sound else None
        )
        if model is None or isinstance(model, str):
            name = model or named_by_folder(folder.model, judge, served=bool(base_url))
            if name and not base_url and is_student(name):
                model = Student(name)
            else:
                model = load_model(name, base_url=base_url, layout=folder.layout, **runtime)

        if writer is None and writer_base_url is None:
            writer = folder.writer
            writer = writer if writer in WRITERS else named_by_folder(writer, judge, served=bool(base_url))
        if writer in WRITERS:
            return cls(folder, model, model if writer == "model" else None)
        if writer is None or isinstance(writer, str):
            address = writer_base_url or (None if is_hosted(writer) else base_url)
            writer = load_model(writer, base_url=address, **runtime)
        return cls(folder, model, writer)

    def with_folder(self, folder: JudgeFolder) -> "Judge":
        """The same models under another folder."""
        return Judge(folder, self.model, self.writer_model)

    def with_formula(
        self,
        weights: Mapping[str, float] | None = None,
        keep: float | None = None,
        reject: float | None = None,
    ) -> "Judge":
        """Other category weights or thresholds. `reject` defaults to `keep`."""
        handbooks = self.folder.handbooks
        known = {each.category for book in handbooks.values() for each in book.criteria} | {"Custom"}
        if unknown := set(weights or ()) - known:
            raise UsageError(
                f"There is no category {unknown.pop()!r}. There are: {', '.join(sorted(known))}."
            )
        if keep is None and reject is not None:
            raise UsageError("A reject threshold needs a keep threshold.")
        formulas = {kind: {"weights": dict(weights or {})} for kind in handbooks}
        thresholds = None if keep is None else {"keep": keep, "reject": keep if reject is None else reject}
        return self.with_folder(self.folder.changed(formulas=formulas, thresholds=thresholds))

    @property
    def sampling(self) -> Sampling:
        return self.folder.sampling

    @property
    def batch_size(self) -> int:
        return self.model.batch_size

    @property
    def batches_at_once(self) -> int:
        """How many threads should call `score_scenes`, to keep the model busy."""
        return batches_at_once(self.model)

    @property
    def answers_in_bits(self) -> bool:
        """Whether the model answers all the rubrics in one bit string."""
        return self._path.answers_in_bits

    def calibration(self, task: Task) -> TaskCalibration | None:
        """The folder's calibration for a task, if it belongs to this model."""
        return self._path.calibration(task)

    @cached_property
    def evidence_fingerprint(self) -> str:
        """A hash of all that moves a rubric's probability."""
        untouched = {
            "formulas": True,
            "thresholds": True,
            "calibration": {"tasks": {"__all__": {"thresholds"}}},
        }
        with experts_beside(self.model):
            encoders = encoders_fingerprint()
        return digest(
            PATH_VERSION,
            self.folder.model_dump(mode="json", exclude=untouched),  # type: ignore[arg-type]
            self.model.fingerprint,
            self._writer(self.folder.tasks[0]).fingerprint,
            {name: expert.VERSION for name, expert in self._experts.items()},
            [encoders, close_look.SYSTEM, arbiter.SYSTEM, orchestrator.PROMPTS],
            *([reasoning.VERSION] if self.folder.task else []),
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that moves a score or a decision."""
        return digest(self.evidence_fingerprint, self.folder.model_dump(mode="json"))[:16]

    def score(
        self,
        instruction: str,
        *,
        candidate: MediaInput = None,
        response: str | None = None,
        action: Action | None = None,
        source: MediaInput | Sequence[MediaInput] | None = None,
        references: MediaInput | Sequence[MediaInput] | None = None,
        mask: MediaInput | None = None,
        task: Task | None = None,
        rubrics: Sequence[Rubric | Mapping[str, Any] | str] | None = None,
    ) -> Verdict:
        """Media are paths, PIL images, arrays or tensors; wrap them in `Pixels` to declare layout and range.

        Give a `candidate`, or to a judge of responses a `response` and perhaps the `action` really taken.
        A sample that cannot be scored gets a verdict with `status="error"`.
        """
        sample = make_sample(
            instruction, candidate, source, references, mask, task, rubrics, response, action
        )
        return self.score_batch([sample])[0]

    def compare(
        self,
        instruction: str,
        *,
        candidates: Sequence[MediaInput] | None = None,
        responses: Sequence[str] | None = None,
        actions: Sequence[Action | None] | None = None,
        **inputs: Any,
    ) -> list[Ranked]:
        """Rivals, best first. `actions` has one for each response. Other arguments are those of `score`."""
        samples = rival_samples(instruction, candidates, responses, actions, **inputs)
        return rank(self.score_scenes(list(map(self._decode, samples)), rivals=True))

    def score_batch(self, samples: Sequence[Sample]) -> list[Verdict]:
        """One verdict for each sample, in order."""

        def score_from(start: int) -> list[Verdict]:
            return self.score_scenes(list(map(self._decode, samples[start : start + self.batch_size])))

        starts = range(0, len(samples), self.batch_size)
        return [v for batch in together(self.model, score_from, starts, self.batches_at_once) for v in batch]

    def score_scenes(
        self, scenes: Sequence[Scene | SampleError], *, stop_early: bool = False, rivals: bool = False
    ) -> list[Verdict]:
        """As `score_batch`, for media that are already decoded. `stop_early` stops at a failed pre-check."""
        cases = together(self.writer_model, self._open, scenes)
        with experts_beside(self.model):
            self._path.gather([c for c in cases if isinstance(c, Case)], stop_early=stop_early, rivals=rivals)
        return [self._close(case) for case in cases]

    def brief(self, sample: Sample | Scene) -> Brief:
        """All that a writer may know of a sample. It needs no candidate yet."""
        if isinstance(sample, Sample) and sample.candidate is not None:
            sample = decode(sample, self.sampling)
        if sample.response is not None and self.folder.task is None:
            raise SampleError(reasoning.NEEDS_A_JUDGE_OF_RESPONSES)
        sources = [each if isinstance(each, Media) else load(each, self.sampling) for each in sample.sources]
        likely: Task = (
            "text-to-image" if not sources else "video-edit" if sources[0].is_clip else "image-edit"
        )
        return Brief(
            sample.instruction,
            self.folder.task or sample.task or likely,
            sources=len(sources),
            references=len(sample.references),
            has_sound=bool(sources) and sources[0].has_sound,
            check_sound=self.folder.sound,
        )

    def write_rubrics(self, brief: Brief, own: Sequence[Rubric] | None = None) -> list[Rubric]:
        """The user's own rubrics, else the writer's. In `v4`, also those that either left out."""
        if self.folder.task:
            return reasoning.fixed_rubrics(self.folder, brief, own)
        rubrics = list(own or self._writer(brief.task).write(brief))
        if self.folder.setting == "v4":
            rubrics += self._writer(brief.task).gaps(brief, rubrics)
        return rubrics

    def rescore(self, verdict: Verdict) -> Verdict:
        """This judge's weights and thresholds on a verdict's probabilities. It needs no model."""
        if verdict.task is None:
            return verdict
        return self._combine(verdict.rubrics, verdict.task, verdict.library)

    def recalibrate(self, verdict: Verdict) -> Verdict:
        """As `rescore`, but from the evidence up. Close looks and rulings are not carried over."""
        if verdict.task is None:
            return verdict
        answers = [self._path.repool(answer, verdict.task) for answer in verdict.rubrics]
        return self._combine(answers, verdict.task, verdict.library)

    def _decode(self, sample: Sample) -> Scene | SampleError:
        try:
            return decode(sample, self.sampling)
        except SampleError as error:
            return error

    def _writer(self, task: Task) -> Writer:
        if task not in self._writers:
            writer = Writer(self.folder.handbook(task), self.writer_model, self._path.cache)
            self._writers.setdefault(task, writer)  # threads that arrive together must share one
        return self._writers[task]

    def _open(self, scene: Scene | SampleError) -> Case | SampleError:
        if isinstance(scene, SampleError):
            return scene
        try:
            brief = self.brief(scene := reasoning.admit(self.folder, scene))
            if self.folder.task:
                guards = reasoning.guards(self.folder, brief)
                return self._path.open(scene, self.write_rubrics(brief, scene.rubrics), guards)
            # A blank would pass "Is the girl gone?". A frozen list names criteria, and has its guards.
            bare = scene.rubrics and all(rubric.criterion == "Custom" for rubric in scene.rubrics)
            guarded = bare and self.folder.setting != "single"
            implied = write_built_in(self.folder.handbook(brief.task), brief) if guarded else []
            return self._path.open(scene, self.write_rubrics(brief, scene.rubrics), implied)
        except SampleError as error:
            return error

    def _close(self, case: Case | SampleError) -> Verdict:
        if isinstance(case, Case) and case.error is None:
            return self._combine(case.answers(), case.scene.task, case.used)
        error = case.error if isinstance(case, Case) else case
        return Verdict(status="error", error=str(error), judge=self.fingerprint)

    def _combine(self, answers: Sequence[Answer], task: Task, used: dict[str, Use]) -> Verdict:
        formula, calibration = self.folder.formula(task), self._path.calibration(task)
        known: dict[str, Any] = {"rubrics": tuple(answers), "task": task, "judge": self.fingerprint}
        known["library"] = used
        if (score := formula.total(answers)) is None:
            return Verdict(status="error", error="no rubric that counts could be checked", **known)
        thresholds = self.folder.thresholds or (calibration.thresholds if calibration else None)
        decision, reason = formula.decide(answers, score, thresholds)
        categories = formula.categories(answers)
        return Verdict(
            status="ok",
            score=score,
            decision=decision,
            reason=reason,
            explanation=reasoning.explain(answers, categories) if self.folder.task else "",
            categories=categories,
            calibrated=calibration is not None,
            hard_answers=self.model.hard_answers or None,
            **known,
        )
