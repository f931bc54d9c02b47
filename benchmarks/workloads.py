"""Edits of any size for the speed benchmarks: the bundled pictures, shifted so that no cache knows them."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from sightcheck.examples import FOLDER
from sightcheck.media import Frame, load

INSTRUCTION = "Make the cup red."
QUESTIONS = [
    "Is the cup in the result plainly red over its whole body, with no trace of its earlier colour?",
    "Does the sign behind the cup still read exactly as it did in the source, letter for letter?",
    "Has the handle of the cup kept its shape and its place on the same side as before?",
    "Are the wall and the table free of stains, smears or patches of colour that were not there?",
    "Does the cup still stand on the table in the same spot and at the same size as before?",
    "Is whatever was inside the cup unchanged in its colour, its level and the way it catches light?",
    "Do the shadow and the reflections around the cup agree with the light in the rest of the scene?",
    "Is the result as sharp as the source, with no blur or blockiness added anywhere in the frame?",
    "Has the sign kept its frame, its size and its position on the wall behind the table?",
    "Would the colours of the result look natural to someone who had never been shown the source?",
    "Is there exactly one cup in the result, with no copy or ghost of it left anywhere else?",
    "Can every letter on the sign be read clearly, with none of them bent, merged or missing?",
    "Are the edges of the cup clean, with no halo or spill of red onto the things around it?",
    "Was the framing left alone, so that nothing was cropped, stretched, mirrored or moved in the result?",
]


@cache
def _pictures(size: tuple[int, int]) -> list[Frame]:
    return [cv2.resize(load(FOLDER / name).frames[0], size) for name in ("cup.png", "cup-red.png")]


def edit(number: int, size: tuple[int, int] = (512, 512)) -> list[Frame]:
    """A source and a candidate. Each number gives other pixels."""
    return [np.roll(picture, divmod(number, size[0]), axis=(0, 1)) for picture in _pictures(size)]


def save_picture(path: Path, picture: Frame) -> None:
    Image.fromarray(picture).save(path, compress_level=1)


def save_loop(path: Path, picture: Frame, seconds: int, fps: int) -> None:
    """A clip that sways to and fro. Its first two seconds are repeated, as encoding it all is slow."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", fps, options={"preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
        frames = [np.roll(picture, abs(n - fps), axis=1) for n in range(2 * fps)]
        packets = [p for f in (*map(av.VideoFrame.from_ndarray, frames), None) for p in stream.encode(f)]
        for n in range(seconds * fps):
            first, packet = packets[n % len(packets)], av.Packet(bytes(packets[n % len(packets)]))
            packet.stream, packet.time_base, packet.is_keyframe = stream, first.time_base, first.is_keyframe
            packet.pts, packet.dts, packet.duration = n, n, 1
            container.mux(packet)


def save_rows(path: Path, rows: Iterable[dict]) -> Path:
    path.write_text("".join(json.dumps({"instruction": INSTRUCTION} | row) + "\n" for row in rows))
    return path
