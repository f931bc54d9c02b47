"""Drawn samples whose right answers are known."""

import json
from dataclasses import dataclass
from pathlib import Path

from sightcheck.types import Sample

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Example:
    name: str
    sample: Sample
    usable: bool


def examples() -> list[Example]:
    rows = map(json.loads, (FOLDER / "data.jsonl").read_text(encoding="utf-8").splitlines())
    return [
        Example(
            r["id"], Sample(r["instruction"], FOLDER / r["candidate"], [FOLDER / r["source"]]), r["usable"]
        )
        for r in rows
    ]
