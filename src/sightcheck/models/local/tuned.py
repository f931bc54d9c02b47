"""The tuned engine for Qwen3-VL and Qwen3.5: no padding, compiled layers, and no waiting for the GPU."""

import copy
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import accumulate, chain
from typing import Any

import torch
from transformers import vision_utils

from sightcheck.errors import ModelUnavailableError, SampleError
from sightcheck.media import Media
from sightcheck.models.local import passes
from sightcheck.models.local.engine import WINDOW, Answer, Engine
from sightcheck.models.local.passes import Prompt, Tensor
from sightcheck.models.local.unpadded import ATTENTION, Forking, Row, upload
from sightcheck.models.local.vision import Sight, Vision
from sightcheck.models.model import Ask, Layout

FAMILIES = ("qwen3_vl", "qwen3_5")
THREADS = min(8, os.cpu_count() or 1)


class TunedEngine(Engine):
    """Asks run on a twin of the network. The stock one still serves `ask_plainly` and `generate`."""

    def __init__(self, network: Any, processor: Any, layout: Layout, token_budget: int | None) -> None:
        _check(network)
        super().__init__(network, processor, layout, token_budget)
        self.prepacked = nullcontext()
        self.twin = _twin(network)
        self.vision = TunedVision(self.twin, processor)
        self._head = network.get_output_embeddings().weight[self.yes + self.no].detach().float()
        if network.device.type == "cuda":
            self.compile()

    def compile(self, backend: Any = "inductor") -> None:
        """Layer by layer, and for any length, so that the layers of a tower share one graph."""
        base = self.twin.base_model
        # Every layer shares one limit on its graphs, and past it would run uncompiled.
        options = {"backend": backend, "dynamic": True, "recompile_limit": 32}
        for layer in (*base.visual.blocks, *base.language_model.layers):
            layer.compile(**options)
            if hasattr(layer, "linear_attn"):
                layer.linear_attn.layer.norm.compile(**options)

    def start(self, asks: Sequence[Ask]) -> Callable[[], list[Answer]]:
        read = super().start(asks)
        if self.network.device.type != "cuda":
            return read
        # Waiting for this event is not waiting for the work that another thread queues after it.
        arrived = torch.cuda.current_stream(self.network.device).record_event()

        def finish() -> list[Answer]:
            arrived.synchronize()
            return read()

        return finish

    def _prompts(self, asks: Sequence[Ask]) -> Iterator[Prompt | SampleError]:
        with ThreadPoolExecutor(THREADS) as pool:
            for start in range(0, len(asks), WINDOW):
                yield from pool.map(self._prompt_or_error, asks[start : start + WINDOW])

    def _waits_for(self, waiting: Sequence[Prompt], prompt: Prompt) -> bool:
        """Without padding, sorting gains nothing, so a pass starts as soon as it is full."""
        return self._fitting([*waiting, prompt]) > len(waiting)

    def _fitting(self, prompts: Sequence[Prompt]) -> int:
        sizes = (len(prompt.trunk) + sum(map(len, prompt.branches)) for prompt in prompts)
        return sum(total <= self.token_budget for total in accumulate(sizes))

    def _logits(self, batch: list[Prompt]) -> Tensor:
        """Calls the layers itself, as the stock pass waits for the GPU to find the pictures' tokens."""
        text, device = self.twin.base_model.language_model, self.network.device
        crowns = [list(map(len, prompt.branches)) for prompt in batch]
        row = Row.of([len(prompt.trunk) for prompt in batch], crowns, device)
        pieces = chain((prompt.trunk for prompt in batch), *(prompt.branches for prompt in batch))
        positions = [passes._trunk_positions(self.network, prompt) for prompt in batch]
        positions += [
            passes._after(trunk, [depth for length in crown for depth in range(length)])
            for trunk, crown in zip(positions, crowns, strict=True)
        ]
        seen = upload(torch.tensor([kind for p in batch for kind in p.kinds]).nonzero()[:, 0], device)
        sights = [sight for prompt in batch for sight in prompt.sights]
        layers = zip(*((sight.features, *sight.deepstack) for sight in sights), strict=True)
        features = (torch.cat(list(chain(*layer)))[None] for layer in layers)

        hidden = text.embed_tokens(upload([list(chain(*pieces))], device))
        if sights:
            hidden.index_copy_(1, seen, next(features))
        rotary = text.rotary_emb(hidden, upload(torch.cat(positions).T[:, None].contiguous(), device))
        for layer in text.layers:
            hidden = layer(hidden, position_embeddings=rotary, row=row)
            if (deeper := next(features, None)) is not None:
                hidden.index_add_(1, seen, deeper)
        logits = text.norm(hidden[0, row.leaves]).float() @ self._head.T
        return logits.to("cpu", non_blocking=True) if logits.is_cuda else logits


