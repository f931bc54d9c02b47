"""Small clips and sounds for tests. For a plain MP4, `sightcheck.media.save_clip` is enough."""

from fractions import Fraction

import av
import numpy as np

RATE = 16_000
VIDEO_CODECS = {".webm": "libvpx-vp9"}
SOUND_CODECS = {".webm": "libopus", ".mkv": "pcm_s16le", ".avi": "pcm_s16le"}


def numbered(count, width=64, height=48):
    """Grey frames, whose place in the clip `number` reads back (modulo 30)."""
    return [np.full((height, width, 3), 8 + 8 * (n % 30), np.uint8) for n in range(count)]


def number(frame):
    return round((float(frame.mean()) - 8) / 8)


def noise(count, width=64, height=48, seed=0):
    return list(np.random.default_rng(seed).integers(0, 256, (count, height, width, 3), np.uint8))


def moving_square(count, width=64, height=48, colour=(220, 30, 30)):
    """A square that crosses a grey ground from left to right."""
    frames, side = np.full((count, height, width, 3), 110, np.uint8), height // 3
    for n, frame in enumerate(frames):
        left = n * (width - side) // count
        frame[side : 2 * side, left : left + side] = colour
    return list(frames)


def tone(seconds, hertz=440, rate=RATE, level=0.5):
    return (level * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def click(seconds, at, rate=RATE):
    sound = np.zeros(round(seconds * rate), np.float32)
    start = round(at * rate)
    sound[start : start + rate // 1000] = 0.9
    return sound


def write_clip(
    path,
    frames,
    fps=10,
    sound=None,
    *,
    times=None,
    codec=None,
    pix_fmt="yuv420p",
    options=None,
    container_options=None,
    prepare=None,
    rate=RATE,
    sound_codec=None,
    sound_start=0.0,
):
    """Writes RGB(A) arrays or av frames in the container that the suffix names, and returns the path.

    `times` gives each frame's own time, `prepare` sets up the video stream, and `sound` is (samples,) or
    (2, samples), starting at `sound_start`.
    """
    frames = [
        av.VideoFrame.from_ndarray(f, "rgba" if f.shape[2] == 4 else "rgb24")
        if isinstance(f, np.ndarray)
        else f
        for f in frames
    ]
    tick = 1 / Fraction(fps) if times is None else Fraction(1, 1000)
    with av.open(str(path), "w", options=container_options) as container:
        codec = codec or VIDEO_CODECS.get(path.suffix, "libx264")
        repeatable = {"mbtree": "0"} if codec == "libx264" else {}  # or its bytes vary from run to run
        video = container.add_stream(codec, fps, options=repeatable | (options or {}))
        context = video.codec_context
        context.width, context.height, context.pix_fmt = frames[0].width, frames[0].height, pix_fmt
        context.time_base, context.thread_count = tick, 1
        if prepare:
            prepare(video)
        packets = []
        if sound is not None:
            sound = np.atleast_2d(sound).astype(np.float32)
            layout = "mono" if len(sound) == 1 else "stereo"
            audio = container.add_stream(
                sound_codec or SOUND_CODECS.get(path.suffix, "aac"), rate, layout=layout
            )
            container.start_encoding()
            for start in range(0, sound.shape[1], 1024):
                chunk = av.AudioFrame.from_ndarray(sound[:, start : start + 1024].copy(), "fltp", layout)
                chunk.sample_rate, chunk.time_base = rate, Fraction(1, rate)
                chunk.pts = round(sound_start * rate) + start
                packets += audio.encode(chunk)
            packets += audio.encode(None)
        for n, frame in enumerate(frames):
            frame.pts, frame.time_base = n if times is None else round(times[n] * 1000), tick
            packets += video.encode(frame)
        packets += video.encode(None)
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path
