"""Which of a file's columns plays which part."""

import re
from collections.abc import Mapping
from functools import lru_cache

from sightcheck.errors import UsageError

MEDIA = ("source", "candidate", "candidate_a", "candidate_b", "references", "mask")
LABELS = ("rating", "ratings", "usable", "note", "preference", "comparison_type", "group")
COLUMNS = ("id", "instruction", *MEDIA, "response", "action", "task", "rubrics", *LABELS)
LONGEST_NAME = 1000
"""Longer text is a cell, whatever line it is on."""

# As EditReward, GenAI-Bench and EditReward-Bench name them.
ALIASES = {
    "instruction": ("instruct_prompt",),
    "source": ("source_image",),
    "candidate_a": ("left_image", "left_output_image", "candidate_1"),
    "candidate_b": ("right_image", "right_output_image", "candidate_2"),
    "preference": ("vote_type", "ranking"),
}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


class Columns:
    """Matches names whatever their case and spacing. `chosen` maps our names to a file's; "" ignores one."""

    def __init__(self, chosen: Mapping[str, str] | None = None) -> None:
        self.chosen = dict(chosen or {})
        for name in self.chosen:
            if name not in COLUMNS:
                raise UsageError(
                    f"Cannot map {name!r}. Write NAME=YOUR_COLUMN, with NAME one of: {', '.join(COLUMNS)}."
                )
        taken = set(map(_plain, self.chosen.values()))
        self._spellings = {
            name: [spelling for spelling in (name, *ALIASES.get(name, ())) if spelling not in taken]
            for name in COLUMNS
        } | {name: [theirs] if theirs else [] for name, theirs in self.chosen.items()}
        self._known = {_plain(spelling) for each in self._spellings.values() for spelling in each}
        # Each JSON line has keys of its own, but nearly always the same ones.
        self.match = lru_cache(256)(self._match)

    def knows(self, key: str) -> bool:
        return len(key) <= LONGEST_NAME and _plain(key) in self._known

    def _match(self, keys: tuple[str, ...]) -> dict[str, str]:
        """Our names, each with the key that holds it."""
        found = {_plain(key): key for key in reversed(keys)} | {key: key for key in keys}
        return {
            name: key
            for name, spellings in self._spellings.items()
            for spelling in reversed(spellings)
            if (key := found.get(spelling) or found.get(_plain(spelling)))
        }
