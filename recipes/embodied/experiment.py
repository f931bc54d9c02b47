"""The arms of the experiment, from one starting policy and one budget of steps."""

import argparse
import gc
import json
import os
import time
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import tomli_w
import torch
from transformers.utils import logging

from embodied import measure
from embodied.tiny_policy import supervise
from embodied.world import World, log, simulator_label
from sightcheck.coevolve import Coevolution, CrossEncoder
from sightcheck.coevolve.policy import Policy
from sightcheck.coevolve.queries import label_queries
from sightcheck.coevolve.situations import Reply, Situation, read_situations
from sightcheck.coevolve.state import write_rows
from sightcheck.coevolve.teaching import Batches, teach_student
from sightcheck.judge import Judge
from sightcheck.train.distillation import DistillSettings

ARMS = {
    "full loop": {},
    "fixed judge": {"teaching": {"rounds": 0}},
    "random curriculum": {"curriculum": {"ranked": 0}},
    "labels up front": {"teaching": {"rounds": 0}},
}
ROUNDS = 3
UPDATES = {
    "driving": {
        "method": "grpo",
        "prompts": 8,
        "rollouts": 8,
        "learning_rate": 1e-4,
        "scale_rewards": "batch",
    },
    "navigation": {"method": "sft", "prompts": 16, "learning_rate": 3e-4},
}
POOL, ANCHORS, HELD_OUT, EPISODES = range(0, 4_000_000, 1_000_000)
"""The simulator's first seed for each, so that no episode is in two."""
MAX_TOKENS = 24


@dataclass(frozen=True)
class Size:
    pool: int = 10_000
    anchors: int = 150
    held_out: int = 300
    episodes: int = 150
    supervised_steps: int | None = None
    steps: int = 120
    every: int = 10
    window: int = 2
    queries: int = 300
    epochs: int = 20


QUICK = Size(300, 40, 6, 3, supervised_steps=60, steps=4, every=1, window=1, queries=60, epochs=1)


