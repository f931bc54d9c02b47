"""What a person is asked about, what they say, and the dataset row that holds both."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from sightcheck.cache import digest
from sightcheck.errors import UsageError
from sightcheck.media import content_digest
from sightcheck.responses import action_text
from sightcheck.runs import Row
from sightcheck.runs.cells import Preference, unpacked
from sightcheck.runs.columns import Columns
from sightcheck.runs.row import VERDICT_KEYS, stored_verdict
from sightcheck.types import MediaInput, Probability, Record, Rubric, Sample, Verdict

INPUTS = ("instruction", "source", "references", "mask", "task", "response", "action")
CANDIDATES = ("candidate", "candidate_a", "candidate_b")
OWN_COLUMNS = ("labels_format", "label_of", "batch", "judged_by", "clarifications")
STANDARD_NAMES = Columns()

Text = Annotated[str, Field(max_length=10_000)]
Key = tuple[str, ...]
"""Names a sample, or a pair, wherever it stands and whatever its id."""


class Label(Record):
    rating: Probability | None = None
    ratings: dict[str, Probability] = {}
    """Of a response, by dimension."""
    usable: bool | None = None
    preference: Preference | None = None
    rubrics: dict[str, bool] = {}
    """The right answer, by question."""
    note: Text = ""
    clarifications: dict[str, Text] = {}
    """What a criterion should mean, by its name."""

    @classmethod
    def of(cls, row: Row) -> Self:
        """From a line of a labels file."""
        return cls(
            rating=row.rating,
            ratings={} if row.response is None else row.ratings,
            usable=row.usable,
            preference=row.preference,
            rubrics={r.question: r.label for r in row.rubrics or () if r.label is not None},
            note=row.note,
            clarifications=unpacked(row.fields.get("clarifications")) or {},
        )


@dataclass(frozen=True)
class Item:
    """One sample or two: from one row, or from two rows that are rivals."""

    rows: Sequence[Row]
    verdicts: Sequence[Verdict]
    key: Key
    group: str
    why: str

    @property
    def id(self) -> str:
        return " vs ".join(row.id for row in self.rows)

    @property
    def samples(self) -> list[Sample]:
        return [sample for row in self.rows for sample in row.samples()]

    def fields(self, label: Label, folder: Path, earlier: Row | None) -> dict[str, Any]:
        """A row for a file in `folder`, under the standard column names, with this label and no other."""
        row, moved = self.rows[0], self.rows[0].moved_to(folder)
        names = INPUTS + (CANDIDATES if len(self.rows) == 1 else ())
        fields = {name: moved[row.names[name]] for name in names if row.get(name) is not None}
        if row.response is not None:
            fields["response"] = row.response  # which may be empty
        if len(self.rows) == 2:
            for name, rival in zip(CANDIDATES[1:], self.rows, strict=True):
                fields[name] = rival.moved_to(folder)[rival.names["candidate"]]
        fields |= label.model_dump(exclude_defaults=True, exclude={"rubrics"})
        if rubrics := self._rubrics(label, earlier):
            fields["rubrics"] = [rubric.model_dump() for rubric in rubrics]
        fields |= {"group": self.group, "judged_by": self.verdicts[0].judge}
        return fields | _other_columns(row, names) if len(self.rows) == 1 else fields

    def _rubrics(self, label: Label, earlier: Row | None) -> list[Rubric]:
        pair = len(self.verdicts) == 2
        if pair and (label.rating is not None or label.usable is not None or label.rubrics):
            raise UsageError("A pair takes a preference, not a rating or a rubric's answer.")
        if label.preference and not pair:
            raise UsageError("A preference needs two candidates.")
        dimensions = self.verdicts[0].categories if self.rows[0].response is not None else {}
        if unrated := label.ratings.keys() - dimensions.keys():
            raise UsageError(f"This sample has no dimension {min(unrated)!r}.")
        # A row's rubrics replace the writer's, so one correction must bring the others along.
        asked = self.verdicts[0].rubrics if label.rubrics else self.samples[0].rubrics or ()
        kept = [r for r in (earlier and earlier.rubrics) or () if r.question in label.rubrics]
        rubrics = {r.question: r.model_dump(include=set(Rubric.model_fields)) for r in (*kept, *asked)}
        if unknown := label.rubrics.keys() - rubrics.keys():
            raise UsageError(f"This sample has no rubric {min(unknown)!r}.")
        return [Rubric.model_validate(r | {"label": label.rubrics.get(q)}) for q, r in rubrics.items()]


def _other_columns(row: Row, written: Sequence[str]) -> dict[str, Any]:
    """A dataset's own labels may be on another scale, so they are set aside: `input_rating`."""
    skipped = {row.names.get(name) for name in (*written, "id", "group", "rubrics")}
    others = {}
    for key, value in row.fields.items():
        if key in skipped or (key in VERDICT_KEYS and stored_verdict(value)):
            continue
        if key not in OWN_COLUMNS and not STANDARD_NAMES.knows(key):
            others[key] = value
        elif "labels_format" not in row.fields:
            others[f"input_{key}"] = value
    return others


def identify(samples: Sequence[Sample]) -> tuple[str, Key]:
    """What the samples share with their rivals, and their key."""
    first = samples[0]
    shared = (first.sources, first.references, [] if first.mask is None else [first.mask])
    rivals = digest(first.instruction, [list(map(_place, media)) for media in shared])
    if first.response is not None:  # It is rated alone: a preference row holds no responses.
        return (key := digest(rivals, str(first.response), action_text(first.action))), (key,)
    return rivals, tuple(digest(rivals, _place(sample.candidate)) for sample in samples)


def default_group(sample: Sample) -> str:
    """Equal for all edits of one source. Without folders, so that it survives a move."""
    names = [source.name if isinstance(source, Path) else _place(source) for source in sample.sources]
    return digest(names or sample.instruction)[:12]


def _place(media: MediaInput) -> str:
    return os.path.normpath(media) if isinstance(media, Path) else content_digest(media)
