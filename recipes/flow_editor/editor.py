"""A small flow-matching editor, and its pretraining. Time runs from 1, noise, to 0, the edit in -1..1."""

import torch
from diffusers import FlowMatchEulerDiscreteScheduler, UNet2DModel
from torch import Tensor, nn
from torch.nn.functional import mse_loss, pixel_shuffle, pixel_unshuffle

from recipes.flow_editor.scenes import COLOURS, SHAPES, Scenes

STEPS = 6
SHIFT = 4.0
"""A shape's colour is settled while the picture is still mostly noise, so the steps crowd there."""
PATCH = 3
WIDTH = 32


class Editor(nn.Module):
    """It is given the source, in 0..1, and the instruction's words, and nothing else of the scene."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet2DModel(
            in_channels=6 * PATCH**2,
            out_channels=3 * PATCH**2,
            block_out_channels=(WIDTH, WIDTH),
            down_block_types=("DownBlock2D",) * 2,
            up_block_types=("UpBlock2D",) * 2,
            layers_per_block=1,
            norm_num_groups=4,
            add_attention=False,
            resnet_time_scale_shift="scale_shift",
            class_embed_type="identity",
        )
        self.words = nn.EmbeddingBag(len(SHAPES) + len(COLOURS), 4 * WIDTH, mode="sum")

    def forward(self, noisy: Tensor, time: Tensor, sources: Tensor, words: Tensor) -> Tensor:
        """The velocity. The network gives the change to the source, which is far quicker to learn."""
        sources = 2 * sources - 1
        pixels = pixel_unshuffle(torch.cat([noisy - (1 - time) * sources, sources], dim=1), PATCH)
        change = self.unet(pixels, 100 * time.flatten(), self.words(words)).sample
        return (noisy - sources - pixel_shuffle(change, PATCH)) / time

    @torch.no_grad()
    def edit(self, sources: Tensor, words: Tensor, random: torch.Generator) -> Tensor:
        """The ordinary, deterministic sampler."""
        noisy, scheduler = torch.randn(sources.shape, generator=random), make_scheduler()
        for timestep, time in zip(scheduler.timesteps, scheduler.sigmas, strict=False):
            noisy = scheduler.step(self(noisy, time, sources, words), timestep, noisy).prev_sample
        return to_picture(noisy)


def make_scheduler() -> FlowMatchEulerDiscreteScheduler:
    scheduler = FlowMatchEulerDiscreteScheduler(shift=SHIFT)
    scheduler.set_timesteps(sigmas=[1 - step / STEPS for step in range(STEPS)])
    return scheduler


def to_picture(finished: Tensor) -> Tensor:
    return (finished / 2 + 0.5).clamp(0, 1)


def pretrain(editor: Editor, steps: int, random: torch.Generator, batch: int = 32) -> None:
    """Flow matching on the careless demonstrations, in new scenes at every step."""
    optimizer = torch.optim.AdamW(editor.parameters(), betas=(0.9, 0.95), fused=True)
    rate = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, steps, pct_start=0.1, cycle_momentum=False)
    for _ in range(steps):
        scenes = Scenes.draw(batch, random)
        edits = 2 * scenes.demonstrations(random) - 1
        noise = torch.randn(edits.shape, generator=random)
        even = torch.empty(batch, 1, 1, 1).uniform_(0.1, 1, generator=random)
        time = SHIFT * even / (1 + (SHIFT - 1) * even)
        velocity = editor(edits.lerp(noise, time), time, scenes.sources, scenes.words)
        optimizer.zero_grad()
        mse_loss(time * velocity, time * (noise - edits)).backward()
        nn.utils.clip_grad_norm_(editor.parameters(), 1.0)
        optimizer.step()
        rate.step()
