"""The experts' pretrained models: which weights they have, and where they run."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightcheck.cache import digest
from sightcheck.models.weights import file_digest, pick_device, pick_precision

SIGLIP = "google/siglip2-base-patch16-224"
DINO = "facebook/dinov2-small"
WHISPER = "openai/whisper-base"
CLAP = "laion/clap-htsat-fused"

USUAL_WEIGHTS = (
    *("612923381c76ec5a", "ae1e99fcefd534ed", "07cadb9f25677c8d", "3f648de6d030e174"),  # those four
    *("090f04abcd9d9a74", "6f327246b50388f3", "e47acedf663230f8"),  # the text reader's
)
"""How the SHA-256 starts for each file that the thresholds were set with. Any other file is used as well."""


class Place(NamedTuple):
    device: str
    precision: str


_device: str | None = None
_model: ContextVar[object] = ContextVar("model", default=None)


def keep_experts_on(device: str | None) -> None:
    """From now on, for this process, wherever no local model says otherwise. None changes nothing."""
    global _device
    _device = pick_device(device) if device else _device


@contextmanager
def experts_beside(model: object) -> Iterator[None]:
    """Within this, the experts share a local model's device and precision."""
    token = _model.set(model)
    try:
        yield
    finally:
        _model.reset(token)


def place() -> Place:
    device, precision = (getattr(_model.get(), name, None) for name in Place._fields)
    device = pick_device(device or _device)
    device = "cpu" if device == "mps" else device  # MPS has no float64, which they start from.
    return Place(device, precision if precision in ("float32", "bfloat16") else pick_precision(device))


def encoders_fingerprint() -> str:
    """Moves with the experts' weights and precision. It loads nothing and uses no network."""
    return digest(SIGLIP, DINO, place().precision, *_unusual_weights())


@contextmanager
def running(network: Any) -> Iterator[None]:
    """A trainer that calls for a reward may have gradients and autocast on."""
    import torch

    with torch.no_grad(), torch.autocast(network.device.type, enabled=False):
        yield


def unit(vectors: Any) -> NDArray[np.float32]:
    vectors = vectors.float()
    scaled: NDArray[np.float32] = (vectors / vectors.norm(dim=-1, keepdim=True)).cpu().numpy()
    return scaled


@cache
def _unusual_weights() -> list[str]:
    """A model that is not here yet counts as the usual one, so downloading it leaves a run resumable."""
    # The hub's cache names a file after its SHA-256, which saves reading it.
    files = [path.resolve() for path in _weight_files()]
    hashes = (path.name if re.fullmatch("[0-9a-f]{64}", path.name) else file_digest(path) for path in files)
    return sorted(found for found in hashes if not found.startswith(USUAL_WEIGHTS))


def _weight_files() -> Iterator[Path]:
    from huggingface_hub import try_to_load_from_cache

    for name in (SIGLIP, DINO, WHISPER, CLAP):
        if Path(name).is_dir():
            yield from Path(name).glob("*.safetensors")
        elif isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            yield from Path(config).parent.glob("*.safetensors")
    if (reader := find_spec("rapidocr")) and reader.origin:
        yield from Path(reader.origin).parent.glob("models/*.onnx")
