"""The model as a policy: its rollouts, and the probabilities that the loss needs, from a shared prefix."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import torch

from sightcheck.models import Ask
from sightcheck.models.local import passes
from sightcheck.models.local.engine import MAX_PACKED_TOKENS, Engine
from sightcheck.models.local.passes import Prompt
from sightcheck.train.loop import Batch
from sightcheck.train.objective import END, NO, NOTHING, OTHER, YES, Group, grpo_loss, supervised_loss
from sightcheck.train.syllabus import Lesson
from sightcheck.train.training import Training

Tensor = Any
Digits = tuple[int, ...]
"""A joint reply so far."""

WHOLE_TREE_RUBRICS = 5
"""Up to here, a pass over every possible reply (63 tokens) is cheaper than sampling before the pass."""


class Policy:
    """A joint rollout is drawn from the whole vocabulary, sorted into yes, no, the end and anything else."""

    def __init__(self, engine: Engine, settings: Training) -> None:
        self.engine, self.network, self.settings = engine, engine.network, settings
        self.joint, self.samples = engine.layout == "joint", settings.method == "grpo"
        stop = self.network.generation_config.eos_token_id
        stops = {engine.chat.processor.tokenizer.eos_token_id, *(stop if isinstance(stop, list) else [stop])}
        kinds = torch.full((self.network.get_output_embeddings().out_features,), OTHER)
        kinds[list(stops - {None})], kinds[engine.yes], kinds[engine.no] = END, YES, NO
        self._tokens = list(range(len(kinds))) if self.joint else engine.yes + engine.no
        kinds = kinds[self._tokens].to(self.network.device)
        self._columns = [(kinds == kind).nonzero()[:, 0] for kind in kinds.unique()]

    @contextmanager
    def training(self) -> Iterator[None]:
        """Within this, `loss` can be called."""
        with passes.only_logits_of(self.network, self._tokens):
            self.network.get_output_embeddings().requires_grad_(False)
            yield

    def loss(self, batch: Batch[Lesson]) -> Tensor:
        """One differentiable pass, whatever the number of rollouts. Later updates reuse the first's."""
        memo, settings = batch.memo, self.settings
        if not memo:
            memo["draws"] = list(map(self._draw, batch.examples, batch.seeds))
        draws: list[_Draw] = memo["draws"]
        tables = self._log_p(self._logits([draw.prompt for draw in draws]))
        losses, figures = [], []
        for draw, table in zip(draws, tables.split([len(d.prompt.branches) for d in draws]), strict=True):
            if self.samples:
                loss, logged = grpo_loss(draw.group(table), settings)
                figures.append(logged)
            else:
                loss = supervised_loss(table[draw.rows(draw.gold[None])[0]], draw.gold)
            losses.append(loss)
        batch.figures = {
            name: float(np.mean([f[name] for f in figures])) for name in (figures[0] if figures else ())
        }
        return torch.stack(losses).mean()

    def _draw(self, lesson: Lesson, seed: int) -> "_Draw":
        answers = [YES if label else NO for label in lesson.labels]
        gold = torch.tensor([*answers, END] if self.joint else answers)
        dice = torch.from_numpy(np.random.default_rng(seed).random((self.settings.rollouts, len(gold))))
        if not self.joint:
            return _Draw(self.engine.prompt(lesson.ask), gold, dice)

        prompt = self._in_order(lesson.ask)
        said, replies = None, [answers]
        if self.samples and self.engine.packs and len(answers) <= WHOLE_TREE_RUBRICS:
            replies = list(map(list, product((YES, NO), repeat=len(answers))))
        elif self.samples:
            with torch.no_grad():
                said = roll_out(self._decoder(prompt, len(dice)), dice)
            replies += said.tolist()
        nodes = sorted({_digits(reply[:n]) for reply in replies for n in range(len(gold))})
        [start] = prompt.branches
        tree = replace(prompt, branches=[start + self._spell(node) for node in nodes])
        return _Draw(tree, gold, dice, {node: n for n, node in enumerate(nodes)}, said)

    def _in_order(self, ask: Ask) -> Prompt:
        """`Engine.prompt` would sort the questions, which balancing has shuffled."""
        parts = self.engine.chat.spell_out(ask.prefix)
        return self.engine._prompt(parts, self.engine._texts(parts, ask.questions), len(ask.questions))

    def _decoder(self, prompt: Prompt, count: int) -> Callable[[Tensor], Tensor]:
        """Prefills once. Then each call takes all the rollouts one token further."""
        network, device = self.network, self.network.device
        cache, _, (trunk,) = passes._prefill(network, [prompt])
        cache.reorder_cache(torch.zeros(count, dtype=torch.long, device=device))

        def step(said: Tensor) -> Tensor:
            # A rollout that has stopped is fed a digit, and what comes of it is not read.
            last = self._spell(said[:, -1].tolist()) if said.numel() else prompt.branches[0] * count
            output = network(
                input_ids=torch.tensor(last, device=device)[:, None],
                position_ids=passes._position_ids([passes._after(trunk, [said.shape[1]])] * count, device),
                cache=cache,
                use_cache=True,
            )
            return self._log_p(output.logits[:, -1])

        return step

    def _spell(self, digits: Sequence[int]) -> list[int]:
        """As the engine writes them when it scores."""
        return [(self.engine.yes if digit == YES else self.engine.no)[0] for digit in digits]

    def _logits(self, prompts: Sequence[Prompt]) -> Tensor:
        if self.engine.packs and max(prompt.size for prompt in prompts) <= MAX_PACKED_TOKENS:
            return passes.packed(self.network, prompts)
        # The backward pass keeps every fork anyway, so nothing is saved by taking them in turns.
        forks = sum(len(prompt.branches) for prompt in prompts)
        with self.network.register_forward_pre_hook(_spare_states, with_kwargs=True):
            return passes.forked(self.network, list(map(_longer_branches, prompts)), forks)

    def _log_p(self, logits: Tensor) -> Tensor:
        kinds = [logits[:, columns].logsumexp(dim=1) for columns in self._columns]
        return torch.stack(kinds, dim=1).log_softmax(dim=1).cpu()


