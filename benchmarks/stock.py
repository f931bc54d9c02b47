"""What stock transformers can do for a batch of asks: the baselines of benchmarks/speed.py.

Each function does the preprocessing, puts the pixels on the device, and returns the work to be timed.
That work gives the logits of yes and no, for each question of each ask.
"""

from collections.abc import Callable, Sequence

import torch

from sightcheck.models import Ask
from sightcheck.models.local import passes
from sightcheck.models.local.engine import Engine
from sightcheck.models.local.tree import Trie
from sightcheck.models.local.vision import process

Work = Callable[[], torch.Tensor]


def pass_per_rubric(engine: Engine, asks: Sequence[Ask]) -> Work:
    """The asks must be of one size and share their questions."""
    network, chat = engine.network, engine.chat
    parts = [chat.spell_out(ask.prefix) for ask in asks]
    inputs = [
        process(chat.processor, chat.render(p), [m for m in p if not isinstance(m, str)]) for p in parts
    ]
    media = {key: torch.cat([each[key] for each in inputs]).to(network.device) for key in inputs[0]}
    prompt, calls = engine.prompt(asks[0]), []
    for branch in prompt.branches:
        rows = {"input_ids": prompt.trunk + branch, "attention_mask": [1] * len(prompt.trunk + branch)}
        rows |= dict.fromkeys(
            media.keys() & {"mm_token_type_ids", "token_type_ids"}, prompt.kinds + [0] * len(branch)
        )
        calls.append(
            media | {k: torch.tensor([v] * len(asks), device=network.device) for k, v in rows.items()}
        )

    def work():
        logits = [network(**call, logits_to_keep=1, use_cache=False).logits[:, 0] for call in calls]
        return torch.stack(logits, 1).flatten(0, 1)[:, engine.yes + engine.no]

    return work


def packed_pass(engine: Engine, asks: Sequence[Ask]) -> Work:
    """The prefix and then every question in full, under a tree mask."""
    return _shared(engine, asks, lambda prompts: passes.packed(engine.network, prompts))


def forked_cache(engine: Engine, asks: Sequence[Ask]) -> Work:
    """One pass over the prefixes, and one over all the questions, each with a copy of its prefix's cache."""
    forks = sum(len(ask.questions) for ask in asks)
    return _shared(engine, asks, lambda prompts: passes.forked(engine.network, prompts, forks))


def _shared(engine: Engine, asks: Sequence[Ask], run) -> Work:
    engine.vision.forget()
    prompts = [engine.prompt(ask) for ask in asks]
    sights = [sight for prompt in prompts for sight in prompt.sights]
    for sight in sights:
        sight.pixels = {key: value.to(engine.network.device) for key, value in sight.pixels.items()}
    for prompt in prompts:
        prompt.trie = _side_by_side(prompt.branches)

    def work():
        engine.vision.encode(sights, together=True)
        return run(prompts)[:, engine.yes + engine.no]

    return work


def _side_by_side(branches: list[list[int]]) -> Trie:
    trie = Trie([], [], [], [])
    for branch in branches:
        start = len(trie.tokens)
        trie.tokens.extend(branch)
        trie.depths.extend(range(len(branch)))
        trie.ends.extend([start + len(branch)] * len(branch))
        trie.leaves.append(len(trie.tokens) - 1)
    return trie
