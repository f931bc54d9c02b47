"""Prompts end to end in one row, and the attention and recurrence that keep them apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import torch
from transformers import AttentionInterface

Tensor = Any

ATTENTION = "sightcheck_flash"
"""With "flash" in the name, Qwen's vision tower hands over all its pictures in one call."""


def upload(values: Any, device: Any, dtype: Any = None) -> Tensor:
    """From pinned memory, a copy joins the GPU's queue. Any other would wait for that queue to empty."""
    tensor = torch.as_tensor(values, dtype=dtype)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


@dataclass
class Spans:
    """Runs of tokens, one after another."""

    edges: Tensor
    longest: int

    @classmethod
    def of(cls, lengths: Sequence[int], device: Any) -> "Spans":
        return cls(upload([0, *accumulate(lengths)], device, torch.int32), max(lengths))


@dataclass
class Grid:
    """Runs of tokens, one to a line, as a recurrent layer wants them."""

    cells: Tensor
    """The token in each cell."""
    filled: Tensor
    places: Tensor
    """The cell of each token, counting along the lines."""

    @classmethod
    def of(cls, lengths: Sequence[int], device: Any, *, flush_right: bool) -> "Grid":
        filled = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        filled = filled.flip(1) if flush_right else filled
        cells = (filled.flatten().cumsum(0) - 1).clamp(min=0).view(filled.shape)
        return cls(*(upload(each, device) for each in (cells, filled, filled.flatten().nonzero()[:, 0])))


@dataclass
class Row:
    """Where things are in a row that holds every prompt's trunk, and then every prompt's branches."""

    fork: int
    """Where the branches start."""
    pieces: Spans
    """Each trunk and each branch."""
    trunks: Spans
    crowns: Spans
    """All the branches of each trunk."""
    trunk_grid: Grid
    branch_grid: Grid
    owners: Tensor
    """The trunk of each branch."""
    leaves: Tensor
    """The last token of each branch."""

    @classmethod
    def of(cls, trunks: list[int], crowns: list[list[int]], device: Any) -> "Row":
        """From the length of each trunk, and of each of its branches."""
        fork, branches = sum(trunks), [length for crown in crowns for length in crown]
        return cls(
            fork,
            Spans.of(trunks + branches, device),
            Spans.of(trunks, device),
            Spans.of(list(map(sum, crowns)), device),
            Grid.of(trunks, device, flush_right=True),
            Grid.of(branches, device, flush_right=False),
            upload([n for n, crown in enumerate(crowns) for _ in crown], device),
            upload([fork + end - 1 for end in accumulate(branches)], device),
        )


def attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    scaling: float,
    row: Row | None = None,
    **given: Any,
) -> tuple[Tensor, None]:
    """A patch sees its own picture. A token sees its piece so far and, from a branch, the whole trunk."""
    query, key, value = (each[0].transpose(0, 1) for each in (query, key, value))

    def attend(query: Tensor, key: Tensor, value: Tensor, asking: Spans, seen: Spans, causal: bool) -> Any:
        spans = asking.edges, seen.edges, asking.longest, seen.longest
        return torch.ops.sightcheck.attend(query, key, value, *spans, causal, scaling)

    if row is None:
        pictures = Spans(given["cu_seq_lens_q"], given["max_length_q"])
        return attend(query, key, value, pictures, pictures, False)[0][None], None

    fork = row.fork
    own, own_weight = attend(query, key, value, row.pieces, row.pieces, True)
    # All of a trunk's branches read its keys and values where they lie.
    trunk, trunk_weight = attend(query[fork:], key[:fork], value[:fork], row.crowns, row.trunks, False)
    share = (trunk_weight - own_weight[:, fork:]).sigmoid().T[..., None]
    branches = torch.lerp(own[fork:].float(), trunk.float(), share).to(own.dtype)
    return torch.cat([own[:fork], branches])[None], None