@dataclass
class Experiment:
    """Whatever the folder already holds is kept, so a second call goes on."""

    world: type[World]
    recipe: Path
    folder: Path
    size: Size

    def prepare(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if (record := self.folder / "size.txt").exists() and record.read_text() != repr(self.size):
            raise SystemExit(f"{self.folder} holds a run of another size. Choose another folder.")
        record.write_text(repr(self.size))
        sets = {"pool": POOL, "anchors": ANCHORS, "held_out": HELD_OUT}
        for name, seed in sets.items():
            if not (path := self.folder / f"{name}.jsonl").exists():
                log(self.world, path, getattr(self.size, name), seed, for_tests=name != "pool")
        if not (self.folder / "start/model.safetensors").exists():
            losses = supervise(self.folder / "pool.jsonl", self.folder / "start", self.size.supervised_steps)
            print("Held-out loss of the starting policy:", *(f"{loss:.3f}" for loss in losses))
        if not (result := self.folder / "start.json").exists():
            anchors = read_situations(self.folder / "anchors.jsonl")
            anchor = measure.anchor_score(self._policy("start"), anchors, self._evaluator)
            result.write_text(json.dumps({"arm": "start", "anchor": anchor} | self._policy_figures("start")))

    def first_judge(self, seed: int, batches: int) -> Path:
        """A student of labelled demonstrations, in equal numbers from each scenario while they last."""
        folder, teacher = self.folder / f"seed-{seed}/first-{batches}", Judge.load(self.world.task)
        if not (labels := folder / "labels.jsonl").exists():
            pool, each = read_situations(self.folder / "pool.jsonl"), batches * self.size.queries // 3
            Random(seed).shuffle(pool)
            chosen = [
                s for name in self.world.scenarios for s in [s for s in pool if s.scenario == name][:each]
            ]
            write_rows(folder / "queries.jsonl", (situation.fields(situation.own) for situation in chosen))
            label_queries(folder / "queries.jsonl", labels, partial(simulator_label, self.world), teacher)
        teach_student(teacher, Batches.read([labels]), [], self._student(seed), folder / "judge")
        return folder

    def config(self, arm: str, seed: int, first: Path) -> Path:
        size, name = self.size, arm.replace(" ", "-")
        config: dict[str, Any] = {
            "policy": "../start",
            "judge": f"{first.name}/judge",
            "pool": "../pool.jsonl",
            "anchors": "../anchors.jsonl",
            "output": name,
            "prompt": "{instruction}",
            "actions": list(self.world.phrases),
            "seed": seed,
            "update": UPDATES[self.world.task]
            | {"steps": size.steps, "decay": True, "max_tokens": MAX_TOKENS, "at_once": 256},
            "curriculum": {"every": 1},
            "boundary": {"every": size.every, "window": size.window},
            "teaching": {
                "rounds": ROUNDS,
                "queries": size.queries,
                "labeller": f"{self.recipe}:label",
                "labels": [f"{first.name}/labels.jsonl"],
                # The teacher gives only its folder: on a CPU its model would take hours over these frames.
                "teacher": self.world.task,
                "teacher_labels": 0,
                "revisions": 0,
                "student": self._student(seed).model_dump(exclude_defaults=True),
            },
        }
        for table, changes in ARMS[arm].items():
            config[table] |= changes
        (path := self.folder / f"seed-{seed}/{name}.toml").write_text(tomli_w.dumps(config))
        return path

    def run(self, arm: str, seed: int) -> None:
        # The control is a fixed judge that starts with as many labels as the full loop may ever ask for.
        first = self.first_judge(seed, 1 + ROUNDS if arm == "labels up front" else 1)
        config, began = self.config(arm, seed, first), time.process_time()
        if (result := config.with_suffix(".json")).exists():
            return
        run = Coevolution(config, partial(print, f"{arm}, seed {seed}.", flush=True))
        state = run.run()
        seconds = time.process_time() - began
        figures = {"arm": arm, "seed": seed, "anchor": state.checks[-1].scored.means[1]}
        figures |= self._policy_figures(run.output / "policy")
        figures |= measure.judge_figures(self.world, run.judge, self._held_out, self._rivals)
        given = len((first / "labels.jsonl").read_text().splitlines())
        figures |= {"labels": given + sum(each.labels for each in state.rounds), "cpu seconds": seconds}
        result.write_text(json.dumps(figures))

    def table(self) -> str:
        paths = [self.folder / "start.json", *sorted(self.folder.glob("seed-*/*.json"))]
        start, *results = (json.loads(path.read_text()) for path in paths)
        rows, names = [start], list(results[0]) if results else list(start)
        for arm in ARMS:
            rows += (some := [each for each in results if each["arm"] == arm])
            if len(some) > 1:
                rows.append({"arm": arm, "seed": "mean"} | {n: fmean(e[n] for e in some) for n in names[2:]})

        def cell(name: str, value: object) -> str:
            return f"{value:.{2 if name == 'pearson' else 1}f}" if isinstance(value, float) else str(value)

        lines = [names, ["---"] * len(names), *([cell(n, row.get(n, "")) for n in names] for row in rows)]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def _policy_figures(self, folder: str | Path) -> dict[str, float]:
        policy, seeds = self._policy(folder), range(EPISODES, EPISODES + self.size.episodes)
        held_out = measure.anchor_score(policy, self._held_out, self._evaluator)
        return {"held-out anchor": held_out} | measure.closed_loop(self.world, policy, seeds)

    def _policy(self, folder: str | Path) -> Policy:
        return Policy(
            str(self.folder / folder),
            prompt="{instruction}",
            actions=list(self.world.phrases),
            max_tokens=MAX_TOKENS,
            batch_size=256,
        )

    def _student(self, seed: int) -> DistillSettings:
        return DistillSettings(side=0, epochs=self.size.epochs, batch_size=16, seed=100 * seed)

    @cached_property
    def _evaluator(self) -> CrossEncoder:
        return CrossEncoder()

    @cached_property
    def _held_out(self) -> list[Situation]:
        return read_situations(self.folder / "held_out.jsonl")

    @cached_property
    def _rivals(self) -> list[list[Reply]]:
        """Six of the starting policy's replies to each held-out frame, the same for every judge."""
        policy = self._policy("start")
        torch.manual_seed(0)
        return policy.reply([situation.sample for situation in self._held_out], 6, temperature=1)


def main(world: type[World], recipe: str, arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=f"Coevolve a tiny {world.task} policy, and print the table.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0])
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=list(ARMS))
    parser.add_argument("--quick", action="store_true", help="a few steps, to show that it runs")
    options = parser.parse_args(arguments)
    os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SDL swallows SIGTERM
    logging.disable_progress_bar()
    experiment = Experiment(
        world, Path(recipe).resolve(), options.folder.resolve(), QUICK if options.quick else Size()
    )
    experiment.prepare()
    gc.freeze()  # TRL collects garbage for each stretch, which takes longer than a step of so small a policy
    for seed in options.seeds:
        for arm in options.arms:
            experiment.run(arm, seed)
    print(experiment.table())
