"""Opening a video file safely, and listing its frames without decoding them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray

from sightcheck.errors import MediaError
from sightcheck.media.encoded import Encoded, cause
from sightcheck.media.limits import check_length, check_size

# Only formats that hold their own frames: a playlist or a concat script would make FFmpeg read elsewhere.
OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,ivf,mxf,nut,yuv4mpegpipe",
    "protocol_whitelist": "none",
}
STRICT = {"err_detect": "crccheck+explode"}
"""Without this a decoder paints over damage with earlier frames."""
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
"""PyAV 18 refuses a clip whose tags are not UTF-8. Later versions read them, and have no such option."""

SEGMENT, CLUSTER = 0x18538067, 0x1F43B675


@dataclass(frozen=True)
class Index:
    stamps: NDArray[np.int64]
    """Each frame's timestamp, in the order shown."""
    keys: NDArray[np.int64]
    """The timestamps at which decoding can start."""
    end: int
    tick: Fraction
    """Seconds per unit of timestamp."""
    stamped: bool
    """Whether decoded frames carry these timestamps. If not, they are counted from the start."""
    has_sound: bool


@contextmanager
def open_container(file: Encoded) -> Iterator[InputContainer]:
    with file.open() as stream:
        head = stream.read(12)
        if head[4:] in (b"ftypheic", b"ftypheix", b"ftypmif1"):  # FFmpeg would give one tile, as a clip
            raise MediaError(f"{file.name} is a HEIC picture, which is not supported; convert it to JPEG")
        stream.seek(0)
        try:
            container = av.open(stream, "r", container_options=OPTIONS, **LENIENT_TAGS)
        except (av.FFmpegError, OSError, ValueError) as error:
            raise MediaError(
                f"{file.name} is damaged, or is not a picture or clip: {cause(error)}"
            ) from error
        with container:
            try:
                yield container
            except (av.FFmpegError, OSError) as error:
                raise MediaError(f"{file.name} is damaged: {cause(error)}") from error


def video_stream(container: InputContainer, name: str) -> av.VideoStream:
    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic:
            if stream.codec_context is None:
                raise MediaError(f"{name} uses a video codec that FFmpeg cannot decode")
            return stream
    raise MediaError(f"{name} has no video track: it is sound alone, or cut short")


def read_index(file: Encoded) -> Index:
    """Counts and rates in headers are often absent or wrong, so go through the packets."""
    with open_container(file) as container:
        video = video_stream(container, file.name)
        tick = video.time_base
        if not (tick and video.codec_context.width and video.codec_context.height):
            raise MediaError(f"{file.name} is damaged: its video track has no readable frames")
        check_size(file.name, video.codec_context.width, video.codec_context.height)
        check_length(file.name, float((video.duration or 0) * tick), video.frames)
        kind = container.format.name.split(",")[0]
        packets: list[tuple[int | None, int | None, int, bool]] = []
        whole, count, origin = True, 0, None
        for packet in container.demux():
            whole &= not packet.is_corrupt
            if packet.stream_index != video.index or not packet.size or packet.is_corrupt:
                continue
            count += 1
            if origin is None and packet.is_keyframe:
                origin = packet.pts or 0
            # Trimmed without re-encoding, a clip may open on frames that no player can show.
            if origin is None or (packet.pts is not None and packet.pts < origin and kind != "avi"):
                continue
            check_length(file.name, ((packet.pts or origin) - origin) * float(tick), count)
            hidden = video.codec_context.name == "vp8" and not memoryview(packet)[0] & 0x10
            if not (packet.is_discard or hidden):
                packets.append((packet.pts, packet.dts, packet.duration or 0, packet.is_keyframe))
        if kind == "mov":
            whole &= all(_is_inside(stream, file.size) for stream in container.streams)
        with file.open() as raw:
            whole &= _ends_properly(kind, raw, file.size)
        if not whole and count < video.frames:
            raise MediaError(f"{file.name} ends after {count} of {video.frames} frames")
        if not whole:
            raise MediaError(f"{file.name} is cut short or damaged; {count} frames can be found")
        if not packets:
            raise MediaError(f"{file.name} has no frames")
        step = max(round(1 / ((video.guessed_rate or 25) * tick)), 1)
        index = _arrange(
            packets, kind, step, Fraction(tick.numerator, tick.denominator), bool(container.streams.audio)
        )
    check_length(file.name, float((index.end - int(index.stamps[0])) * tick), len(index.stamps))
    return index


def _arrange(
    packets: list[tuple[int | None, int | None, int, bool]], kind: str, step: int, tick: Fraction, sound: bool
) -> Index:
    shown = [(pts, length, key) for pts, _, length, key in packets if pts is not None]
    if kind == "avi" or len(shown) < len(packets):  # only the order of decoding is stored
        stamps = [packets[0][1] or 0]
        for _, dts, _, _ in packets[1:]:
            stamps.append(stamps[-1] + step if dts is None else max(dts, stamps[-1] + 1))
        return Index(np.array(stamps), np.array(stamps[:1]), stamps[-1] + step, tick, False, sound)
    keys = [pts for pts, _, key in shown if key]
    last, length, _ = max(shown)
    return Index(
        np.unique([pts for pts, _, _ in shown]), np.sort(keys), last + (length or step), tick, True, sound
    )


def _is_inside(stream: av.stream.Stream, size: int) -> bool:
    entries = stream.index_entries
    return not len(entries) or entries[-1].pos + entries[-1].size <= size


def _ends_properly(kind: str, file: BinaryIO, size: int) -> bool:
    """FFmpeg takes a cut in these formats for the end of the clip."""
    if kind == "matroska":
        return _is_whole_matroska(file, size)
    if kind == "avi":
        declared = int.from_bytes(file.read(8)[4:], "little")
        return declared + 8 <= size or declared == 0xFFFFFFFF
    return kind != "mpegts" or any(size % packet == 0 for packet in (188, 192, 204))


def _is_whole_matroska(file: BinaryIO, size: int) -> bool:
    """Whether each element starts where the last one ended, and ends within the file."""
    end = size
    while file.tell() < end:
        fields = []
        for _ in ("name", "length"):
            first = file.read(1)
            width = 9 - int.from_bytes(first).bit_length()
            if width > 8:
                return False
            fields.append((int.from_bytes(first + file.read(width - 1)), 1 << 7 * width))
        (name, _), (length, marker) = fields
        length -= marker
        if length == marker - 1:  # a live recording does not know its length
            continue
        if length < 0 or file.tell() + length > size:
            return False
        if name == SEGMENT:
            end = file.tell() + length
        elif name != CLUSTER:
            file.seek(length, os.SEEK_CUR)
    return True
