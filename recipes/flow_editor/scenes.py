"""Drawn scenes of two shapes, careless demonstrations of edits, and the true measure of an edit."""

from dataclasses import dataclass

import torch
from torch import Tensor

SIDE = 24
SHAPES = ("circle", "square", "triangle")
COLOURS = {"red": (220, 40, 40), "green": (40, 170, 60), "blue": (40, 80, 220), "yellow": (240, 210, 30)}
PAINTS = torch.tensor(list(COLOURS.values())) / 255

IGNORED, WRONG_COLOUR, DISTURBED = 0.2, 0.2, 0.4
"""How often a demonstration leaves the named shape alone, misreads the colour, and repaints the other."""
TOLERANCE = 0.15
"""A part is right within this root mean square error, of 1. The two nearest paints are 0.39 apart."""


@dataclass(frozen=True)
class Scenes:
    """Each holds the shape that the instruction names, then the other one."""

    background: Tensor  # N, 3
    masks: Tensor  # N, 2, SIDE, SIDE
    colours: Tensor  # N, 2
    shape: Tensor  # N
    wanted: Tensor  # N

    @classmethod
    def draw(cls, count: int, random: torch.Generator) -> "Scenes":
        def different(options: int, taken: int) -> Tensor:
            return torch.rand(count, options, generator=random).argsort()[:, :taken]

        shapes, corners, colours = different(len(SHAPES), 2), different(4, 2), different(len(COLOURS), 3)
        centres = (torch.stack([corners % 2, corners // 2], dim=-1) + 0.5) * SIDE / 2
        centres += torch.empty(count, 2, 2).uniform_(-0.7, 0.7, generator=random)
        radii = torch.empty(count, 2).uniform_(4, 4.8, generator=random)
        background = torch.empty(count, 3).uniform_(0.85, 0.95, generator=random)
        return cls(background, _masks(shapes, centres, radii), colours[:, :2], shapes[:, 0], colours[:, 2])

    def repeat(self, times: int) -> "Scenes":
        return Scenes(*(field.repeat_interleave(times, dim=0) for field in vars(self).values()))

    @property
    def instructions(self) -> list[str]:
        return list(map(instruction, self.shape.tolist(), self.wanted.tolist()))

    @property
    def words(self) -> Tensor:
        """The instruction as two tokens."""
        return torch.stack([self.shape, len(SHAPES) + self.wanted], dim=1)

    @property
    def sources(self) -> Tensor:
        return self._painted(*self.colours.T)

    @property
    def answers(self) -> Tensor:
        return self._painted(self.wanted, self.colours[:, 1])

    def demonstrations(self, random: torch.Generator) -> Tensor:
        named, other = self.colours.T
        reading, slip = torch.rand(2, len(named), generator=random)
        # The three colours in a scene's description differ, so exactly one is left over.
        unused = sum(range(len(COLOURS))) - named - other - self.wanted
        painted = torch.where(reading < IGNORED + WRONG_COLOUR, unused, self.wanted)
        painted = torch.where(reading < IGNORED, named, painted)
        stray = (other + torch.randint(1, len(COLOURS), other.shape, generator=random)) % len(COLOURS)
        return self._painted(painted, torch.where(slip < DISTURBED, stray, other))

    def errors(self, edits: Tensor) -> Tensor:
        """Of the named shape, the other, and the background. No judge sees the answer or the masks."""
        error = (edits - self.answers).square().mean(dim=1, keepdim=True)
        parts = torch.cat([self.masks, 1 - self.masks.sum(dim=1, keepdim=True)], dim=1)
        return ((error * parts).sum(dim=(2, 3)) / parts.sum(dim=(2, 3))).sqrt()

    def measure(self, edits: Tensor) -> dict[str, Tensor]:
        right = self.errors(edits) < TOLERANCE
        return {"success": right.all(dim=1), "followed": right[:, 0], "preserved": right[:, 1:].all(dim=1)}

    def _painted(self, named: Tensor, other: Tensor) -> Tensor:
        paints = PAINTS[torch.stack([named, other], dim=1)] - self.background[:, None]
        return self.background[..., None, None] + torch.einsum("nshw,nsc->nchw", self.masks, paints)


def instruction(shape: int, colour: int) -> str:
    return f"Make the {SHAPES[shape]} {list(COLOURS)[colour]}."


def _masks(shapes: Tensor, centres: Tensor, radii: Tensor) -> Tensor:
    """How much of each pixel a shape covers, from the distance to its outline."""
    pixels = torch.arange(SIDE) + 0.5
    x, y = pixels - centres[..., 0, None, None], pixels[:, None] - centres[..., 1, None, None]
    radius, shape = radii[..., None, None], shapes[..., None, None]
    circle = torch.hypot(x, y) - radius
    square = torch.maximum(x.abs(), y.abs()) - 0.85 * radius
    triangle = torch.maximum((2 * x.abs() - y - radius) / 5**0.5, y - radius)
    distance = torch.where(shape == 0, circle, torch.where(shape == 1, square, triangle))
    return (0.5 - distance).clamp(0, 1)
