"""A sample of rollouts, kept as a dataset in which to look for what the policy exploits."""

import json
import logging
import time
import uuid
from pathlib import Path

from filelock import FileLock

from sightcheck.cache import digest
from sightcheck.errors import SampleError, UsageError
from sightcheck.media import Media, Scene, encode_clip, encode_picture
from sightcheck.types import Verdict

DRAW_SECONDS = 600
"""How long one draw of groups holds. Rivals that arrive apart are still kept or passed over together."""

logger = logging.getLogger(__name__)


class RolloutLog:
    """Appends to `rollouts.jsonl`, with media beside it. Threads and processes may share the folder."""

    def __init__(self, folder: str | Path, share: float) -> None:
        if not 0 < share <= 1:
            raise UsageError(f"The share of rollouts to log must be above 0 and at most 1, not {share}.")
        self.folder, self.share = Path(folder), share
        (self.folder / "media").mkdir(parents=True, exist_ok=True)

    def offer(self, scene: Scene, verdict: Verdict) -> None:
        group = digest(scene.instruction, [source.digest for source in scene.sources])[:16]
        if int(digest(group, time.time() // DRAW_SECONDS)[:8], 16) >= self.share * 16**8:
            return
        try:
            self._write(scene, verdict, group)
        except (OSError, SampleError) as error:  # A full disk must not cost the trainer its rewards.
            logger.warning("A rollout was not logged: %s", error)

    def _write(self, scene: Scene, verdict: Verdict, group: str) -> None:
        row = {
            "id": uuid.uuid4().hex,
            "group": group,
            "time": round(time.time()),
            "instruction": scene.instruction,
            "source": list(map(self._save, scene.sources)),
            "candidate": scene.response is None and self._save(scene.candidate),
            "response": scene.response,
            "action": scene.action,
            "references": list(map(self._save, scene.references)),
            "mask": scene.mask and self._save(scene.mask),
            "rubrics": [rubric.model_dump() for rubric in scene.rubrics or ()],
            "verdict": verdict.model_dump(mode="json"),
        }
        line = json.dumps({key: value for key, value in row.items() if value or value == ""})
        with FileLock(self.folder / ".lock"), (self.folder / "rollouts.jsonl").open("a") as file:
            file.write(line + "\n")

    def _save(self, media: Media) -> str:
        assert media.footage is not None
        name = f"media/{media.footage.digest}.{'mp4' if media.is_clip else 'png'}"
        if not (path := self.folder / name).exists():
            content = encode_clip(media) if media.is_clip else encode_picture(next(media.footage.scan())[1])
            (partial := path.with_suffix(f".{uuid.uuid4().hex}")).write_bytes(content)
            partial.replace(path)
        return name
