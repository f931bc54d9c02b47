"""Getting judges ready on their devices, before the server listens."""

from collections.abc import Sequence

import numpy as np

from sightcheck.errors import ModelUnavailableError, SampleError, UsageError
from sightcheck.judge import Judge
from sightcheck.media import Media
from sightcheck.models import Ask
from sightcheck.models.weights import gpu_memory, pick_device
from sightcheck.student import Student


def cap_memory(devices: Sequence[str | None], gib: float) -> None:
    """Past the cap PyTorch fails a sample, rather than take the memory of a trainer on the same GPU."""
    named = map(pick_device, devices)
    gpus = {int(name.partition(":")[2] or 0) for name in named if name.startswith("cuda")}
    if not gpus or not gib > 0:
        raise UsageError("--gpu-memory needs a GPU, and a number of GiB above 0.")
    import torch

    for gpu in sorted(gpus):
        torch.cuda.set_per_process_memory_fraction(min(gib * 2**30 / gpu_memory(f"cuda:{gpu}"), 1.0), gpu)


def warm_up(judge: Judge) -> None:
    """Loads the weights or probes the model's server, so that a wrong model fails now and not in training."""
    if isinstance(judge.model, Student):
        judge.model.warm_up()
        return
    [answer] = judge.model.ask([Ask([Media([np.full((64, 64, 3), 128, np.uint8)])], ["Is it grey?"])])
    if isinstance(answer, SampleError):
        raise ModelUnavailableError(f"{judge.model.name} cannot answer a first question: {answer}")
