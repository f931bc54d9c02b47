"""A student's weights: a linear head, which a few hundred samples can teach, and a small network on top."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from sightcheck.student.design import Design
from sightcheck.student.glance import CHANGE_MEASURES, EMBEDDING, HINTS, THUMBNAIL, WORD_BUCKETS, Glance

Tensor = Any

CHANNELS = (6, 24, 32, 48, 48)
WIDTH = 96


@dataclass(frozen=True)
class Quiz:
    """A glance, with the number of each rubric's head and offset. A new criterion has the last offset."""

    glance: Glance
    heads: list[int]
    offsets: list[int]


class Network(nn.Module):  # type: ignore[misc]
    def __init__(self, design: Design) -> None:
        super().__init__()
        heads, measures = len(design.heads), HINTS + CHANGE_MEASURES + 1 + 2 * design.landmarks
        self.register_buffer("landmarks", torch.zeros(design.landmarks, EMBEDDING))
        self.register_buffer("centres", torch.zeros(heads, measures + EMBEDDING))
        self.register_buffer("slopes", torch.zeros(heads, measures + EMBEDDING))
        self.register_buffer("spreads", torch.ones(heads, measures))
        self.register_buffer("biases", torch.zeros(heads))
        self.register_buffer("offsets", torch.zeros(len(design.offsets) + 1))

        self.register_buffer("usual", torch.zeros(6, THUMBNAIL, THUMBNAIL))
        self.register_buffer("contrast", torch.ones(()))
        self.register_buffer("rarity", torch.zeros(WORD_BUCKETS))

        layers = [
            layer
            for before, after in pairwise(CHANNELS)
            for layer in (nn.Conv2d(before, after, 3, 2, 1), nn.GroupNorm(4, after), nn.GELU())
        ]
        cells = (THUMBNAIL >> len(CHANNELS) - 1) ** 2
        self.eye = nn.Sequential(*layers)
        self.picture = _normed(CHANNELS[-1] * (cells + 1) + EMBEDDING)
        self.words = nn.EmbeddingBag(WORD_BUCKETS, WIDTH // 2, mode="sum")
        self.text = _normed(WIDTH)
        self.mix = nn.Sequential(
            nn.Linear(3 * WIDTH + measures, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH), nn.GELU()
        )
        # It starts by adding nothing to the linear heads.
        self.heads = nn.Parameter(torch.zeros(heads, WIDTH))
        nn.init.normal_(self.words.weight, std=0.05)

    def take_bearings(self, glances: Sequence[Glance]) -> None:
        """What all samples share says nothing, so pixels count from the usual picture and words by rarity."""
        thumbnails = self._tensor(
            np.stack([g.thumbnails for g in glances[:: len(glances) // 512 + 1]])
        ).float()
        self.usual[:] = thumbnails.mean(0)
        self.contrast.fill_((thumbnails - self.usual).std() + 1)
        counts = np.zeros(WORD_BUCKETS)
        for glance in glances:
            for text in (glance.words, *glance.questions):
                counts[text] += 1
        # A word that it met once, or never, has no meaning to it.
        self.rarity[:] = self._tensor(np.where(counts > 1, 1.05 - np.minimum(counts / len(glances), 1), 0))

    def features(self, quizzes: Sequence[Quiz]) -> Tensor:
        """A row for each rubric: a few measures, then the candidate's embedding."""
        rows = self._owners(quizzes)
        embeddings = self._stacked(quizzes, "embeddings")
        now, before = embeddings.unbind(1)
        per_sample = [
            self._stacked(quizzes, "change"),
            (now * before).sum(1, keepdim=True),
            (embeddings @ self.landmarks.T).flatten(1),
            now,
        ]
        hints = self._tensor(np.concatenate([quiz.glance.hints for quiz in quizzes]))
        return torch.cat([hints, torch.cat(per_sample, 1)[rows]], 1)

    def forward(self, quizzes: Sequence[Quiz]) -> Tensor:
        """Log-odds for each rubric of each quiz, in order."""
        rows, heads = self._owners(quizzes), self._tensor([n for quiz in quizzes for n in quiz.heads])
        offsets = self._tensor([n for quiz in quizzes for n in quiz.offsets])
        features = self.features(quizzes) - self.centres[heads]
        linear = (features * self.slopes[heads]).sum(1) + self.biases[heads] + self.offsets[offsets]

        now, before = ((self._stacked(quizzes, "thumbnails") - self.usual) / self.contrast).chunk(2, 1)
        cells = self.eye(torch.cat([now, now - before], 1)).flatten(2)
        # Each cell for where things are, and their maximum for what is anywhere.
        seen = [cells.flatten(1), cells.amax(2), self._stacked(quizzes, "embeddings")[:, 0] * EMBEDDING**0.5]
        picture = self.picture(torch.cat(seen, 1))[rows]
        said = self._read([quiz.glance.words for quiz in quizzes])[rows]
        asked = self._read([question for quiz in quizzes for question in quiz.glance.questions])
        text = self.text(torch.cat([said, asked], 1))
        measures = (features[:, :-EMBEDDING] / self.spreads[heads]).clamp(-5, 5)
        mixed = self.mix(torch.cat([picture, text, picture * text, measures], 1))
        return linear + (mixed * self.heads[heads]).sum(1)

    def _read(self, texts: Sequence[list[int]]) -> Tensor:
        words = self._tensor([word for text in texts for word in text]).long()
        bags = self.words(words, self._tensor([0, *accumulate(map(len, texts[:-1]))]), self.rarity[words])
        return nn.functional.layer_norm(bags, bags.shape[1:], eps=1e-8)

    def _owners(self, quizzes: Sequence[Quiz]) -> Tensor:
        return self._tensor([n for n, quiz in enumerate(quizzes) for _ in quiz.heads])

    def _stacked(self, quizzes: Sequence[Quiz], name: str) -> Tensor:
        return self._tensor(np.stack([getattr(quiz.glance, name) for quiz in quizzes]))

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.biases.device)


def _normed(inputs: int) -> Any:
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.LayerNorm(WIDTH))
