"""What people said about samples, from any number of files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from sightcheck.align.calibrate import USABLE
from sightcheck.cache import digest
from sightcheck.errors import SampleError, UsageError
from sightcheck.media import content_digest, sample_digest
from sightcheck.responses import action_text
from sightcheck.runs import Dataset, Row, cells, formats
from sightcheck.types import Rubric, Sample

SCALES = ((0, 1), (1, 5), (0, 5), (1, 7), (1, 10), (0, 10), (0, 100))
"""A file's ratings are taken to be on the first of these that holds them all."""
NAMED_RATING = "ratings."

Span = tuple[float, float]
"""The worst rating and the best."""


@dataclass(frozen=True, eq=False)
class Label:
    """One labelled row: a sample, or two rivals and a preference."""

    samples: Sequence[Sample]
    group: str
    """Labels of one group are never on both sides of a split."""
    rating: float | None = None
    """In 0..1."""
    usable: bool | None = None
    preference: cells.Preference | None = None
    rubrics: Mapping[str, bool] = field(default_factory=dict)
    """The right answers, by question."""
    ratings: Mapping[str, float] = field(default_factory=dict)
    """Of a response, by dimension, in 0..1."""
    note: str = ""
    clarifications: Mapping[str, str] = field(default_factory=dict)
    """What a criterion should mean, by its name."""
    batch: str = ""
    seen: bool = False
    """Whether it has already shaped the judge, and so cannot measure it."""
    origin: str = ""
    """The file and line, for messages."""

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """Each sample's content, wherever its files lie."""
        return tuple(map(sample_digest, self.samples))

    @property
    def says(self) -> tuple[object, ...]:
        return self.rating, self.usable, self.preference, {**self.rubrics, **self.ratings}

    @property
    def mark(self) -> str:
        """Equal for labels that say the same of the same samples."""
        return digest(self.keys, self.says)

    @property
    def is_measurable(self) -> bool:
        return self.says != (None, None, None, {})

    @property
    def is_good(self) -> bool | None:
        """None where it does not say: a preference, or a yes to some rubrics or dimensions."""
        if self.usable is not None:
            return self.usable
        if self.rating is not None:
            return self.rating >= USABLE
        if not all(self.rubrics.values()) or min(self.ratings.values(), default=1) < 0.5:
            return False
        own = self.samples[0].rubrics
        return True if own and all(rubric.question in self.rubrics for rubric in own) else None


@dataclass
class Labels:
    labels: list[Label] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """Why each labelled row that cannot be scored was left out."""
    scales: dict[Path, Span] = field(default_factory=dict)


def read_labels(
    paths: Sequence[Path], columns: Mapping[str, str] | None = None, scale: Span | None = None
) -> Labels:
    """Every labelled row. Of rows with the same `label_of`, the last counts. No model is needed.

    `columns` is as for a Dataset, and `{"rating": "ratings.realism"}` picks one of `ratings`.
    """
    found = Labels()
    for path in dict.fromkeys(paths):
        try:
            rows = _rated_rows(path, dict(columns or {}))
            reviewed = "label_of" in rows[0][0].fields
            given = None if reviewed else scale
            span = found.scales[path] = _scale([rating for _, rating in rows if rating is not None], given)
            by_dimension = _dimension_scale([row for row, _ in rows], given)
            latest = {cells.name(row.fields.get("label_of")) or row.number: (row, r) for row, r in rows}
            read = [
                _label(row, None if r is None else _share(r, span), by_dimension, f"{path}, line {row.line}")
                for row, r in latest.values()
            ]
        except UsageError as error:
            raise UsageError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
        labels = [each for each in read if isinstance(each, Label)]
        # Two files may use one id for different samples, so across files it is the sample that counts.
        revised = {label.keys for label in labels if reviewed and label.is_measurable}
        found.labels = [*(label for label in found.labels if label.keys not in revised), *labels]
        found.failures += [each for each in read if isinstance(each, str)]
    return found


def with_earlier(labels: Sequence[Label], earlier: Sequence[Label]) -> list[Label]:
    """The labels that a judge has seen, then the new ones. A changed label is new, and replaces the old."""
    old, given = {label.mark for label in earlier}, {label.mark: label for label in labels}
    new = [label for label in labels if label.mark not in old]
    relabelled = {label.keys for label in new if label.is_measurable}
    kept = [
        replace(
            e, seen=True, note=now.note or e.note, clarifications={**e.clarifications, **now.clarifications}
        )
        for e in earlier
        if e.keys not in relabelled or e.mark in given
        for now in [given.get(e.mark, e)]
    ]
    return [*kept, *new]


def with_rivals_together(labels: Sequence[Label]) -> list[Label]:
    """Groups that share rivals become one, whatever their own rows say."""
    joined, first = DisjointSet(label.group for label in labels), dict[str, str]()
    for label in labels:
        joined.merge(first.setdefault(_rivals(label.samples[0]), label.group), label.group)
    groups = [str(joined[label.group]) for label in labels]
    return [old if old.group == g else replace(old, group=g) for old, g in zip(labels, groups, strict=True)]


def write_labels(labels: Iterable[Label], path: Path) -> None:
    """As a dataset with absolute paths, which `read_labels` gives back."""
    with formats.create(path) as file:
        file.writelines(formats.to_json(_fields(label)) + "\n" for label in labels)


