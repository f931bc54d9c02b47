"""Faster bfloat16 linear layers on a CPU."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

MOST_BYTES = 2 * 2**30
"""The packed weights are a second copy, so a larger model goes without."""
USUAL_ROWS = 256


class Prepacked(TorchFunctionMode):  # type: ignore[misc]
    """Within this, a frozen network's weights are already in oneDNN's layout, not rearranged at each call."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        weights = [layer.weight for layer in network.modules() if isinstance(layer, torch.nn.Linear)]
        helps = (
            network.device.type == "cpu"
            and network.dtype == torch.bfloat16
            and torch.backends.mkldnn.is_available()
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()
            and sum(weight.nbytes for weight in weights) <= MOST_BYTES
        )
        self._packed: dict[int, Any] = dict.fromkeys(map(id, weights)) if helps else {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is not torch.nn.functional.linear or len(args) != 3 or id(args[1]) not in self._packed:
            return function(*args, **kwargs or {})
        inputs, weight, bias = args
        if self._packed[id(weight)] is None:
            self._packed[id(weight)] = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)
        return torch.ops.mkldnn._linear_pointwise(inputs, self._packed[id(weight)], bias, "none", [], "")
