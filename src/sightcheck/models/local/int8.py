"""Linear layers in 8-bit integers, on a CPU.

A few channels of a layer's input are far larger than the rest, and would use up all 256 steps. So each
channel is first centred, scaled, and mixed with its neighbours by a rotation. The weights undo all that.
"""

import math
from functools import cache
from typing import Any

import torch

from sightcheck.models.prepacked import USUAL_ROWS, Prepacked, product

Tensor = Any

MIXED_CHANNELS = 64
QUIETEST = 0.5
TINY = 1e-5


class Int8(Prepacked):
    """Within this, a float32 network's linear layers run in int8, once `calibrating` is turned off.

    Until then they run as they are, and each takes its channels' scales from the first input that it meets.
    """

    def __init__(self, network: Any) -> None:
        super().__init__(network)
        self.calibrating = True
        self._layers: dict[int, Int8Linear] = {}

    def _linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        layer = self._layers.get(id(weight))
        if layer and not self.calibrating:
            return layer(inputs)
        if not layer and self.calibrating:
            self._layers[id(weight)] = Int8Linear(weight, bias, inputs)
        return super()._linear(inputs, weight, bias)


class Int8Linear:
    """Each token has a range of its own, so that no token's rounding depends on another's."""

    def __init__(self, weight: Tensor, bias: Tensor | None, example: Tensor) -> None:
        example = example.flatten(0, -2)
        # The usual part of the input goes into the bias, where it is not rounded.
        usual = example.median(dim=0).values
        self._bias = product(usual[None], weight, bias)
        self._scales = (_size(weight) / _size(example - usual)).sqrt()
        self._shifts = -usual * self._scales
        weight = _rotate(weight / self._scales)
        self._steps = weight.abs().amax(dim=1).clamp(min=TINY**2) / 127
        whole = weight.div_(self._steps[:, None]).round_()
        self._sums = whole.sum(dim=1) * self._steps
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), [USUAL_ROWS, weight.shape[1]])

    def __call__(self, inputs: Tensor) -> Tensor:
        rows = _rotate(torch.addcmul(self._shifts, inputs.flatten(0, -2), self._scales))
        low = rows.amin(dim=1, keepdim=True)
        step = (rows.amax(dim=1, keepdim=True) - low).clamp(min=TINY**2) / 255
        # Unsigned, because oneDNN has only a very slow kernel for signed inputs to these packed weights.
        whole = rows.sub_(low - step / 2).div_(step).to(torch.uint8)
        outputs = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 0, self._packed, self._steps, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return outputs.mul_(step).addcmul_(low, self._sums).add_(self._bias).unflatten(0, inputs.shape[:-1])


def _size(rows: Tensor) -> Tensor:
    """Of each channel. One that the example leaves quiet may be loud for another picture, hence the floor."""
    sizes = rows.square().mean(dim=0).sqrt()
    return sizes.clamp(min=QUIETEST * sizes.mean() + TINY)


def _rotate(rows: Tensor) -> Tensor:
    size = math.gcd(rows.shape[1], MIXED_CHANNELS)
    return product(rows.reshape(-1, size), _hadamard(size)).view(rows.shape)


@cache
def _hadamard(size: int) -> Tensor:
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2)
    return torch.kron(pair, _hadamard(size // 2)) if size > 1 else torch.ones(1, 1)
