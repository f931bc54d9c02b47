"""The two loops. Each move is saved when it ends, and its randomness follows from where the run stands."""

import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

from sightcheck.align import Attempt
from sightcheck.cache import digest
from sightcheck.coevolve import teaching
from sightcheck.coevolve.anchor import CrossEncoder, Evaluator, anchor_scores
from sightcheck.coevolve.boundary import Scored
from sightcheck.coevolve.config import Config, function, local
from sightcheck.coevolve.curriculum import Weakness, appraise, diagnose, draw, needs, rank
from sightcheck.coevolve.policy import Policy
from sightcheck.coevolve.queries import NeedsLabels, choose_queries, disputed, label_queries
from sightcheck.coevolve.report import write_report
from sightcheck.coevolve.situations import Reply, Situation, check_anchors, judged, read_situations
from sightcheck.coevolve.state import Check, Round, Selection, State, write_rows, write_whole
from sightcheck.coevolve.update import Learner
from sightcheck.errors import UsageError
from sightcheck.judge import Judge
from sightcheck.models import Model, load_model, weights
from sightcheck.runs import Dataset
from sightcheck.train.workspace import Workspace, require_extra
from sightcheck.types import Verdict

Rollouts = list[list[tuple[Reply, Verdict]]]

RIVALS = 4
"""Rollouts for each row, in a query set and in the test for saturation."""
FEWEST_HELD_OUT = 3


