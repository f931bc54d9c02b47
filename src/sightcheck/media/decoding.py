"""A sample to a scene."""

import re
from collections.abc import Sequence

from sightcheck.errors import SampleError
from sightcheck.media.inputs import open_footage, roles
from sightcheck.media.limits import MAX_INSTRUCTION, MAX_RESPONSE, MAX_SOURCES, check_kept
from sightcheck.media.media import Frame, Media
from sightcheck.media.recent import recent
from sightcheck.media.reel import Reel
from sightcheck.media.sampling import choose_frames
from sightcheck.media.scene import Sampling, Scene
from sightcheck.responses import action_text
from sightcheck.types import REASONING, MediaInput, Sample, Task

DEFAULT_SAMPLING = Sampling()


def decode(sample: Sample, sampling: Sampling = DEFAULT_SAMPLING) -> Scene:
    """Raises SampleError, or its subclass MediaError, when the sample cannot be judged."""
    check_sample(sample)
    reels = [open_footage(value, role) for role, value in roles(sample).items()]
    if sample.response is not None:
        return _with_response(sample, [_media(reel, sampling) for reel in reels])
    count = len(sample.sources)
    sources, candidate = reels[:count], reels[count]
    references = reels[count + 1 :][: len(sample.references)]
    mask = None if sample.mask is None else reels[-1]

    task = _tell_task(sources, candidate)
    if sample.task not in (None, task):
        raise SampleError(f"The task is given as {sample.task!r}, but the media are those of {task!r}")
    if mask and mask.duration and not candidate.duration:
        raise SampleError(f"{mask.name} is a clip, so it cannot be the mask of a picture")

    clips = [reel for reel in (*sources, candidate, mask) if reel and reel.duration]
    chosen = dict(zip(clips, choose_frames(clips, sampling), strict=True)) if clips else {}
    return Scene(
        instruction=sample.instruction,
        task=task,
        sources=tuple(_media(reel, sampling, chosen.get(reel)) for reel in sources),
        candidate=_media(candidate, sampling, chosen.get(candidate)),
        references=tuple(_media(reel, sampling) for reel in references),
        mask=_media(mask, sampling, chosen.get(mask)) if mask else None,
        rubrics=sample.rubrics,
    )


def load(value: MediaInput, sampling: Sampling = DEFAULT_SAMPLING) -> Media:
    """One picture or clip, on its own."""
    return _media(open_footage(value, "the input"), sampling)


def check_sample(sample: Sample) -> None:
    """All that can be refused without opening a file."""
    _check_text("instruction", sample.instruction, MAX_INSTRUCTION)
    if not sample.instruction.strip():
        raise SampleError("The instruction is empty")
    for kind, values in (("sources", sample.sources), ("references", sample.references)):
        if not isinstance(values, list | tuple):
            raise SampleError(f"A sample's {kind} must be a list, not {type(values).__name__}")
        if len(values) > MAX_SOURCES:
            raise SampleError(f"The sample has {len(values):,} {kind}; the limit is {MAX_SOURCES}")
    if sample.response is None:
        return
    if sample.candidate is not None or sample.references or sample.mask is not None:
        raise SampleError("A response is judged on its sources alone, with no candidate, reference or mask")
    if not sample.sources:
        raise SampleError("A response needs a source: the frames or the clip that it is about")
    if sample.task not in (None, *REASONING):
        raise SampleError(f"The task is given as {sample.task!r}, but the sample has a response")
    _check_text("action", action_text(sample.action) or "", 3 * MAX_RESPONSE)
    _check_text("response", sample.response, MAX_RESPONSE)


def _check_text(name: str, text: object, limit: int) -> None:
    if not isinstance(text, str):
        raise SampleError(f"The {name} must be text, not {type(text).__name__}")
    if len(text) > limit:
        raise SampleError(f"The {name} has {len(text):,} characters; the limit is {limit:,}")
    if broken := re.search(r"[\ud800-\udfff]", text):
        raise SampleError(
            f"The {name} is not valid Unicode at character {broken.start() + 1}: "
            "an emoji was cut in half, or the text is not UTF-8"
        )


def _with_response(sample: Sample, frames: Sequence[Media]) -> Scene:
    return Scene(
        instruction=sample.instruction,
        task=sample.task or REASONING[0],
        task_is_open=sample.task is None,
        sources=tuple(frames),
        candidate=frames[-1],
        rubrics=sample.rubrics,
        response=sample.response,
        action=action_text(sample.action),
    )


def _tell_task(sources: Sequence[Reel], candidate: Reel) -> Task:
    if not sources:
        return "text-to-video" if candidate.duration else "text-to-image"
    clip = next((source for source in sources if source.duration), None)
    if clip is None:
        return "image-to-video" if candidate.duration else "image-edit"
    if not candidate.duration:
        raise SampleError(
            f"{candidate.name} is a picture, but {clip.name} is a clip; an edited clip is a clip"
        )
    if clip is not sources[0]:
        raise SampleError(f"The first source is the thing edited, so put {clip.name} before the pictures")
    return "video-edit"


def _media(reel: Reel, sampling: Sampling, indices: Sequence[int] | None = None) -> Media:
    if indices is None:
        indices = choose_frames([reel], sampling)[0] if reel.duration else [0]
    distinct = tuple(sorted(set(indices)))
    frames = recent.remember(
        (reel.digest, distinct, sampling.resolution),
        lambda: _sample(reel, distinct, sampling.resolution),
        lambda frames: sum(frame.nbytes for frame in frames),
    )
    by_index = dict(zip(distinct, frames, strict=True))
    times = tuple(float(reel.times[index]) for index in indices)
    return Media([by_index[index] for index in indices], times, reel.duration, reel.has_sound, reel)


def _sample(reel: Reel, indices: Sequence[int], max_side: int) -> list[Frame]:
    first = next(frames := reel.sample(indices, max_side))
    check_kept(reel.name, len(indices), first.shape[1], first.shape[0])
    return [first, *frames]
