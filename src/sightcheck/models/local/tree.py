"""Prompts that begin alike, as a tree of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Trie:
    """Each distinct beginning once, depth first, so that a token's descendants directly follow it."""

    tokens: list[int]
    depths: list[int]
    ends: list[int]
    """Token `i` is seen by tokens `i` to `ends[i] - 1`, and by no others."""
    leaves: list[int]
    """Where each sequence ends, in the order given."""

    @classmethod
    def of(cls, sequences: Sequence[list[int]]) -> "Trie":
        tokens: list[int] = []
        depths: list[int] = []
        ends: list[int] = []
        leaves = [0] * len(sequences)
        path: list[int] = []
        previous: list[int] = []
        for index, sequence in sorted(enumerate(sequences), key=lambda pair: pair[1]):
            del path[shared_length(previous, sequence) :]
            for depth in range(len(path), len(sequence)):
                path.append(len(tokens))
                tokens.append(sequence[depth])
                depths.append(depth)
                ends.append(0)
            for node in path:
                ends[node] = len(tokens)
            leaves[index], previous = path[-1], sequence
        return cls(tokens, depths, ends, leaves)


def split(prompts: Sequence[list[int]]) -> tuple[list[int], list[list[int]]]:
    """The trunk that all prompts share, and a branch of at least one token for each."""
    length = min(shared_length(min(prompts), max(prompts)), min(map(len, prompts)) - 1)
    return prompts[0][:length], [prompt[length:] for prompt in prompts]


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
