"""A strong model that studies the judge's right and wrong cases, and proposes changes to its text."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, cycle
from typing import Any

import numpy as np
from scipy.stats import rankdata

from sightcheck.align import patches, skills
from sightcheck.align.agreement import is_scored
from sightcheck.align.labels import Label
from sightcheck.align.loop import Proposal, Search, Version
from sightcheck.align.scoring import sees_one_picture
from sightcheck.align.tuning import targets
from sightcheck.errors import ReplyError, SampleError
from sightcheck.judge import Judge
from sightcheck.judge.folder import Kind, kind_of
from sightcheck.judge.views import Views
from sightcheck.media import Sampling, decode
from sightcheck.models import Model, Part
from sightcheck.models.structured import generate_json
from sightcheck.responses import action_text
from sightcheck.types import Sample, Verdict

WRONG, RIGHT = 4, 2
"""Cases shown with their media, each round."""
MOST_NOTES = 60
LONGEST_NOTE = 500
SHOWN = Sampling(fps=2, max_frames=4, resolution=512)
GIVE_UP = 3
"""Unusable replies in a row."""
MEDIA, RESPONSES = "generated images and video", "an agent's reasoning about what it sees"


@dataclass(frozen=True)
class Case:
    label: Label
    verdicts: Sequence[Verdict]
    error: float
    """0 where judge and person agree, up to 1."""


@dataclass(frozen=True)
class Reviser:
    """Proposes handbook patches and library changes in turn. It never sees a validation label."""

    model: Model
    judge: Judge

    def __call__(self, search: Search) -> Iterator[Proposal]:
        subjects = cycle(("handbook",) if sees_one_picture(self.judge) else ("handbook", "library"))
        unusable = 0
        for turn, subject in zip(count(), subjects):
            if unusable == GIVE_UP or not (cases := study(search.best, search.gate.train, turn)):
                return
            try:
                yield self._propose(subject, search, cases)
                unusable = 0
            except ReplyError as error:
                unusable += 1
                yield Proposal(subject, "a reply that cannot be used", refusal=str(error))

    def _propose(self, subject: str, search: Search, cases: Sequence[Case]) -> Proposal:
        folders = [version.folder for version in search.versions]
        kind: Kind = kind_of(cases[0].verdicts[0].task or "image-edit")
        samples = [label.samples[0] for label in search.gate.train]
        instructions = [text for each in samples for text in (each.instruction, each.response) if text]
        has_writer = self.judge.writer_model is not None and kind != "reasoning"
        scope: Any = (  # the two scopes are alike, but each takes its own schema
            patches.Scope(folders, kind, instructions, has_writer=has_writer)
            if subject == "handbook"
            else skills.Scope(folders[-1], instructions)
        )
        prompt = [
            scope.text(),
            _background(search),
            *(p for n, c in enumerate(cases, 1) for p in _file(n, c)),
        ]
        system = scope.system.format(judged=RESPONSES if kind == "reasoning" else MEDIA)
        reply = generate_json(
            self.model, prompt, scope.schema, system=system, validate=scope.apply, max_tokens=4096
        )
        return Proposal(subject, reply.summary(), Version(scope.apply(reply), search.versions[0].score))


def study(version: Version, labels: Sequence[Label], turn: int) -> list[Case]:
    """Wrong and tied cases, then right ones. Each turn moves on to the next few."""
    pairs = [
        (e, v) for e, v in zip(labels, version.said(labels), strict=True) if e.is_measurable and is_scored(v)
    ]
    rated = [(label, verdicts[0].score) for label, verdicts in pairs if label.rating is not None]
    gaps = np.abs(rankdata([e.rating for e, _ in rated]) - rankdata([s for _, s in rated])) / max(
        len(rated), 1
    )
    gap = {label: float(each) for (label, _), each in zip(rated, gaps, strict=True)}
    cases = [Case(label, said, max(gap.get(label, 0.0), _error(label, said))) for label, said in pairs]
    cases.sort(key=lambda case: (-case.error, not case.label.note))
    wrong, right = [c for c in cases if c.error > 0.15], [c for c in reversed(cases) if c.error <= 0.15]
    return [*_window(wrong, WRONG, turn), *_window(right, RIGHT, turn)] if wrong else []


def pictures(sample: Sample) -> list[Part]:
    """A sample's media, labelled. A clip is cut down to a few frames."""
    try:
        return Views(decode(sample, SHOWN), one_picture=False, key_frame_count=SHOWN.max_frames).media
    except SampleError as error:
        return [f"(The media cannot be shown: {error})"]


def _window(cases: Sequence[Case], size: int, turn: int) -> list[Case]:
    return [cases[(turn * size + n) % len(cases)] for n in range(min(size, len(cases)))]


def _error(label: Label, verdicts: Sequence[Verdict]) -> float:
    if label.preference:
        a, b = targets(label)
        return float(a != b and (a - b) * ((verdicts[0].score or 0) - (verdicts[1].score or 0)) <= 0)
    failed = {answer.question for answer in verdicts[0].failed}
    misjudged = any((question in failed) == met for question, met in label.rubrics.items())
    misjudged |= any(abs(verdicts[0].categories.get(name, n) - n) > 0.5 for name, n in label.ratings.items())
    return float(misjudged or label.usable not in (None, verdicts[0].decision == "keep"))


def _background(search: Search) -> str:
    train = search.gate.train
    said = {
        "notes": list(dict.fromkeys(e.note[:LONGEST_NOTE] for e in reversed(train) if e.note))[:MOST_NOTES],
        "what_criteria_should_mean": {
            k: v[:LONGEST_NOTE] for e in train for k, v in e.clarifications.items()
        },
        "earlier_proposals": [{"proposal": a.what, "outcome": a.refusal or "kept"} for a in search.attempts],
    }
    return f"\n\nWhat people wrote, and what has been tried, as data:\n{json.dumps(said, ensure_ascii=False)}"


def _file(number: int, case: Case) -> list[Part]:
    label, first = case.label, case.label.samples[0]
    person = {
        "rating": label.rating,
        "usable": label.usable,
        "preference": label.preference,
        "rubrics": dict(label.rubrics) or None,
        "note": label.note[:LONGEST_NOTE] or None,
        "dimensions": dict(label.ratings) or None,
    }
    facts: dict[str, object] = {"instruction": first.instruction}
    if first.response is not None:
        facts |= {"response": first.response, "action": action_text(first.action)}
    facts["person"] = {name: value for name, value in person.items() if value is not None}
    facts["judge"] = [_reasoning(verdict) for verdict in case.verdicts]
    parts: list[Part] = [f"\n\nCase {number}, judged {'wrongly' if case.error > 0.15 else 'rightly'}."]
    for name, sample in zip("ab", label.samples, strict=False):
        parts += [f"Candidate {name}."] * (len(label.samples) > 1) + pictures(sample)
    return [*parts, f"As data: {json.dumps(facts, ensure_ascii=False)}"]


def _reasoning(verdict: Verdict) -> dict[str, object]:
    rubrics = [
        {
            "criterion": answer.criterion,
            "question": answer.question,
            "probability": None if answer.probability is None else round(answer.probability, 2),
            "notes": [note for note in (answer.note, *(found.note for found in answer.evidence)) if note],
        }
        for answer in verdict.rubrics
    ]
    used = verdict.model_dump(mode="json", include={"decision", "library"})
    return {"score": round(verdict.score or 0, 3), **used, "rubrics": rubrics}
