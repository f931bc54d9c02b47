"""Does lip-sync rank real talking heads above the same pictures with shifted or swapped speech?

    python benchmarks/lipsync.py DATA/talking-heads/data.jsonl

Each distinct `source` is taken as a real clip. The expert sees one clip at a time, and no source.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sightcheck.experts import lipsync
from sightcheck.media import SAMPLE_RATE, Footage, Frame, Media, Scene, load
from sightcheck.types import Rubric

SHIFTS = (-0.8, -0.4, -0.2, 0.2, 0.4, 0.8)
RUBRIC = Rubric(question="Do the lips move with the speech?", criterion="Lip Synchronization")


@dataclass(frozen=True)
class Dubbed:
    """A clip's frames with other sound."""

    footage: Footage
    track: np.ndarray
    digest: str = ""

    def scan(self, *args, **kwargs) -> Iterator[tuple[float, Frame]]:
        return self.footage.scan(*args, **kwargs)

    def sound(self) -> np.ndarray:
        return self.track


def probability(clip: Media, sound: np.ndarray) -> float:
    """NaN when the expert cannot tell, which loses every comparison."""
    candidate = replace(clip, footage=Dubbed(clip.footage, sound))
    evidence = lipsync.check(Scene("", "text-to-video", candidate), RUBRIC)
    return evidence.probability if evidence else float("nan")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    sources = sorted({json.loads(row)["source"] for row in data.read_text().splitlines()})
    clips = [load(data.parent / source) for source in sources]
    sounds = [clip.footage.sound() for clip in clips]

    pairs = defaultdict(list)
    for index, (clip, sound) in enumerate(zip(clips, sounds, strict=True)):
        real = probability(clip, sound)
        print(f"{sources[index]}: {real:.2f}")
        faults = [(f"shifted {abs(s) * 1000:.0f} ms", np.roll(sound, round(s * SAMPLE_RATE))) for s in SHIFTS]
        faults += [("swapped", other) for other in sounds if other is not sound]
        for kind, dub in faults:
            pair = real, probability(clip, dub)
            for row in (kind, f"all, {'odd' if index % 2 else 'even'} clips", "all"):
                pairs[row].append(pair)

    print("\n| Speech | Pairs | Real clip ranks higher | Faulty clip fails |\n|---|---|---|---|")
    for row in sorted(pairs, key=lambda row: (row.startswith("all"), row == "all", row)):
        real, faulty = np.array(pairs[row]).T
        print(f"| {row} | {len(real)} | {np.mean(real > faulty):.0%} | {np.mean(faulty < 0.5):.0%} |")


if __name__ == "__main__":
    main()
