"""Put probes to the model and to SigLIP: each prefix once, with all of its questions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

from sightcheck.cache import Cache, digest
from sightcheck.errors import SampleError
from sightcheck.experts import match, project
from sightcheck.judge.calibration import MOST_LOG_ODDS, logit, sigmoid
from sightcheck.judge.probes import Look
from sightcheck.media import Media
from sightcheck.models import Ask, Model, Part
from sightcheck.models.structured import generate_json
from sightcheck.types import Evidence

Reply = TypeVar("Reply", bound=BaseModel)


@dataclass(frozen=True)
class Reading:
    """One probe, filled in for one rubric."""

    source: str
    reader: str
    sides: Sequence[tuple[str, int]]
    looks: Sequence[Look]
    most_for_absence: float = math.inf
    """The most log-odds that the `no` side can earn."""
    certain: bool = False
    """Whether it can come to a flat 0 or 1. A sum can bear that, where a geometric mean cannot."""
    notes: tuple[str, str] = ("", "")
    """What to say when it is met, and when it is not."""
    pick: Callable[..., tuple[float, Look]] | None = None
    """`max` or `min`, to go by one of the looks in place of their weighted sum."""
    bias: float = 0.0
    """Added to its log-odds."""


def read(
    model: Model, cache: Cache, samples: Sequence[Sequence[Reading]]
) -> list[list[Evidence] | SampleError]:
    """Each sample's evidence, one for each of its readings, or what stopped the model from answering."""
    plans = [_plan(readings) for readings in samples]
    keys = [{at: _key(model, ask) for at, ask in plan.items()} for plan in plans]
    asks = {key[at]: ask for plan, key in zip(plans, keys, strict=True) for at, ask in plan.items()}
    answers = _answer(model, cache, asks)

    results: list[list[Evidence] | SampleError] = []
    for readings, plan, key in zip(samples, plans, keys, strict=True):
        said = {}
        for at, ask in plan.items():
            answer = answers[key[at]]
            if isinstance(answer, SampleError):
                results.append(answer)
                break
            said[at] = dict(zip(ask.questions, answer, strict=True))
        else:
            results.append([_evidence(reading, said) for reading in readings])
    return results


def reason(model: Model, cache: Cache, system: str, prompt: Sequence[Part], schema: type[Reply]) -> Reply:
    """The model's written reply, for what a yes or no cannot carry."""
    key = _key(model, Ask(prompt, [system]))
    reply = cache.remember(key, lambda: generate_json(model, prompt, schema, system=system).model_dump())
    return schema.model_validate(reply)


def _identity(prefix: Sequence[Part]) -> tuple[str, ...]:
    return tuple(part if isinstance(part, str) else part.digest for part in prefix)


def _plan(readings: Sequence[Reading]) -> dict[tuple[str, ...], Ask]:
    """One sample's asks. They are never merged with another's, which would tie a score to its batch."""
    wanted: dict[tuple[str, ...], tuple[Sequence[Part], set[str]]] = {}
    for reading in readings:
        for look in reading.looks if reading.reader == "model" else ():
            _, questions = wanted.setdefault(_identity(look.prefix), (look.prefix, set()))
            questions.update(text for text, _ in reading.sides)
    return {at: Ask(prefix, sorted(questions)) for at, (prefix, questions) in wanted.items()}


def _key(model: Model, ask: Ask) -> str:
    clips = (part for part in ask.prefix if model.hears and isinstance(part, Media))
    heard = [clip.footage.digest for clip in clips if clip.footage]
    return digest("ask", model.fingerprint, _identity(ask.prefix), heard, ask.questions)


def _answer(model: Model, cache: Cache, asks: dict[str, Ask]) -> dict[str, list[float] | SampleError]:
    answers = {key: stored for key in asks if (stored := cache.get(key)) is not None}
    if missing := [key for key in asks if key not in answers]:
        for key, answer in zip(missing, model.ask([asks[key] for key in missing]), strict=True):
            if not isinstance(answer, SampleError):
                if all(0 <= probability <= 1 for probability in answer):
                    cache.set(key, answer)
                else:
                    answer = SampleError(f"the model answered {answer}, which are not probabilities")
            answers[key] = answer
    return answers


def _evidence(reading: Reading, said: dict[tuple[str, ...], dict[str, float]]) -> Evidence:
    def log_odds(look: Look, text: str) -> float:
        if reading.reader == "model":
            return logit(said[_identity(look.prefix)][text])
        [picture] = look.prefix
        assert isinstance(picture, Media)
        return (match if reading.reader == "siglip" else project)(picture, text)

    def side(look: Look, text: str, sign: int) -> float:
        return log_odds(look, text) if sign > 0 else min(-log_odds(look, text), reading.most_for_absence)

    seen = [(sum(side(look, *s) for s in reading.sides) / len(reading.sides), look) for look in reading.looks]
    _, worst = min((pair for pair in seen if pair[1].weight > 0), key=lambda pair: pair[0])
    odds = sum(value * look.weight for value, look in seen)
    if reading.pick:
        odds, worst = reading.pick(seen, key=lambda pair: pair[0])
    probability = sigmoid(odds + reading.bias)
    if reading.certain and min(probability, 1 - probability) < 1.001 * sigmoid(-MOST_LOG_ODDS):
        probability = round(probability)
    note = reading.notes[probability < 0.5]
    return Evidence(source=reading.source, probability=probability, note=note, box=worst.box, time=worst.time)
