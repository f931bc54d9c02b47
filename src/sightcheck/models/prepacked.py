"""Faster matrix products on a CPU, through oneDNN. Answers stay the same, up to float32's rounding."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from sightcheck.models.weights import cpu_has

MOST_BYTES = 2 * 2**30
"""The packed weights are a second copy, so a larger model goes without."""
USUAL_ROWS = 256
PATCHES = range(256, 2049)
"""With fewer, attention is not worth rerouting. With more, a head's scores outgrow the processor's cache."""


class Prepacked(TorchFunctionMode):  # type: ignore[misc]
    """Within this, a frozen network's bfloat16 weights are in oneDNN's layout, not rearranged at each call.

    Float32 goes to oneDNN too on AMD's processors, where PyTorch's usual library runs at half the speed.
    """

    def __init__(self, network: Any) -> None:
        super().__init__()
        weights = [layer.weight for layer in network.modules() if isinstance(layer, torch.nn.Linear)]
        usable = network.device.type == "cpu" and torch.backends.mkldnn.is_available()
        self._packs = (
            usable
            and network.dtype == torch.bfloat16
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()
            and sum(weight.nbytes for weight in weights) <= MOST_BYTES
        )
        self._reroutes = usable and network.dtype == torch.float32 and cpu_has("AuthenticAMD")
        self._packed: dict[int, Any] = dict.fromkeys(map(id, weights))

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function is torch.nn.functional.linear and len(args) == 3 and id(args[1]) in self._packed:
            return self._linear(*args)
        attends = function is torch.nn.functional.scaled_dot_product_attention
        if attends and self._reroutes and _is_over_a_picture(args, kwargs):
            return _attention(*args, scale=kwargs["scale"])
        return function(*args, **kwargs)

    def _linear(self, inputs: Any, weight: Any, bias: Any) -> Any:
        if not self._packs:
            return (product if self._reroutes else torch.nn.functional.linear)(inputs, weight, bias)
        if self._packed[id(weight)] is None:
            self._packed[id(weight)] = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)
        return product(inputs, self._packed[id(weight)], bias)


def product(inputs: Any, weight: Any, bias: Any = None) -> Any:
    """What a linear layer computes."""
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _is_over_a_picture(args: Any, options: dict[str, Any]) -> bool:
    """Plain attention of every patch to every other."""
    used = {name for name, value in options.items() if torch.is_tensor(value) or value}
    return (
        len(args) == 3
        and used == {"scale"}
        and args[0].shape == args[1].shape
        and args[0].shape[-2] in PATCHES
    )


def _attention(query: Any, key: Any, value: Any, *, scale: float) -> Any:
    heads = zip(*(each.flatten(0, -3).contiguous() for each in (query * scale, key, value.mT)), strict=True)
    outputs = [product(product(q, k).softmax(dim=-1), v) for q, k, v in heads]
    return torch.stack(outputs).unflatten(0, query.shape[:-2])
