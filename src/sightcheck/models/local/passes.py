"""The language model's passes. Each gives the logits that follow every branch of some prompts."""

import copy
import inspect
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from sightcheck.models.local.tree import Trie
from sightcheck.models.local.vision import Sight, encoder_outputs

Tensor = Any

# Plain causal attention throughout: no recurrent state, and no picture tokens that look ahead.
_PLAIN_DECODERS = ("llama", "qwen2", "qwen3", "qwen2_vl_text", "qwen2_5_vl_text", "qwen3_vl_text")


@dataclass(eq=False)
class Prompt:
    """A trunk of tokens that holds all the media, and the branches of text that continue it."""

    trunk: list[int]
    branches: list[list[int]]
    sights: list[Sight]
    kinds: list[int]
    """The modality of each token of the trunk."""
    bits: int = 0
    """How many digits to read, in the joint layout."""

    @cached_property
    def trie(self) -> Trie:
        return Trie.of(self.branches)

    @property
    def size(self) -> int:
        return len(self.trunk) + len(self.trie.tokens)


def can_pack(config: Any) -> bool:
    """Whether a tree mask alone keeps questions apart. Where it does not, nothing fails: answers drift."""
    text = config.get_text_config()
    layers = getattr(text, "layer_types", None) or ()
    return text.model_type in _PLAIN_DECODERS and all(layer == "full_attention" for layer in layers)


def packed(network: Any, prompts: Sequence[Prompt]) -> Tensor:
    """One pass with a row per prompt: its trunk, then its trie. A token sees only its ancestors."""
    tokens, positions, ends, leaves = [], [], [], []
    for row, prompt in enumerate(prompts):
        trie, start = prompt.trie, len(prompt.trunk)
        trunk = _trunk_positions(network, prompt)
        tokens.append(prompt.trunk + trie.tokens)
        positions.append(torch.cat([trunk, _after(trunk, trie.depths)]))
        ends.append([prompt.size] * start + [start + end for end in trie.ends])
        leaves += [(row, start + leaf) for leaf in trie.leaves]

    device = network.device
    index = torch.arange(max(map(len, tokens)), device=device)
    until = torch.maximum(_pad(ends, device), index + 1)  # padding sees itself
    sees = (index[:, None] >= index) & (index[:, None] < until[:, None, :])
    mask = torch.zeros(sees.shape, dtype=network.dtype, device=device)
    kept, order = torch.tensor(leaves).unique(dim=0, return_inverse=True)
    keep = torch.zeros(until.shape, dtype=torch.bool)
    keep[kept[:, 0], kept[:, 1]] = True
    output = network(
        input_ids=_pad(tokens, device),
        position_ids=_position_ids(positions, device),
        attention_mask=mask.masked_fill_(~sees, torch.finfo(network.dtype).min)[:, None],
        mm_encoder_outputs=encoder_outputs([sight for prompt in prompts for sight in prompt.sights]),
        logits_to_keep=keep.to(device),
        use_cache=False,
    )
    return output.logits.reshape(len(kept), -1)[order]


def forked(network: Any, prompts: Sequence[Prompt], forks_per_pass: int) -> Tensor:
    """One pass over the trunks, then each branch on its own copy of the cache."""
    device = network.device
    cache, trunk_mask, trunks = _prefill(network, prompts)
    forks = [(row, branch) for row, prompt in enumerate(prompts) for branch in prompt.branches]
    logits = []
    for start in range(0, len(forks), forks_per_pass):
        chunk = forks[start : start + forks_per_pass]
        rows = torch.tensor([row for row, _ in chunk], device=device)
        fork = copy.deepcopy(cache) if start + forks_per_pass < len(forks) else cache
        fork.reorder_cache(rows)
        positions = [_after(trunks[row], range(len(branch))) for row, branch in chunk]
        mask = _pad([[1] * len(branch) for _, branch in chunk], device)
        output = network(
            input_ids=_pad([branch for _, branch in chunk], device),
            position_ids=_position_ids(positions, device),
            attention_mask=torch.cat([trunk_mask[rows], mask], dim=1),
            cache=fork,
            logits_to_keep=mask.sum(dim=1, keepdim=True) - 1,
            use_cache=True,
        )
        logits.append(output.logits[:, 0])
    return torch.cat(logits)


