"""The card that says how a judge's model was made, and how well it did on groups that it never saw."""

import json
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from sightcheck.metrics import Estimate
from sightcheck.types import Record

CARD = "card.json"

Origin = Literal["people", "model-labelled", "constructed", "unstated"]
"""Where labels came from. `constructed` ones follow from how the samples were made."""


class Card(Record):
    """Cards are shared with their judge, so they hold counts and hashes: no rows, and no paths."""

    method: str
    base_model: str
    data: dict[str, JsonValue]
    labels: dict[Origin, int]
    """How many rubric labels came from where."""
    settings: dict[str, JsonValue]
    held_out: dict[str, Estimate]
    """By name, with 95% intervals over groups."""

    @classmethod
    def read(cls, judge: Path) -> "Card":
        return cls.model_validate_json((judge / CARD).read_bytes())

    def write(self, judge: Path) -> None:
        """`CARD.md` for people, then `card.json`, which marks the run as finished."""
        (judge / "CARD.md").write_text(self.markdown(), encoding="utf-8")
        draft = judge / f"{CARD}.part"
        draft.write_text(self.model_dump_json(indent=2), encoding="utf-8")
        draft.replace(judge / CARD)

    def markdown(self) -> str:
        tables: dict[str, dict[str, str]] = {
            "Held out, with 95% intervals over groups": {k: shown(v) for k, v in self.held_out.items()},
            "Labels": {origin: f"{count:,}" for origin, count in self.labels.items()},
            "Data": {name: _literal(value) for name, value in self.data.items()},
            "Settings": {name: _literal(value) for name, value in self.settings.items()},
        }
        lines = [f"# {self.method}", "", f"Base model: {_literal(self.base_model)}"]
        for title, rows in tables.items():
            lines += ["", f"## {title}", "", "| Name | Value |", "| --- | --- |"]
            lines += [f"| {name} | {value} |" for name, value in rows.items()]
        return "\n".join(lines) + "\n"


def shown(estimate: Estimate) -> str:
    if estimate.value is None:
        return f"none: {estimate.reason}"
    span = estimate.reason if estimate.low is None else f"{estimate.low:.3f} to {estimate.high:.3f}"
    return f"{estimate.value:.3f} ({span})" if span else f"{estimate.value:.3f}"


def _literal(value: JsonValue) -> str:
    """JSON in a code span that no text inside it can end."""
    return "`" + json.dumps(value).replace("`", "\\u0060").replace("|", "\\u007c") + "`"