class Coevolution:
    """`Coevolution(config_path).run()`. Making one checks the files and the judge, and loads no weights."""

    def __init__(self, path: Path, tell: Callable[[str], None] = lambda message: None) -> None:
        self.config = config = Config.read(path)
        self.home, self._tell = path.parent.resolve(), tell
        self.output = self.home / config.output
        require_extra("trl")
        if os.environ.get("WORLD_SIZE", "1") != "1":
            raise UsageError("coevolve runs in one process. Start it without a launcher.")
        self.judge = config.load_judge(self.home)
        self.pool, self.anchors = (
            read_situations(self.home / name, self.judge.folder.task)
            for name in (config.pool, config.anchors)
        )
        is_function = ":" in config.evaluator and not (self.home / config.evaluator).is_dir()
        if shared := check_anchors(self.anchors, self.pool, need_reference=not is_function):
            tell(f"{shared} of {len(self.anchors)} anchors are also in the pool, and may be trained on.")
        self._policy = local(config.policy, self.home)
        self._policy_revision = weights.model_revision(self._policy)
        self._labels = [self.home / name for name in config.teaching.labels]
        teaching.Batches.read(self._labels)
        self._labeller = config.teaching.labeller and function(config.teaching.labeller, self.home)
        self.evaluator: Evaluator = (
            function(config.evaluator, self.home)
            if is_function
            else CrossEncoder(local(config.evaluator, self.home), config.device)
        )
        self.state = State()

    def run(self) -> State:
        """Goes on from where the output stands. Raises NeedsLabels when it is a person's turn."""
        with Workspace(self.output, self._identity()).held():
            if (saved := self.output / "state.json").exists():
                self.state = State.model_validate_json(saved.read_bytes())
            self._load_judge()
            while move := self._next_move():
                self._seed(move.__name__)
                move()
                write_whole(saved, self.state.model_dump_json())
                write_report(self.state, self.output / "report.html")
                for old in set(self.output.glob("training/step-*.pt")) - {self._checkpoint}:
                    old.unlink()
            self.learner.policy.save(self.output / "policy")
        return self.state

    def _next_move(self) -> Callable[[], None] | None:
        state = self.state
        if not state.history or state.history[-1].step != state.step:
            return self._check
        if state.step >= self.config.update.steps:
            return None
        finding = state.history[-1].finding
        if finding and finding.trigger and len(state.rounds) < self.config.teaching.rounds:
            return self._improve_judge
        last = state.selections[-1] if state.selections else None
        if last is None or last.round != len(state.rounds) or state.step >= last.step + last.steps:
            return self._select
        return self._train

    def _check(self) -> None:
        state, greedy = self.state, self._rollouts(self.anchors)
        scored = self._scored(self.anchors, greedy)
        whole = Scored(judge=[each.judge[0] for each in scored], anchor=[each.anchor[0] for each in scored])
        finding = self.config.boundary.check(
            [*(check.scored for check in state.history), whole],
            [situation.group for situation in self.anchors],
            lambda: self._scored(self.anchors, self._rollouts(self.anchors, RIVALS)),
        )
        weaknesses = diagnose([s.scenario for s in self.anchors], [verdict for [(_, verdict)] in greedy])
        check = Check(
            step=state.step, round=len(state.rounds), scored=whole, weaknesses=weaknesses, finding=finding
        )
        self._record(checks=[*state.checks, check])
        trigger = f", {finding.trigger}" if finding and finding.trigger else ""
        self._tell(f"Step {state.step}: judge {whole.means[0]:.1f}, anchor {whole.means[1]:.1f}{trigger}")

    def _select(self) -> None:
        state, settings, update = self.state, self.config.curriculum, self.config.update
        steps = min(settings.every * self.config.boundary.every, update.steps - state.step)
        needed = steps * update.prompts
        ranked = round(settings.ranked * needed)
        rows = [*self._lessons(ranked, state.checks[-1].weaknesses), *self._lessons(needed - ranked)]
        if not rows:
            raise UsageError("No reply scores curriculum.min_quality, so there is nothing to learn from.")
        self._random.shuffle(rows)
        write_rows(self._curriculum(state.step), rows)
        scenarios = {situation.row.id: situation.scenario for situation in self.pool}
        mix = Counter(scenarios[row["id"]] for row in rows)
        selection = Selection(step=state.step, round=len(state.rounds), steps=steps, mix=mix)
        self._record(selections=[*state.selections, selection])

    def _lessons(self, count: int, weaknesses: Sequence[Weakness] | None = None) -> list[dict[str, Any]]:
        """Rows with their targets: ranked against these weaknesses, or else at random."""
        settings, is_sft = self.config.curriculum, self.config.update.method == "sft"
        if not count or (weaknesses is None and not is_sft):
            return [situation.fields(Reply("")) for situation in self._draw(count)]
        drawn, read = self._draw(math.ceil(settings.candidates * count), weaknesses), self.learner.policy.read
        own = judged(self.judge, drawn, [[read(s.own.completion)] if s.own and is_sft else [] for s in drawn])
        found = zip(drawn, self._rollouts(drawn, settings.rollouts), own, strict=True)
        lessons = [lesson for each in found if (lesson := appraise(*each, weaknesses or ()))]
        lessons = [each for each in lessons if not is_sft or each.quality >= settings.min_quality]
        chosen = (lessons if weaknesses is None else rank(lessons))[:count]
        return [each.situation.fields(each.target) | {"priority": each.priority} for each in chosen]

    def _train(self) -> None:
        state, update, selection = self.state, self.config.update, self.state.selections[-1]
        end = min(state.step + self.config.boundary.every, selection.step + selection.steps, update.steps)
        rows = list(Dataset(self._curriculum(selection.step), {"id": ""}))  # a row may have been drawn twice
        pool = {situation.row.id: situation for situation in self.pool}
        places = range(*((step - selection.step) * update.prompts for step in (state.step, end)))
        chosen = (rows[n % len(rows)] for n in places)
        lessons = [(pool[row.fields["id"]], Reply(row.response, row.get("action"))) for row in chosen]
        self.learner.train(lessons, self.judge, state.step, self._random.getrandbits(31))
        self._record(step=end)
        self.learner.save(self._checkpoint)

    def _improve_judge(self) -> None:
        state, settings = self.state, self.config.teaching
        folders = [self.output / f"round-{n + 1}" for n in range(len(state.rounds) + 1)]
        batches = self._labelled([*self._labels, *(each / "labels.jsonl" for each in folders)])
        self._seed("taught")  # whether or not the queries were made before a pause
        folder, attempts, made = folders[-1], list[Attempt](), dict[str, Any]()

        def tell(attempt: Attempt) -> None:
            attempts.append(attempt)
            self._tell(f"  {attempt.by}, {attempt.what}: {attempt.refusal or 'kept'}")

        role = "teacher" if settings.teacher else "judge"
        judge = (settings.teacher or self.config.judge).load(
            self.home, self.config.device, state.latest(role, self.output)
        )
        if better := teaching.revise(judge, batches, self._reviser(), settings.revisions, tell):
            teaching.save_folder(better, folder / role)
            judge, made[role] = judge.with_folder(better), f"{folder.name}/{role}"
        if settings.revisions and not self._labeller:
            self._ask_again(judge, batches, folder)
        if settings.teacher:
            drawn = self._draw(settings.teacher_labels, weaknesses=[])
            replies = self.learner.policy.reply([each.sample for each in drawn], temperature=1)
            fresh = [situation.fields(reply) for situation, [reply] in zip(drawn, replies, strict=True)]
            students = teaching.students(judge, batches, fresh, settings.student, folder, self.config.device)
            made["judge"] = teaching.replace_student(
                self.judge, batches, islice(students, settings.students), tell
            )
            made["teacher_labels"] = len(fresh)
        done = Round(step=state.step, labels=len(batches.labels[-1]), attempts=attempts, **made)
        self._record(rounds=[*state.rounds, done])
        self._load_judge()

    def _labelled(self, files: Sequence[Path]) -> teaching.Batches:
        labels, count = files[-1], self.config.teaching.queries
        if not (queries := labels.with_name("queries.jsonl")).exists():
            drawn = self._draw(count, weaknesses=[])
            write_rows(queries, choose_queries(drawn, self._rollouts(drawn, RIVALS), count))
        if self._labeller and not labels.exists():
            label_queries(queries, labels, self._labeller, self.judge)
        if labels.exists() and labels.stat().st_size:
            batches = teaching.Batches.read(files)
            if self._labeller or sum(e.is_measurable for e in batches.gate.validation) >= FEWEST_HELD_OUT:
                return batches
        why = f"At step {self.state.step} the judge needs {'more ' * labels.exists()}labels."
        raise NeedsLabels(why, queries, labels)

    def _ask_again(self, revised: Judge, batches: teaching.Batches, folder: Path) -> None:
        """Once a round, unless the person has seen this very judge's verdicts. Held-out labels stand."""
        if (path := folder / "disputes.jsonl").exists() or revised.fingerprint == self.judge.fingerprint:
            return
        if rows := disputed(revised, [e for e in batches.labels[-1] if not teaching.is_held(e)]):
            write_rows(path, rows)
            why = f"Revision is over, and the judge disputes {len(rows)} labels. Confirm or correct them."
            raise NeedsLabels(why, path, batches.files[-1])

    def _reviser(self) -> Model | None:
        settings = self.config.teaching
        if not (settings.revisions and (settings.reviser or settings.reviser_base_url)):
            return None
        return load_model(
            settings.reviser and local(settings.reviser, self.home), base_url=settings.reviser_base_url
        )

    @cached_property
    def learner(self) -> Learner:
        config = self.config
        policy = Policy(
            self._policy,
            prompt=config.prompt,
            actions=config.actions,
            max_tokens=config.update.max_tokens,
            batch_size=config.update.at_once,
            sampling=self.judge.sampling,
            device=config.device,
        )
        learner = Learner(policy, config.update, self.output / "training", config.seed)
        if self.state.step:
            learner.restore(self._checkpoint)
        return learner

    def _rollouts(self, situations: Sequence[Situation], sampled: int = 0) -> Rollouts:
        """So many sampled replies to each, or else the greedy one."""
        samples = [situation.sample for situation in situations]
        return judged(self.judge, situations, self.learner.policy.reply(samples, sampled or 1, bool(sampled)))

    def _scored(self, situations: Sequence[Situation], rollouts: Rollouts) -> list[Scored]:
        rows = [s.fields(reply) for s, some in zip(situations, rollouts, strict=True) for reply, _ in some]
        anchor = iter(anchor_scores(self.evaluator, rows))
        return [
            Scored(judge=[v.score and 100 * v.score for _, v in some], anchor=[next(anchor) for _ in some])
            for some in rollouts
        ]

    def _draw(self, count: int, weaknesses: Sequence[Weakness] | None = None) -> list[Situation]:
        """Scenarios by their weaknesses, and so evenly when there are none. Without a list, as they come."""
        if weaknesses is None:
            return self._random.sample(self.pool, min(count, len(self.pool)))
        return draw(self.pool, count, needs([each.scenario for each in self.pool], weaknesses), self._random)

    def _seed(self, move: str) -> None:
        import torch

        self._random = Random(digest(self.config.seed, self.state.step, len(self.state.rounds), move))
        _ = self.learner  # loading draws random numbers too
        torch.manual_seed(self._random.getrandbits(63))

    def _record(self, **changes: Any) -> None:
        self.state = self.state.model_copy(update=changes)

    def _load_judge(self) -> None:
        if folder := self.state.latest("judge", self.output):
            is_student = self.config.teaching.teacher is not None
            self.judge = (
                Judge.load(folder)
                if is_student
                else self.config.judge.load(self.home, self.config.device, folder)
            )

    def _identity(self) -> dict[str, object]:
        free: Any = {"output": True, "device": True, "teaching": True, "update": {"steps", "at_once"}}
        rows = {"pool": self.pool, "anchors": self.anchors}
        return self.config.model_dump(exclude=free) | {
            "policy": self._policy_revision,
            "teacher": self.config.teaching.model_dump()["teacher"],
            **{name: [(repr(s.row.fields), s.frames) for s in some] for name, some in rows.items()},
        }

    @property
    def _checkpoint(self) -> Path:
        return self.output / "training" / f"step-{self.state.step}.pt"

    def _curriculum(self, step: int) -> Path:
        return self.output / "curricula" / f"step-{step}.jsonl"
