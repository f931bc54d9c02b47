"""Rollouts through the scoring path, with the policy's faults told from ours."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from PIL import Image

from sightcheck.errors import MediaError, NonFiniteError, SampleError
from sightcheck.experts import load_expert
from sightcheck.judge import Judge
from sightcheck.media import Pixels, Sampling, Scene, decode, load
from sightcheck.media.decoding import check_sample
from sightcheck.media.inputs import roles
from sightcheck.media.limits import MAX_RESPONSE
from sightcheck.media.picture import FORMATS, pillow_errors
from sightcheck.rollouts.log import RolloutLog
from sightcheck.rollouts.outcome import Outcome
from sightcheck.rollouts.portable import Array, File, Raw
from sightcheck.types import MediaInput, Rubric, Sample

MAX_CLIP_PIXELS = 1_000_000_000
"""In all the frames of a clip that comes as picture files, which are held in memory together."""

_NEED_A_SOURCE = ("image-edit", "video-edit", "image-to-video")
_NOT_BLANK = Rubric(question="Does the picture show something, rather than being blank?")


class ForfeitError(SampleError):
    """The policy was given sound inputs, and made nothing that could be judged."""


@dataclass(frozen=True)
class Decoded:
    scene: Scene | SampleError
    forfeit: str

    @classmethod
    def of(cls, scene: Scene | SampleError) -> "Decoded":
        if isinstance(scene, SampleError):
            return cls(scene, str(scene) if isinstance(scene, ForfeitError) else "")
        for media in (scene.candidate, *scene.sources):
            _ = media.digest  # Hashed here, so that the model does not stand idle for it.
        if scene.response is not None:  # Its frames were given, so a blank one is not the policy's doing.
            return cls(scene, "")
        found = load_expert("content").check(scene, _NOT_BLANK)
        return cls(scene, found.note if found and found.probability < 0.5 else "")


def decode_rollout(sample: Sample, sampling: Sampling) -> Scene:
    """As `media.decode`, for a sample whose media may be portable."""
    sample = replace(
        sample,
        candidate=_restore(sample.candidate),
        sources=list(map(_restore, sample.sources)),
        references=list(map(_restore, sample.references)),
        mask=_restore(sample.mask),
    )
    try:
        return decode(sample, sampling)
    except SampleError as error:
        if not _is_policys_fault(sample, error):
            raise
        _check_given(sample, sampling)
        raise ForfeitError(str(error)) from error


def needs_codec(sample: Sample) -> bool:
    """Whether decoding parses a file, which could hang or crash. Arrays are only copied."""
    return not all(
        value is None or (isinstance(value, Raw) and not any(isinstance(f, bytes) for f in _frames(value)))
        for value in roles(sample).values()
    )


def score(judge: Judge, batch: Sequence[Decoded], log: RolloutLog | None = None) -> list[Outcome]:
    # Not as `rivals`: that would tie a score to whichever others share its batch.
    verdicts = judge.score_scenes([each.scene for each in batch])
    for each, verdict in zip(batch, verdicts, strict=True):
        if log and isinstance(each.scene, Scene):
            log.offer(each.scene, verdict)
    return [Outcome(verdict=v, forfeit=each.forfeit) for each, v in zip(batch, verdicts, strict=True)]


class Steering:
    """Other category weights for a judge's outcomes, which needs no model."""

    def __init__(self, judge: Judge) -> None:
        self._weighted = lru_cache(32)(lambda weights: judge.with_formula(weights=dict(weights)))

    def by(self, weights: Mapping[str, float]) -> Callable[[Outcome], Outcome]:
        """Raises UsageError for an unknown category or a negative weight."""
        if not weights:
            return lambda outcome: outcome
        judge = self._weighted(tuple(sorted(weights.items())))
        return lambda outcome: Outcome(verdict=judge.rescore(outcome.verdict), forfeit=outcome.forfeit)


def _is_policys_fault(sample: Sample, error: SampleError) -> bool:
    if sample.response is None:
        return isinstance(error, NonFiniteError if sample.candidate is not None else MediaError)
    check_sample(replace(sample, response=""))
    return len(sample.response) > MAX_RESPONSE


def _check_given(sample: Sample, sampling: Sampling) -> None:
    """The policy is not to blame for what it made of an input that is missing or broken."""
    if sample.task in _NEED_A_SOURCE and not sample.sources:
        raise MediaError(f"The task is given as {sample.task!r}, but the source is missing")
    for role, value in roles(sample).items():
        try:
            if role != "the candidate":
                load(value, sampling)
        except MediaError as error:
            raise MediaError(str(error).replace("the input", role, 1)) from error


def _frames(raw: Raw) -> list[Array | bytes]:
    return raw.data if isinstance(raw.data, list) else [raw.data]


def _restore(value: MediaInput) -> MediaInput:
    if isinstance(value, File):
        if isinstance(value.content, bytes):
            return {"bytes": value.content, "path": value.name}
        if value.content[:5].lower() != "data:":  # `decode` would open it as a path
            raise MediaError("A file travels as bytes or as a data URI")
        return value.content
    if not isinstance(value, Raw):
        return value
    frames = [_open(frame) if isinstance(frame, bytes) else frame.numpy() for frame in _frames(value)]
    if sum(f.width * f.height for f in frames if isinstance(f, Image.Image)) > MAX_CLIP_PIXELS:
        raise MediaError(f"A clip sent as pictures may hold {MAX_CLIP_PIXELS:,} pixels in all")
    arrays: dict[str, Any] = {
        "data": frames if isinstance(value.data, list) else frames[0],
        "sound": value.sound and value.sound.numpy(),
    }
    return Pixels(**{name: given for name, given in value if name != "kind"} | arrays)


def _open(picture: bytes) -> Image.Image:
    with pillow_errors("a frame"):
        return Image.open(io.BytesIO(picture), formats=FORMATS)
