"""Send each picture or clip through the vision tower once, and remember what came out."""

import inspect
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from PIL import Image
from transformers.utils import ModelOutput

from sightcheck.errors import MediaError
from sightcheck.media import Media
from sightcheck.models.local.chat import video_metadata

CACHE_BYTES = 512 * 2**20

_GRIDS = ("image_grid_thw", "video_grid_thw", "second_per_grid_ts")
# Their towers give one entry per picture, so a batch can be taken apart again.
_BATCHED_FAMILIES = ("qwen", "gemma", "smolvlm")


@dataclass(eq=False)
class Sight:
    """A picture or clip as one model takes it in. Encoding trades its pixels for features."""

    digest: str
    modality: str
    placeholder: str
    """The tokens that stand for it in a prompt."""
    grids: dict[str, Any]
    """What Qwen needs to give those tokens positions in time and space."""
    pixels: dict[str, Any]
    features: Any = None
    deepstack: list[Any] = field(default_factory=list)
    """Qwen3-VL adds these inside its first layers."""

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for layer in (self.features, *self.deepstack) for tensor in layer)


def process(processor: Any, text: str, media: Sequence[Media], **options: Any) -> Any:
    """The stock processor's tensors for a text and its media. Frames are never resampled."""
    if pictures := [Image.fromarray(item.frames[0]) for item in media if not item.is_clip]:
        options["images"] = [pictures]
    try:
        if clips := [item for item in media if item.is_clip]:
            options["videos"] = [np.stack(clip.frames) for clip in clips]
            options["videos_kwargs"] = {
                "video_metadata": [video_metadata(clip) for clip in clips],
                "do_sample_frames": False,
                "input_data_format": "channels_last",
            }
        return processor(text=[text], return_tensors="pt", **options)
    except ValueError as error:
        raise MediaError(f"The model cannot take this picture or clip: {error}") from error


def encoder_outputs(sights: Sequence[Sight]) -> dict[str, Any]:
    """The features of a pass's media, in order, as `mm_encoder_outputs` takes them."""
    outputs = {}
    for modality in {sight.modality for sight in sights}:
        chosen = [sight for sight in sights if sight.modality == modality]
        layers = zip(*(sight.deepstack for sight in chosen), strict=True)
        outputs[modality] = ModelOutput(
            pooler_output=_join([sight.features for sight in chosen]),
            deepstack_features=[_join(layer) for layer in layers],
        )
    return outputs


class Vision:
    def __init__(self, network: Any, processor: Any) -> None:
        self._network = network
        self._processor = processor
        self.forget()

    def forget(self) -> None:
        self._in_use: WeakValueDictionary[str, Sight] = WeakValueDictionary()
        self._recent: OrderedDict[str, Sight] = OrderedDict()
        self._recent_bytes = 0

    def prepare(self, media: Media) -> Sight:
        """Preprocess, unless that was done lately. The tower waits until the prompt is known to fit."""
        return self._in_use.get(media.digest) or self._in_use.setdefault(
            media.digest, self._preprocess(media)
        )

    def encode(self, sights: Iterable[Sight], *, together: bool) -> None:
        """Give features to those that lack them, one at a time or in as few passes as their shapes allow."""
        together = together and self._network.config.model_type.startswith(_BATCHED_FAMILIES)
        groups = defaultdict(list)
        for sight in dict.fromkeys(sights):
            if sight.features is None:
                shapes = (sight.modality, *(tensor.shape[1:] for tensor in sight.pixels.values()))
                groups[shapes if together else sight].append(sight)
            else:
                self._remember(sight)
        for group in groups.values():
            self._run_tower(group)

    def _preprocess(self, media: Media) -> Sight:
        modality = "video" if media.is_clip else "image"
        mark = getattr(self._processor, f"{modality}_token")
        inputs = process(self._processor, mark, [media], return_text_replacement_offsets=True)
        wanted = inspect.signature(self._tower(modality)).parameters
        return Sight(
            media.digest,
            modality,
            placeholder=inputs["text_replacement_offsets"][0][0]["replacement"],
            grids={key: inputs[key] for key in _GRIDS if key in inputs},
            pixels={key: inputs[key] for key in wanted if key in inputs},
        )

    def _tower(self, modality: str) -> Any:
        return getattr(self._network.base_model, f"get_{modality}_features")

    def _inputs(self, sights: list[Sight]) -> dict[str, Any]:
        joined = {key: torch.cat([sight.pixels[key] for sight in sights]) for key in sights[0].pixels}
        return {key: tensor.to(self._network.device) for key, tensor in joined.items()}

    def _run_tower(self, sights: list[Sight]) -> None:
        output = self._tower(sights[0].modality)(**self._inputs(sights), return_dict=True)
        for index, sight in enumerate(sights):
            own = slice(index, index + 1) if len(sights) > 1 else slice(None)
            sight.deepstack = [_copy(layer[own]) for layer in output.get("deepstack_features", ())]
            sight.features, sight.pixels = _copy(output.pooler_output[own]), {}
            self._remember(sight)

    def _remember(self, sight: Sight) -> None:
        if self._recent.pop(sight.digest, None) is None:
            self._recent_bytes += sight.nbytes
        self._recent[sight.digest] = sight
        while self._recent_bytes > CACHE_BYTES:
            self._recent_bytes -= self._recent.popitem(last=False)[1].nbytes


# A family's features are either one tensor or a list of them, and it wants the same back.


def _copy(features: Any) -> Any:
    """A slice would keep its whole batch in memory."""
    return features.clone() if torch.is_tensor(features) else [tensor.clone() for tensor in features]


def _join(features: Sequence[Any]) -> Any:
    return torch.cat(features) if torch.is_tensor(features[0]) else [t for each in features for t in each]