def decode(network: Any, prompt: Prompt) -> Generator[Tensor, int, None]:
    """Yields the logits after a prompt of one branch, and then after each token sent."""
    cache, _, (positions,) = _prefill(network, [prompt])
    (tokens,) = prompt.branches
    while True:
        positions = _after(positions, range(len(tokens)))
        output = network(
            input_ids=_pad([tokens], network.device),
            position_ids=_position_ids([positions], network.device),
            cache=cache,
            logits_to_keep=1,
            use_cache=True,
        )
        tokens = [(yield output.logits[0, 0])]


@contextmanager
def only_logits_of(network: Any, tokens: list[int]) -> Iterator[None]:
    """Within this, the network projects onto these vocabulary rows alone, and in float32.

    A bfloat16 logit near 20 moves in steps of 1/8, which would tie close rivals. Swapping the head, and
    not going around it, keeps whatever a model does to its logits afterwards, such as Gemma's soft cap.
    """
    head = network.get_output_embeddings()
    rows = torch.nn.Linear(head.in_features, len(tokens), bias=head.bias is not None, device="meta")
    rows.load_state_dict(
        {key: value[tokens].float() for key, value in head.state_dict().items()}, assign=True
    )
    rows.register_forward_pre_hook(lambda _, inputs: inputs[0].float())
    network.set_output_embeddings(rows)
    try:
        yield
    finally:
        network.set_output_embeddings(head)


def _prefill(network: Any, prompts: Sequence[Prompt]) -> tuple[Any, Tensor, list[Tensor]]:
    """Pads on the left, so that no padding falls between a trunk and its branch to fill a window or state."""
    device = network.device
    positions = [_trunk_positions(network, prompt) for prompt in prompts]
    mask = _pad([[1] * len(prompt.trunk) for prompt in prompts], device, "left")
    kinds = _pad([prompt.kinds for prompt in prompts], device, "left")
    accepted = inspect.signature(network.forward).parameters
    output = network(
        input_ids=_pad([prompt.trunk for prompt in prompts], device, "left"),
        position_ids=_position_ids(positions, device, "left"),
        attention_mask=mask,
        mm_encoder_outputs=encoder_outputs([sight for prompt in prompts for sight in prompt.sights]),
        logits_to_keep=1,
        use_cache=True,
        **{name: kinds for name in ("mm_token_type_ids", "token_type_ids") if name in accepted},
    )
    return output.cache, mask, positions


def _trunk_positions(network: Any, prompt: Prompt) -> Tensor:
    """Tokens x axes. Qwen has three: time, height and width.

    Positions are always passed in, because a Qwen left to find its own uses those of its previous prompt.
    """
    if not hasattr(network.base_model, "get_rope_index"):
        return torch.arange(len(prompt.trunk))[:, None]
    grids = {
        key: torch.cat([sight.grids[key] for sight in prompt.sights if key in sight.grids])
        for key in {key for sight in prompt.sights for key in sight.grids}
    }
    positions, _ = network.base_model.get_rope_index(
        input_ids=torch.tensor([prompt.trunk]), mm_token_type_ids=torch.tensor([prompt.kinds]), **grids
    )
    return positions[:, 0].T


def _after(positions: Tensor, depths: Sequence[int]) -> Tensor:
    """Text goes on from the largest position so far, on every axis."""
    return (positions.max() + 1 + torch.tensor(depths))[:, None].expand(-1, positions.shape[1])


def _position_ids(rows: Sequence[Tensor], device: Any, side: str = "right") -> Tensor:
    return _pad(rows, device, side).permute(2, 0, 1).squeeze(0)


def _pad(rows: Sequence[Any], device: Any, side: str = "right") -> Tensor:
    return pad_sequence([torch.as_tensor(row) for row in rows], batch_first=True, padding_side=side).to(
        device
    )
