"""How a policy and a judge do on held-out frames and in fresh episodes."""

from collections.abc import Sequence
from statistics import fmean

from embodied.world import World, simulator_label
from sightcheck.coevolve import CrossEncoder
from sightcheck.coevolve.policy import Policy
from sightcheck.coevolve.situations import Reply, Situation, judged
from sightcheck.judge import Judge, JudgeFolder
from sightcheck.metrics import pearson
from sightcheck.types import Sample


def closed_loop(world: type[World], policy: Policy, seeds: range) -> dict[str, float]:
    """The greedy policy at the controls, in each scenario in turn."""
    scenarios = list(world.scenarios)
    episodes = going = [world(scenarios[seed % len(scenarios)], seed) for seed in seeds]
    for _ in range(world.seconds):
        replies = policy.reply([Sample(world.instruction, sources=[each.frame()]) for each in going])
        going = [each for each, [reply] in zip(going, replies, strict=True) if each.step(reply.action)]
    outcomes = [each.outcome() for each in episodes]
    return {name: fmean(outcome[name] for outcome in outcomes) for name in outcomes[0]}


def anchor_score(policy: Policy, situations: Sequence[Situation], evaluator: CrossEncoder) -> float:
    replies = policy.reply([situation.sample for situation in situations])
    return 100 * fmean(evaluator([s.fields(reply) for s, [reply] in zip(situations, replies, strict=True)]))


def judge_figures(
    world: type[World], judge: Judge, situations: Sequence[Situation], replies: Sequence[Sequence[Reply]]
) -> dict[str, float]:
    """Pearson with the simulator's labels, and the labelled score of the reply that the judge picks."""
    formula = JudgeFolder.read(world.task).formula(world.task)
    scores = [
        [
            (verdict.score, formula.sum_of_parts(simulator_label(world, situation.fields(reply))), reply)
            for reply, verdict in some
        ]
        for situation, some in zip(situations, judged(judge, situations, replies), strict=True)
    ]
    if any(score is None for some in scores for score, *_ in some):
        raise RuntimeError("The judge could not score a held-out reply.")
    # A reply with no action scores 0 by rule, which is no credit to the judge.
    pairs = [(score, label) for some in scores for score, label, reply in some if reply.response]
    return {
        "pearson": pearson(*zip(*pairs, strict=True)),
        "any of 6": 100 * fmean(label for some in scores for _, label, _ in some),
        "best of 6": 100 * fmean(max(some, key=lambda each: each[0])[1] for some in scores),
        "ceiling of 6": 100 * fmean(max(label for _, label, _ in some) for some in scores),
    }