def _rated_rows(path: Path, columns: dict[str, str]) -> list[tuple[Row, float | None]]:
    # A label that was revised comes twice, under one id.
    columns["id"] = ""
    first = next(iter(formats.read(path, lambda key: True)), None) if path.is_file() else None
    keys = first[1].keys() if first else set()
    if "label_of" in keys:  # Written by Sightcheck, under its own names.
        columns = {name: theirs for name, theirs in columns.items() if not theirs}
    chosen = columns.get("rating", "")
    if not chosen.startswith(NAMED_RATING) or chosen in keys:
        return [(row, row.rating) for row in Dataset(path, columns)]
    rows, name = list(Dataset(path, columns | {"rating": ""})), chosen.removeprefix(NAMED_RATING)
    if name not in (names := {key for row in rows for key in row.ratings}):
        raise UsageError(
            f"no row's `ratings` has {name!r}. They have: {', '.join(sorted(names)) or 'nothing'}."
        )
    return [(row, row.ratings.get(name)) for row in rows]


def _scale(ratings: Sequence[float], given: Span | None) -> Span:
    low, high = min(ratings, default=0), max(ratings, default=0)
    if given is None:
        widest = (min(low, 0), max(high, 1))
        return next(((a, b) for a, b in SCALES if a <= low and high <= b), widest)
    if given[0] == given[1] or (ratings and not min(given) <= low <= high <= max(given)):
        raise UsageError(
            f"the ratings run from {low:g} to {high:g}, outside --scale {given[0]:g} {given[1]:g}."
        )
    return given


def _share(rating: float, scale: Span) -> float:
    return (rating - scale[0]) / (scale[1] - scale[0])


def _dimension_scale(rows: Sequence[Row], given: Span | None) -> Span:
    """Dimensions are often marked 0 or 1 beside a total on the given scale."""
    ratings = [n for row in rows if row.response is not None for n in row.ratings.values()]
    return _scale(ratings, given if given and all(min(given) <= n <= max(given) for n in ratings) else None)


def _by_dimension(row: Row, scale: Span) -> dict[str, float]:
    """A response's `ratings`, and the labels on its judge's rubrics, which so outlast a rewording."""
    if row.response is None:
        return {}
    found: dict[str, float] = {}
    for rubric in row.rubrics or ():
        if rubric.label is not None and _stands_for_a_dimension(rubric, row):
            found[rubric.category] = min(found.get(rubric.category, 1.0), float(rubric.label))
    return found | {name: _share(rating, scale) for name, rating in row.ratings.items()}


def _by_question(row: Row) -> dict[str, bool]:
    rubrics = (each for each in row.rubrics or () if not _stands_for_a_dimension(each, row))
    answers = {rubric.question: rubric.label for rubric in rubrics if rubric.label is not None}
    return answers | stored if isinstance(stored := row.fields.get("rubric_labels"), dict) else answers


def _stands_for_a_dimension(rubric: Rubric, row: Row) -> bool:
    return row.response is not None and rubric.category != "Custom"


def _label(row: Row, rating: float | None, dimension_scale: Span, origin: str) -> Label | str | None:
    """The label, or why its row cannot be scored, or None for a row that says nothing."""
    if row.error:
        return f"{origin} is {row.error}"
    clarifications = cells.unpacked(row.fields.get("clarifications")) or {}
    if not isinstance(clarifications, dict):
        raise UsageError(f'line {row.line}: write clarifications as {{"CRITERION": "what it means"}}')
    label = Label(
        samples=(),
        group=row.group or "",
        rating=None if row.is_pair else rating,
        usable=None if row.is_pair else row.usable,
        preference=row.preference if row.is_pair else None,
        rubrics={} if row.is_pair else _by_question(row),
        ratings=_by_dimension(row, dimension_scale),
        note=row.note,
        clarifications={name: str(text) for name, text in clarifications.items() if text},
        batch=cells.name(row.fields.get("batch")) or "",
        origin=origin,
    )
    if not (label.is_measurable or label.note or label.clarifications):
        return None
    try:
        samples = [_as_scored(sample, row) for sample in row.samples()]
        label = replace(label, samples=samples, group=row.group_of(samples[0]))
        return label if label.keys else None  # which reads every file, before any model loads
    except SampleError as error:
        return f"{origin}: {error}"


def _as_scored(sample: Sample, row: Row) -> Sample:
    """A reviewed row's rubrics are the judge's, which must stay free to change. Others are the user's."""
    rubrics = sample.rubrics or ()
    if sample.response is not None:  # The judge's own are asked in any case.
        rubrics = [each for each in rubrics if each.criterion == "Custom"]
    if not rubrics or ("label_of" in row.fields and all(each.criterion != "Custom" for each in rubrics)):
        return replace(sample, rubrics=None)
    return replace(sample, rubrics=[rubric.model_copy(update={"label": None}) for rubric in rubrics])


def _rivals(sample: Sample) -> str:
    return digest(sample.instruction, [content_digest(source) for source in sample.sources])


def _fields(label: Label) -> dict[str, Any]:
    def stored(media: object) -> object:
        return str(media.absolute()) if isinstance(media, Path) else media

    sample = label.samples[0]
    names = ("candidate",) if len(label.samples) == 1 else ("candidate_a", "candidate_b")
    fields = {
        "instruction": sample.instruction,
        "task": sample.task,
        "source": [stored(each) for each in sample.sources],
        "references": [stored(each) for each in sample.references],
        "mask": stored(sample.mask),
        **{name: stored(each.candidate) for name, each in zip(names, label.samples, strict=True)},
        "action": None if sample.response is None else action_text(sample.action),
        "ratings": dict(label.ratings),
        "rubrics": [rubric.model_dump() for rubric in sample.rubrics or ()],
        "rubric_labels": dict(label.rubrics),
        "clarifications": dict(label.clarifications),
        **{
            name: getattr(label, name)
            for name in ("group", "batch", "rating", "usable", "preference", "note")
        },
    }
    given = {name: value for name, value in fields.items() if value not in (None, "", [], {})}
    return given if sample.response is None else given | {"response": sample.response}
