"""Video files, through FFmpeg."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray

from sightcheck.errors import MediaError
from sightcheck.media.colour import HLG, PQ, TO_SRGB_PRIMARIES, fit, flatten, resize, to_srgb
from sightcheck.media.container import STRICT, open_container, read_index, video_stream
from sightcheck.media.encoded import Encoded, cause
from sightcheck.media.limits import MAX_PIXELS, check_size
from sightcheck.media.media import Frame
from sightcheck.media.recent import recent
from sightcheck.media.reel import Reel
from sightcheck.media.sound import read_sound

SCALING = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
"""FFmpeg's own decoders drop a WebM's transparency."""


class VideoFile(Reel):
    def __init__(self, file: Encoded) -> None:
        self.name, self.digest, self._file = file.name, file.digest, file
        index = recent.remember(
            (file.digest, "index"), lambda: read_index(file), lambda i: 2 * i.stamps.nbytes
        )
        self._index, self.has_sound = index, index.has_sound
        self.times = (index.stamps - index.stamps[0]) * float(index.tick.numerator) / index.tick.denominator
        self.duration = float((index.end - int(index.stamps[0])) * index.tick)

    def read(self, indices: Sequence[int], max_side: int | None) -> Iterator[Frame]:
        if not indices:
            return
        frames = self._read(indices, max_side, indices[0], indices[-1])
        try:
            yield next(frames)
        except MediaError:  # in a streamed recording, a "key frame" may only begin to repaint the picture
            frames = self._read(indices, max_side, 0, indices[-1])
        yield from frames

    def sample(self, indices: Sequence[int], max_side: int) -> Iterator[Frame]:
        return self._read(indices, max_side, 0, len(self.times) - 1)

    def sound(self) -> NDArray[np.float32] | None:
        return self._sound if self.has_sound else None

    @cached_property
    def _sound(self) -> NDArray[np.float32]:
        origin = float(int(self._index.stamps[0]) * self._index.tick)
        return recent.remember(
            (self.digest, "sound"), lambda: read_sound(self._file, origin, self.duration), lambda s: s.nbytes
        )

    def _read(self, indices: Sequence[int], max_side: int | None, first: int, last: int) -> Iterator[Frame]:
        """Decodes frames `first` to `last`, and converts only those in `indices`."""
        wanted, expected, painter = set(indices), first, None
        with open_container(self._file) as container:
            stream = video_stream(container, self.name)
            try:
                for number, frame in self._decode(container, stream, first):
                    if number < expected:
                        continue
                    if number > expected or frame.is_corrupt:
                        break
                    if number in wanted:
                        painter = painter or Painter(frame, stream, max_side, self.name)
                        yield painter.paint(frame)
                    if number == last:
                        return
                    expected += 1
                reason = "it does not decode"
            except av.FFmpegError as error:
                reason = cause(error)
        raise MediaError(f"{self.name} is damaged near frame {expected + 1} of {len(self.times)}: {reason}")

    def _decode(
        self, container: InputContainer, stream: av.VideoStream, first: int
    ) -> Iterator[tuple[int, av.VideoFrame]]:
        """Numbered frames, from the key frame before `first`."""
        index, decoder = self._index, stream.codec_context
        tags = {key.lower(): value for key, value in stream.metadata.items()}
        if tags.get("alpha_mode") == "1" and decoder.name in ALPHA_DECODERS:
            decoder = av.VideoCodecContext.create(ALPHA_DECODERS[decoder.name], "r")  # type: ignore[assignment]
        # H.264 marks damaged frames itself, and made strict it refuses sound clips that open mid-stream.
        options = {} if decoder.name == "h264" else STRICT
        decoder.options = {**options, "max_pixels": str(2 * MAX_PIXELS)}  # twice: it counts padding
        # Slice threads hide damage. Short clips get one thread: they are decoded side by side.
        decoder.thread_type = "FRAME"
        pixels = stream.codec_context.width * stream.codec_context.height * len(index.stamps)
        decoder.thread_count = 4 if pixels > 1e9 else 1
        keys = index.keys[index.keys <= index.stamps[first]]
        # Other formats seek by guesswork and may land late.
        if seek := len(keys) > 1 and container.format.name.startswith(("mov", "matroska")):
            container.seek(int(keys[-1]), stream=stream)
        frames = (frame for packet in container.demux(stream) for frame in decoder.decode(packet))
        for count, frame in enumerate(frames):
            if seek and count == 0 and frame.pict_type != PictureType.I:
                return
            if not index.stamped:
                yield count, frame
            elif frame.pts is not None:
                yield int(np.searchsorted(index.stamps, frame.pts, side="right")) - 1, frame


class Painter:
    """Turns a clip's frames upright, square-pixelled and sRGB, all at the size of the first."""

    def __init__(self, frame: av.VideoFrame, stream: av.VideoStream, max_side: int | None, name: str) -> None:
        width = frame.width * float(stream.sample_aspect_ratio or 1)
        check_size(name, round(width), frame.height)
        self._full, self._size = fit(width, frame.height, None), fit(width, frame.height, max_side)
        self._scaler = VideoReformatter()
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        # The matrix sends (x, y) to (ax + cy, bx + dy), which covers mirrors as well as turns.
        self._swap = abs(b) > abs(a)
        self._across, self._down = (-1 if sign < 0 else 1 for sign in ((c, b) if self._swap else (a, d)))

    def paint(self, frame: av.VideoFrame) -> Frame:
        if frame.format.has_palette or any(part.is_alpha for part in frame.format.components):
            # Flatten first: scaling would bleed hidden colours into the edges.
            rgb = resize(flatten(self._scale(frame, self._full, "rgba")), max(self._size))
        elif frame.color_trc in (PQ, HLG) or frame.color_primaries in TO_SRGB_PRIMARIES:
            # Planar, because FFmpeg's packed 16-bit output has wrong colours with these scaling flags.
            rgb = to_srgb(self._scale(frame, self._size, "gbrp16le"), frame.color_trc, frame.color_primaries)
        else:
            rgb = self._scale(frame, self._size, "rgb24")
        return np.ascontiguousarray(
            (rgb.swapaxes(0, 1) if self._swap else rgb)[:: self._down, :: self._across]
        )

    def _scale(self, frame: av.VideoFrame, size: tuple[int, int], layout: str) -> NDArray[Any]:
        return self._scaler.reformat(frame, *size, layout, interpolation=SCALING, threads=1).to_ndarray()
