"""Choose the weights that learn, and fold what they learnt back into a plain network."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from peft.tuners.lora import LoraLayer

from sightcheck.train.loop import seeded
from sightcheck.train.training import Training

Tensor = Any


def unfreeze(network: Any, settings: Training) -> Callable[[], Any]:
    """Make the language model's linear layers learn, in place. Gives what makes it a plain network again."""
    network.requires_grad_(False)
    layers = {layer for layer in network.get_decoder().modules() if isinstance(layer, torch.nn.Linear)}
    if not settings.rank:
        for layer in layers:
            layer.requires_grad_(True)
        return lambda: network
    names = [name for name, layer in network.named_modules() if layer in layers]
    with seeded(settings.seed):
        config = LoraConfig(r=settings.rank, lora_alpha=2 * settings.rank, target_modules=names)
        return partial(_merge, get_peft_model(network, config), settings.seed)


def _merge(adapted: Any, seed: int) -> Any:
    """PEFT's merge rounds to the nearest, which in bfloat16 erases each change of under half a step."""
    with torch.no_grad(), seeded(seed):
        for layer in (each for each in adapted.modules() if isinstance(each, LoraLayer)):
            weight = layer.get_base_layer().weight
            exact = weight.float() + layer.get_delta_weight(adapted.active_adapter)
            weight.copy_(round_by_chance(exact.cpu()) if weight.dtype == torch.bfloat16 else exact)
    return adapted.unload()


def round_by_chance(exact: Tensor) -> Tensor:
    """From float32 to bfloat16, which is its upper 16 bits: up or down, so as to be right on average."""
    bits = exact.view(torch.int32)
    return ((bits + torch.randint_like(bits, 2**16)) & -(2**16)).view(torch.float32).bfloat16()