class _Draw:
    """A lesson's branches, each a row of the pass's table, and its rollouts once they are drawn."""

    def __init__(
        self,
        prompt: Prompt,
        gold: Tensor,
        dice: Tensor,
        nodes: dict[Digits, int] | None = None,
        said: Tensor | None = None,
    ) -> None:
        self.prompt, self.gold, self._dice, self._nodes, self.said = prompt, gold, dice, nodes, said
        self.old_log_p: Tensor | None = None

    def rows(self, replies: Tensor) -> Tensor:
        """For each place of each reply, the row that holds its probabilities."""
        return torch.stack([self._next_rows(replies[:, :n]) for n in range(replies.shape[1])], dim=1)

    def group(self, table: Tensor) -> Group:
        if self.said is None:
            self.said = roll_out(lambda said: table.detach()[self._next_rows(said)], self._dice)
        log_p = table[self.rows(self.said), self.said.clamp(min=0)] * (self.said != NOTHING)
        if self.old_log_p is None:
            self.old_log_p = log_p.detach()
        return Group(self.said, log_p, self.old_log_p, self.gold, table[self.rows(self.gold[None])[0]])

    def _next_rows(self, said: Tensor) -> Tensor:
        if self._nodes is None:  # Isolated answers do not depend on each other.
            return torch.full((len(said),), said.shape[1])
        return torch.tensor([self._nodes[_digits(reply)] for reply in said.tolist()])


def roll_out(log_p_after: Callable[[Tensor], Tensor], dice_KN: Tensor) -> Tensor:
    """What K rollouts say at N places, given uniform random numbers and the policy after replies so far."""
    said, going = torch.full(dice_KN.shape, NOTHING), torch.ones(len(dice_KN), dtype=torch.bool)
    for place in range(dice_KN.shape[1]):
        bounds = log_p_after(said[:, :place]).double().exp().cumsum(dim=1)[:, :-1]
        said[:, place] = torch.where(going, (dice_KN[:, place, None] >= bounds).sum(dim=1), NOTHING)
        going &= said[:, place] <= NO
        if not going.any():
            break
    return said


def _spare_states(network: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """A fork would write over the recurrent state that it began from, which the backward pass needs."""
    if (cache := kwargs.get("cache")) is not None:
        cache.update_recurrent_state = lambda state, *_, **__: state


def _longer_branches(prompt: Prompt) -> Prompt:
    """A single token would take a recurrent layer's decoding kernels, which have no gradient."""
    if max(map(len, prompt.branches)) > 1:
        return prompt
    branches = [prompt.trunk[-1:] + branch for branch in prompt.branches]
    return replace(prompt, trunk=prompt.trunk[:-1], kinds=prompt.kinds[:-1], branches=branches)


def _digits(reply: Sequence[int]) -> Digits:
    return tuple(symbol for symbol in reply if symbol in (YES, NO))
