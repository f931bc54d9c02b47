"""Two small picture encoders: SigLIP matches pictures with captions, DINO with each other."""

import base64
import threading
from functools import cache, lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sightcheck.cache import digest, shared_cache
from sightcheck.experts._pretrained import DINO, SIGLIP, Place, encoders_fingerprint, place, running, unit
from sightcheck.media import Media
from sightcheck.models.weights import load_pretrained, load_processor

SIDE = 224
CAPTION_TOKENS = 64

_lock = threading.Lock()


class _Picture:
    """A still that is equal to any other with the same pixels, so that it can key a memory cache."""

    def __init__(self, media: Media, side: int = SIDE) -> None:
        self.digest = media.digest if side == SIDE else f"{media.digest} at {side}"
        self.pixels = cv2.resize(media.frames[0], (side, side), interpolation=cv2.INTER_AREA)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Picture) and self.digest == other.digest


def match(picture: Media, caption: str) -> float:
    """Log-odds that the caption describes the picture; about 0 where that is in doubt."""

    def measure() -> float:
        model = _model(SIGLIP, place())
        cosine = float(embed(picture) @ embed_caption(caption))
        logit = cosine * float(model.logit_scale.float().exp()) + float(model.logit_bias)
        # SigLIP met thousands of wrong captions for each right one, so its own odds are harsh.
        return (logit + 6) / 2

    return shared_cache().remember(digest("match", encoders_fingerprint(), picture.digest, caption), measure)


def embed(picture: Media, side: int = SIDE) -> NDArray[np.float32]:
    """SigLIP's unit vector for a picture. Its cost follows the square of `side`."""
    return _embed_picture(_Picture(picture, side), place())


def embed_caption(caption: str) -> NDArray[np.float32]:
    return _embed_caption(caption.lower(), place())


def project(picture: Media, direction: str) -> float:
    """Log-odds along a learned direction: base64 of little-endian float16 weights, then a bias."""

    def measure() -> float:
        return float(np.append(embed(picture), 1) @ np.frombuffer(base64.b64decode(direction), "<f2"))

    return shared_cache().remember(
        digest("project", encoders_fingerprint(), picture.digest, direction), measure
    )


def patches(picture: Media) -> NDArray[np.float32]:
    """Unit vectors: one for the whole picture, then one for each of its 16 x 16 patches."""
    return _embed_patches(_Picture(picture), place())


@lru_cache(maxsize=256)
def _embed_picture(picture: _Picture, at: Place) -> NDArray[np.float32]:
    model = _model(SIGLIP, at)
    with _lock, running(model), _prepacked(at):
        output = model.get_image_features(
            pixel_values=_tensor(picture.pixels / 127.5 - 1, model),
            interpolate_pos_encoding=len(picture.pixels) != SIDE,
        )
    return unit(output.pooler_output[0])


@lru_cache(maxsize=1024)
def _embed_caption(caption: str, at: Place) -> NDArray[np.float32]:
    import torch

    model, tokenizer = _model(SIGLIP, at), _tokenizer()
    with _lock, running(model), _prepacked(at):
        tokens = tokenizer(caption, add_special_tokens=False, split_special_tokens=True).input_ids
        # A long caption is read in pieces, because cutting it short would ignore its end.
        room, end, pad = CAPTION_TOKENS - 1, tokenizer.eos_token_id, tokenizer.pad_token_id
        pieces = [tokens[start : start + room] for start in range(0, len(tokens) or 1, room)]
        ids = [[*piece, end] + [pad] * (room - len(piece)) for piece in pieces]
        output = model.get_text_features(input_ids=torch.tensor(ids, device=model.device))
    return unit(output.pooler_output.float().mean(0))


@lru_cache(maxsize=32)
def _embed_patches(picture: _Picture, at: Place) -> NDArray[np.float32]:
    model = _model(DINO, at)
    pixels = (picture.pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with _lock, running(model):
        return unit(model(pixel_values=_tensor(pixels, model)).last_hidden_state[0])


def _model(name: str, at: Place) -> Any:
    with _lock:
        return _load(name, at)


@cache
def _load(name: str, at: Place) -> Any:
    from transformers import AutoModel

    return load_pretrained(AutoModel, name, at.device, at.precision).requires_grad_(False)


@cache
def _prepacked(at: Place) -> Any:
    from sightcheck.models.prepacked import Prepacked

    return Prepacked(_load(SIGLIP, at))


@cache
def _tokenizer() -> Any:
    from transformers import AutoTokenizer

    return load_processor(AutoTokenizer, SIGLIP)


def _tensor(pixels: NDArray[np.floating], model: Any) -> Any:
    import torch

    return torch.from_numpy(pixels).permute(2, 0, 1)[None].to(model.device, model.dtype)
