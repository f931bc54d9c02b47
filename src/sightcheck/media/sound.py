"""Sound as mono samples on the clock of the frames."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from sightcheck.errors import MediaError
from sightcheck.media.container import STRICT, open_container
from sightcheck.media.encoded import Encoded, cause
from sightcheck.media.limits import check_length
from sightcheck.media.media import SAMPLE_RATE

JITTER = 0.02
"""Seconds. A smaller jump in the timestamps is rounding; a larger one is a gap."""


def read_sound(file: Encoded, origin: float, duration: float) -> NDArray[np.float32]:
    """The main track from the first frame, at `origin` on the file's clock, for at least `duration`."""
    with open_container(file) as container:
        stream = container.streams.best("audio") or container.streams.audio[0]
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            raise MediaError(f"{file.name} uses a sound codec that FFmpeg cannot decode")
        stream.codec_context.options = dict(STRICT)
        try:
            return _lay(container.decode(stream), origin, duration, file.name)
        except av.FFmpegError as error:
            raise MediaError(f"{file.name} has damaged sound: {cause(error)}") from error


def resample(mono: NDArray[np.float32], rate: int, duration: float, name: str) -> NDArray[np.float32]:
    return _lay([audio_frame(mono, rate)] if len(mono) else [], 0.0, duration, name)


def audio_frame(mono: NDArray[Any], rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(mono, np.float32)[None], "fltp", "mono")
    frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), 0
    return frame


def _lay(frames: Iterable[av.AudioFrame], origin: float, duration: float, name: str) -> NDArray[np.float32]:
    pieces = []
    for position, piece in _pieces(frames, origin):
        check_length(name, (position + len(piece)) / SAMPLE_RATE)
        pieces.append((max(position, 0), piece[max(-position, 0) :]))
    sound = np.zeros(max([round(duration * SAMPLE_RATE), *(at + len(p) for at, p in pieces)]), np.float32)
    for position, piece in pieces:
        sound[position : position + len(piece)] = piece
    if not np.isfinite(sound).all():
        raise MediaError(f"{name} has damaged sound: it holds NaN or infinity")
    return sound


def _pieces(frames: Iterable[av.AudioFrame], origin: float) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Stretches of sound, each with its first sample's place. Joining them blindly would close the gaps."""
    resampler: av.AudioResampler | None = None
    setup, position, due = None, 0, origin

    def convert(frame: av.AudioFrame | None) -> Iterator[tuple[int, NDArray[np.float32]]]:
        nonlocal position
        for converted in resampler.resample(frame) if resampler else []:
            # FFmpeg's own downmix makes stereo 3 dB louder than the same sound in mono.
            yield position, converted.to_ndarray().mean(axis=0, dtype=np.float32)
            position += converted.samples

    for frame in frames:
        time = due if frame.time is None else frame.time
        shape = (frame.format.name, frame.layout.name, frame.sample_rate)
        if resampler is None or shape != setup or abs(time - due) > JITTER:
            yield from convert(None)
            resampler, setup = av.AudioResampler("fltp", rate=SAMPLE_RATE), shape
            position, due = round((time - origin) * SAMPLE_RATE), time
        due += frame.samples / frame.sample_rate
        yield from convert(frame)
    yield from convert(None)