class TunedVision(Vision):
    def _preprocess(self, media: Media) -> Sight:
        """Casts and pins here, in a worker thread, so that the thread which feeds the GPU copies nothing."""
        sight, pinned = super()._preprocess(media), self._network.device.type == "cuda"
        for key in sight.pixels.keys() - sight.grids.keys():
            pixels = sight.pixels[key]
            staged = torch.empty(pixels.shape, dtype=self._network.dtype, pin_memory=pinned)
            sight.pixels[key] = staged.copy_(pixels)
        return sight

    def _inputs(self, sights: list[Sight]) -> dict[str, Any]:
        """The grid stays on the host, and so does the work of finding positions and lengths from it."""
        tower, device = self._network.base_model.visual, self._network.device
        [name] = sights[0].grids.keys() & sights[0].pixels.keys()
        [pixels] = sights[0].pixels.keys() - {name}
        grid, merge = torch.cat([sight.pixels[name] for sight in sights]), tower.spatial_merge_size
        edges = vision_utils.get_vision_cu_seqlens(grid)
        indices, weights = vision_utils.get_vision_interpolation_indices_and_weights(
            grid, tower.num_grid_per_side, tower.interpolation_mode, tower.interpolation_align_corners, merge
        )
        return {
            name: grid,
            pixels: torch.cat([upload(sight.pixels[pixels], device) for sight in sights]),
            "cu_seqlens": upload(edges, device),
            "max_seqlen": int(edges.diff().max()),
            "position_ids": upload(vision_utils.get_vision_position_ids(grid, merge), device),
            "interp_indices": upload(indices, device),
            "interp_weights": upload(weights, device),
        }


def _twin(network: Any) -> Any:
    """The same weights in modules of their own, which can be changed and compiled."""
    twin = copy.deepcopy(network, {id(each): each for each in chain(network.parameters(), network.buffers())})
    twin.config._attn_implementation = ATTENTION
    for layer in twin.base_model.language_model.layers:
        if hasattr(layer, "linear_attn"):
            layer.linear_attn = Forking(layer.linear_attn)
    # A 3D convolution whose kernel is the whole patch is a matrix product, which has better kernels.
    tower = twin.base_model.visual
    weight, bias = tower.patch_embed.proj.weight.flatten(1), tower.patch_embed.proj.bias
    tower.patch_embed = torch.nn.Linear(*weight.T.shape, device="meta")
    tower.patch_embed.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return twin


def _check(network: Any) -> None:
    if network.config.model_type not in FAMILIES:
        raise ModelUnavailableError(
            f"The tuned engine runs Qwen3-VL and Qwen3.5, not {network.config.model_type}. Leave out --tuned."
        )
    if network.device.type == "cuda" and (
        torch.__version__ < "2.14" or torch.cuda.get_device_capability(network.device) < (8, 0)
    ):
        raise ModelUnavailableError(
            "The tuned engine needs PyTorch 2.14 and an Ampere GPU, or later ones. Leave out --tuned."
        )
