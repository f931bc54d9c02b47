"""A reward request as MessagePack: data only, and each of its media once."""

from collections.abc import Mapping, Sequence, Sized
from typing import Annotated

import msgpack
from pydantic import Field

from sightcheck.rollouts.portable import Many, Portable
from sightcheck.types import Record, Rubric, Sample, Task

CONTENT_TYPE = "application/msgpack"
TOKEN_VARIABLE = "SIGHTCHECK_TOKEN"
MAX_SAMPLES = 256
"""In one request."""
MAX_RUBRICS = 256
MAX_VALUES = 4_000_000
"""A byte of MessagePack can become seventy in memory."""

Index = Annotated[int, Field(ge=0)]


class _Sample(Record):
    """Media are places in the request's list."""

    instruction: str
    candidate: Index | None
    sources: Many[Index] = []
    references: Many[Index] = []
    mask: Index | None = None
    task: Task | None = None
    rubrics: Annotated[Many[Rubric], Field(max_length=MAX_RUBRICS)] | None = None
    response: str | None = None
    action: str | None = None


class _Request(Record):
    media: Many[Annotated[Portable, Field(discriminator="kind")]]
    samples: Annotated[Many[_Sample], Field(max_length=MAX_SAMPLES)]
    weights: dict[str, float] = {}


def pack(samples: Sequence[Sample], weights: Mapping[str, float]) -> bytes:
    """The samples' media are portable."""
    places: dict[int, tuple[int, Portable]] = {}

    def place(media: Portable | None) -> int | None:
        return None if media is None else places.setdefault(id(media), (len(places), media))[0]

    rows = [
        {
            "instruction": sample.instruction,
            "candidate": place(sample.candidate),
            "sources": list(map(place, sample.sources)),
            "references": list(map(place, sample.references)),
            "mask": place(sample.mask),
            "task": sample.task,
            "rubrics": sample.rubrics,
            # Left out otherwise, so that a server from before responses still takes pictures.
            **({} if sample.response is None else {"response": sample.response, "action": sample.action}),
        }
        for sample in samples
    ]
    request = {"media": [media for _, media in places.values()], "samples": rows, "weights": dict(weights)}
    return bytes(msgpack.packb(request, default=dict, unicode_errors="replace"))


def unpack(body: bytes) -> tuple[list[Sample], dict[str, float]]:
    """Samples with portable media, and weights. Raises ValueError for anything else."""
    values = 0

    def counted(items: Sized) -> Sized:
        nonlocal values
        if (values := values + 1 + len(items)) > MAX_VALUES:
            raise ValueError(f"it holds over {MAX_VALUES:,} values")
        return items

    limits = {"max_array_len": MAX_VALUES, "max_map_len": MAX_RUBRICS}
    request = _Request.model_validate(msgpack.unpackb(body, list_hook=counted, object_hook=counted, **limits))

    def media(index: int | None) -> Portable | None:
        if index is not None and index >= len(request.media):
            raise ValueError(f"a sample names media {index}, of {len(request.media)}")
        return None if index is None else request.media[index]

    samples = [
        Sample(
            row.instruction,
            media(row.candidate),
            list(map(media, row.sources)),
            list(map(media, row.references)),
            media(row.mask),
            row.task,
            row.rubrics,
            row.response,
            row.action,
        )
        for row in request.samples
    ]
    return samples, request.weights
