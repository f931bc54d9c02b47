"""The frozen vision tower's output, computed once and kept on disk rather than in memory."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file

from sightcheck.media import Media
from sightcheck.models.local.engine import Engine
from sightcheck.models.local.vision import Sight


@dataclass(frozen=True, eq=False)
class Seen(Media):
    """Stands in a prompt for a picture or clip whose features are on disk. It has no pixels."""

    key: str = ""

    @classmethod
    def of(cls, media: Media) -> "Seen":
        frames: list[Any] = [None] * len(media.frames)
        return cls(frames, media.times, media.duration, key=media.digest)

    @property
    def digest(self) -> str:
        return self.key


class Features:
    """Takes the place of an engine's `Vision`. A folder serves one tower, at one precision."""

    def __init__(self, engine: Engine, folder: Path) -> None:
        self.folder, self._tower, self._device = folder, engine.vision, engine.network.device
        folder.mkdir(parents=True, exist_ok=True)
        engine.vision = self  # type: ignore[assignment]

    def store(self, media: Media) -> None:
        path = self.folder / f"{media.digest}.safetensors"
        if path.exists():
            return
        sight = self._tower.prepare(media)
        with torch.no_grad():
            self._tower.encode([sight], together=False)
        tensors, counts = dict(sight.grids), []
        for n, layer in enumerate((sight.features, *sight.deepstack)):
            # A layer is one tensor or a list of them, and its model wants the same back.
            counts.append(None if torch.is_tensor(layer) else len(layer))
            tensors |= {str(n): layer} if counts[-1] is None else {f"{n}.{i}": t for i, t in enumerate(layer)}
        about = json.dumps([sight.modality, sight.placeholder, list(sight.grids), counts])
        draft = path.with_suffix(f".{os.getpid()}.part")
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, draft, {"sight": about})
        draft.replace(path)

    def prepare(self, media: Media) -> Sight:
        with safe_open(self.folder / f"{media.digest}.safetensors", "pt") as file:

            def read(name: str) -> Any:
                return file.get_tensor(name).to(self._device)

            modality, placeholder, names, counts = json.loads(file.metadata()["sight"])
            grids = {name: file.get_tensor(name) for name in names}
            features, *deepstack = (
                read(str(n)) if count is None else [read(f"{n}.{i}") for i in range(count)]
                for n, count in enumerate(counts)
            )
        return Sight(media.digest, modality, placeholder, grids, {}, features, deepstack)

    def encode(self, sights: Iterable[Sight], **_: object) -> None:
        """They come encoded."""
