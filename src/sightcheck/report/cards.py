"""One sample as the page's script takes it: text, and small copies of its media."""

import base64
import hashlib
import io
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from PIL import Image

from sightcheck.errors import SampleError
from sightcheck.media import Frame, Media, crop, encode_clip, resize
from sightcheck.media.inputs import URL, open_footage
from sightcheck.media.limits import MAX_RESPONSE
from sightcheck.media.reel import Reel
from sightcheck.report.summary import ReportRow, cause, score_bin
from sightcheck.responses.motion import MAX_ACTION
from sightcheck.types import Box, Evidence, MediaInput, Sample

PICTURE_SIDE, CLIP_SIDE, CROP_SIDE = 512, 384, 224
MOST_CROPS = 6
"""Places shown for one sample, worst first."""
LONGEST_CLIP, CLIP_SECONDS, CLIP_BYTES = 30, 900, 20_000_000
"""What one page copies. Further clips play from their files."""

Json = dict[str, Any]
Place = tuple[Box | None, float | None]


class Cards:
    """Each picture or clip is copied once, into the first card that uses it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._previews: dict[str, Json] = {}
        self._copied: set[str] = set()
        self._new: dict[str, str] = {}
        self._seconds, self._bytes = 0.0, 0

    def make(self, row: ReportRow) -> Json:
        verdict, failed = row.verdict, row.outcome == "error"
        self._new = {}
        media, reels = [], {}
        for role, value in _roles(row.sample) if row.sample else ():
            path = _path(value)
            shown: Json = {"role": role, "name": path.name if path else ""}
            if not failed:  # A file that failed once could hang or crash a decoder.
                try:
                    reel = open_footage(value, f"the {role.lower()}")
                    shown |= self._preview(reel)
                    reels[role] = reel
                except SampleError as error:
                    shown["problem"] = str(error)
                if path and shown.get("is_clip") and "clip" not in shown:
                    shown["link"] = self._link(path)
            media.append(shown)

        findings = sorted((e for a in verdict.rubrics for e in a.evidence), key=lambda e: e.probability)
        places = dict.fromkeys(_place(found) for found in findings if _place(found) != (None, None))
        crops = {place: self._crops(reels, place) for place in list(places)[:MOST_CROPS]}
        return {
            "id": row.id,
            "outcome": row.outcome,
            "score": None if failed else verdict.score,
            "bin": None if failed else score_bin(verdict.score or 0),
            "reason": verdict.error or verdict.reason,
            "cause": cause(verdict.error) if failed else None,
            "instruction": row.sample.instruction if row.sample else "",
            **_said(row.sample),
            "categories": list(verdict.categories.items()),
            "media": media,
            "rubrics": [
                answer.model_dump(include={"question", "criterion", "probability", "note"})
                | {
                    "evidence": [
                        e.model_dump() | {"crops": crops.get(_place(e), [])} for e in answer.evidence
                    ]
                }
                for answer in verdict.rubrics
            ],
            "library": [
                {
                    "name": name,
                    "kind": use.kind.title(),
                    "findings": {key: json.dumps(v, ensure_ascii=False) for key, v in use.findings.items()},
                }
                for name, use in verdict.library.items()
            ],
            "copies": self._new,
        }

    def _preview(self, reel: Reel) -> Json:
        if reel.digest not in self._previews:
            frame = _frame(reel, 0.0, CLIP_SIDE if reel.duration else PICTURE_SIDE)
            preview: Json = {"ratio": frame.shape[1] / frame.shape[0], "is_clip": reel.duration > 0}
            if (
                0 < reel.duration <= LONGEST_CLIP
                and self._seconds < CLIP_SECONDS
                and self._bytes < CLIP_BYTES
            ):
                clip = encode_clip(Media([frame], duration=reel.duration, footage=reel), CLIP_SIDE)
                self._seconds, self._bytes = self._seconds + reel.duration, self._bytes + len(clip)
                preview["clip"] = self._copy("video/mp4", clip)
            self._previews[reel.digest] = preview | {"picture": self._picture(frame)}
        return self._previews[reel.digest]

    def _crops(self, reels: dict[str, Reel], place: Place) -> list[Json]:
        """The same place before and after."""
        (box, time), crops = place, []
        for role in ("Source", "Candidate") if "Candidate" in reels else ():
            with suppress(SampleError):  # The preview has opened it, but a later frame may be damaged.
                if role in reels:
                    frame = _frame(reels[role], time or 0.0, None if box else CROP_SIDE)
                    part = resize(crop(frame, _within(box)), CROP_SIDE) if box else frame
                    crops.append({"role": role, "picture": self._picture(part)})
        return crops

    def _picture(self, frame: Frame) -> str:
        buffer = io.BytesIO()
        Image.fromarray(frame).save(buffer, "WEBP", quality=80, method=2)
        return self._copy("image/webp", buffer.getvalue())

    def _copy(self, kind: str, content: bytes) -> str:
        key = hashlib.sha256(content).hexdigest()[:16]
        if key not in self._copied:
            self._copied.add(key)
            self._new[key] = f"data:{kind};base64,{base64.b64encode(content).decode()}"
        return key

    def _link(self, path: Path) -> str:
        with suppress(ValueError):  # Windows has no relative path to another drive.
            return "./" + quote(os.fsencode(Path(os.path.relpath(path.resolve(), self._folder)).as_posix()))
        return path.resolve().as_uri()


def _said(sample: Sample | None) -> Json:
    if sample is None or sample.response is None:
        return {}
    action = "" if sample.action is None else str(sample.action)
    return {"response": str(sample.response)[:MAX_RESPONSE], "action": action[:MAX_ACTION]}


def _roles(sample: Sample) -> list[tuple[str, MediaInput]]:
    roles = [(f"Source {n}" if n > 1 else "Source", value) for n, value in enumerate(sample.sources, 1)]
    roles += [("Candidate", sample.candidate)] if sample.response is None else []
    roles += [("Reference", value) for value in sample.references]
    return roles if sample.mask is None else [*roles, ("Mask", sample.mask)]


def _path(value: MediaInput) -> Path | None:
    named = isinstance(value, str) and value[:5].lower() != "data:" and not URL.match(value)
    return Path(value) if named or isinstance(value, os.PathLike) else None


def _place(found: Evidence) -> Place:
    return found.box, found.time


def _within(box: Box) -> Box:
    left, top, right, bottom = (min(max(side, 0.0), 1.0) for side in box)
    return left, top, right, bottom


def _frame(reel: Reel, time: float, side: int | None) -> Frame:
    (frame,) = reel.read([reel.index_at(time)], side)
    return frame