def flash(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    asking: Tensor,
    seen: Tensor,
    most_asking: int,
    most_seen: int,
    causal: bool,
    scale: float,
) -> tuple[Tensor, Tensor]:
    """Each span of queries attends to its span of keys. All three inputs are tokens x heads x width.

    Also gives the log of each softmax's denominator, as heads x tokens, by which two results can be merged.
    """
    from torch.nn.attention.varlen import AuxRequest, varlen_attn

    output, weight = varlen_attn(
        *(query, key, value, asking, seen, most_asking, most_seen),
        return_aux=AuxRequest(lse=True),
        scale=scale,
        window_size=(-1, 0 if causal else -1),
        enable_gqa=query.shape[1] != key.shape[1],
    )
    return output.contiguous(), weight.reshape(query.shape[1], -1).contiguous()


def span_by_span(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    asking: Tensor,
    seen: Tensor,
    most_asking: int,
    most_seen: int,
    causal: bool,
    scale: float,
) -> tuple[Tensor, Tensor]:
    """The same as `flash`, which has no kernel for a CPU or for float32."""
    key, value = (each.repeat_interleave(query.shape[1] // each.shape[1], dim=1) for each in (key, value))
    outputs, weights = [], []
    for (a, b), (c, d) in zip(pairwise(asking.tolist()), pairwise(seen.tolist()), strict=True):
        scores = torch.einsum("qhw,khw->hqk", query[a:b].float(), key[c:d].float()) * scale
        if causal:
            scores += torch.full_like(scores[0], -torch.inf).triu(1)
        outputs.append(torch.einsum("hqk,khw->qhw", scores.softmax(dim=-1), value[c:d].float()))
        weights.append(scores.logsumexp(dim=-1))
    return torch.cat(outputs).to(query.dtype).contiguous(), torch.cat(weights, dim=1)


def _attend(query: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return (flash if query.is_cuda and query.dtype != torch.float32 else span_by_span)(query, *rest)


def _shapes(query: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return query.new_empty(query.shape), query.new_empty(query.shape[1], query.shape[0], dtype=torch.float32)


# As an operator it is opaque to the compiler, which so traces the same graph on every device.
torch.library.custom_op(
    "sightcheck::attend",
    _attend,
    mutates_args=(),
    schema="(Tensor query, Tensor key, Tensor value, Tensor asking, Tensor seen, "
    "SymInt most_asking, SymInt most_seen, bool causal, float scale) -> (Tensor, Tensor)",
).register_fake(_shapes)
AttentionInterface.register(ATTENTION, attention)


class Forking(torch.nn.Module):  # type: ignore[misc]
    """A recurrent layer over a row: the trunks, then each branch from the state that its trunk left."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer

    # Its kernels loop over chunks of tokens, which the compiler would unroll anew for each length.
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, hidden_states: Tensor, row: Row, **_: Any) -> Tensor:
        tokens, state = hidden_states[0], _State()

        def run(tokens: Tensor, grid: Grid) -> Tensor:
            # Zeros before a trunk leave the state empty, and nothing reads what comes after a branch.
            output = self.layer(tokens[grid.cells], cache=state, attention_mask=grid.filled)
            return output.flatten(0, 1)[grid.places]

        trunks = run(tokens[: row.fork], row.trunk_grid)
        state.recent, state.memory = state.recent[row.owners], state.memory[row.owners]
        return torch.cat([trunks, run(tokens[row.fork :], row.branch_grid)])[None]


class _State:
    """What a recurrent layer asks of a cache. The stock one waits for the GPU, and lasts the whole pass."""

    def __init__(self) -> None:
        self.recent: Tensor = None
        self.memory: Tensor = None

    def get_conv_state(self, *_: Any, **__: Any) -> None:
        """None keeps a branch of one token off the decoding kernel, which would update it in place."""

    def update_conv_state(self, inputs: Tensor, *_: Any, conv_kernel_size: int, **__: Any) -> Tensor:
        inputs = inputs if self.recent is None else torch.cat([self.recent, inputs], dim=-1)
        self.recent = inputs[..., -conv_kernel_size:]
        return inputs

    def get_recurrent_state(self, *_: Any, **__: Any) -> Tensor:
        return self.memory

    def update_recurrent_state(self, memory: Tensor, *_: Any) -> None:
        self.memory = memory

    def get_recurrent_states_to_keep(self, *_: Any) -> int:
        return 0
