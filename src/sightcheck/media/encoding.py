"""Frames and sound back to files, for servers, reports and examples."""

import io
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sightcheck.errors import MediaError
from sightcheck.media.media import SAMPLE_RATE, Frame, Media
from sightcheck.media.sound import audio_frame

TICK = Fraction(1, 90_000)
BT709, LIMITED_RANGE = 1, 1


def encode_picture(frame: Frame, format: str = "png") -> bytes:
    """PNG, JPEG or WebP. The same frame always gives the same bytes."""
    buffer = io.BytesIO()
    format = "JPEG" if format.lower() == "jpg" else format
    Image.fromarray(frame).save(buffer, format, quality=92, subsampling=0, compress_level=3)
    return buffer.getvalue()


def encode_clip(media: Media, max_side: int | None = None) -> bytes:
    """The whole clip with its sound as an MP4: every frame, upright and at its own time."""
    if not media.is_clip or media.footage is None:
        raise MediaError("Only a decoded clip can be encoded as one; use encode_picture for a picture")
    frames = chain(media.footage.scan(max_side), [(media.duration, None)])
    shown = ((frame, start, end) for (start, frame), (end, _) in pairwise(frames) if frame is not None)
    buffer = io.BytesIO()
    _write(buffer, shown, media.footage.sound())
    return buffer.getvalue()


def save_clip(
    path: str | Path, frames: Iterable[Frame], fps: float, sound: NDArray[Any] | None = None
) -> None:
    """Writes H.264 in an MP4. `sound` is mono, in -1..1, at SAMPLE_RATE."""
    buffer = io.BytesIO()
    _write(buffer, ((frame, n / fps, (n + 1) / fps) for n, frame in enumerate(frames)), sound)
    Path(path).write_bytes(buffer.getvalue())


def _write(
    file: io.BytesIO, frames: Iterable[tuple[Frame, float, float]], sound: NDArray[Any] | None
) -> None:
    """Each frame comes with when it appears and when it goes."""
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        raise MediaError("A clip needs at least one frame")
    with av.open(file, "w", format="mp4") as container:
        rate = Fraction(1 / max(first[2] - first[1], 1e-3)).limit_denominator(1001)
        # Without B-frames packets leave in the order shown, so the last one's length ends the clip.
        # With its macroblock tree, x264 gives other bytes from run to run on some processors.
        options = {"crf": "18", "preset": "veryfast", "bf": "0", "mbtree": "0"}
        video = container.add_stream("libx264", rate, options=options)
        assert isinstance(video, av.VideoStream)
        codec = video.codec_context
        # Browsers and most decoders take only 4:2:0, which needs even sides.
        codec.height, codec.width = (side + side % 2 for side in first[0].shape[:2])
        codec.pix_fmt, video.time_base, codec.time_base = "yuv420p", TICK, TICK
        codec.colorspace, codec.color_range = BT709, LIMITED_RANGE
        codec.thread_count = 1  # the bytes must not depend on the machine: servers cache by them
        if sound is not None and len(sound):
            audio = container.add_stream("aac", SAMPLE_RATE, layout="mono")
            container.mux([*audio.encode(audio_frame(sound, SAMPLE_RATE)), *audio.encode(None)])
        lengths: dict[int | None, int] = {}

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in video.encode(frame):
                packet.duration = lengths.pop(packet.pts)
                container.mux(packet)

        pts = -1
        for pixels, start, end in chain([first], frames):
            pixels = np.pad(pixels, [(0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)], "edge")
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                codec.width,
                codec.height,
                "yuv420p",
                dst_colorspace="ITU709",
                dst_color_range="MPEG",
                threads=1,
            )
            pts = max(round(start / TICK), pts + 1)
            frame.pts, frame.time_base = pts, TICK
            lengths[frame.pts] = max(round(end / TICK) - pts, 1)
            encode(frame)
        encode(None)
