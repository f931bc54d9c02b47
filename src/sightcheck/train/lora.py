"""Choose the weights that learn, and fold what they learnt back into a plain network."""

from collections.abc import Callable
from typing import Any

import torch
from peft import LoraConfig, get_peft_model

from sightcheck.train.loop import seeded
from sightcheck.train.training import Training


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
        merge: Callable[[], Any] = get_peft_model(network, config).merge_and_unload
    return merge
