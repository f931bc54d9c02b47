"""The fixed yardstick: how well a response agrees with a reference. It is never a reward."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, SupportsFloat

from sightcheck.cache import digest, shared_cache
from sightcheck.errors import UsageError
from sightcheck.models import weights
from sightcheck.runs.scorer import batched

DEFAULT = "cross-encoder/nli-deberta-v3-xsmall"
BATCH = 32

Evaluator = Callable[[Sequence[Mapping[str, Any]]], Sequence[float]]
"""From anchor rows, each with the policy's `response` and `action`, to a score in 0..1 for each."""


class CrossEncoder:
    """The lesser of the probabilities that the response entails the reference, and the other way round.

    One way alone would pass a response that leaves things out, or one that adds them.
    """

    def __init__(self, name: str = DEFAULT, device: str | None = None) -> None:
        self.name, self._device = name, weights.pick_device(device)
        self._revision = weights.model_revision(name)

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> list[float]:
        pairs = [(row["reference"], row["response"]) for row in rows]
        both_ways = {way for pair in pairs for way in (pair, pair[::-1])}
        cache, keys = shared_cache(), {pair: digest("entails", self._revision, pair) for pair in both_ways}
        known: dict[tuple[str, str], Any] = {pair: cache.get(key) for pair, key in keys.items()}
        missing = sorted((pair for pair in known if known[pair] is None), key=lambda p: (len(p[0] + p[1]), p))
        for batch in batched(missing, BATCH):
            for pair, probability in zip(batch, self._entails(batch), strict=True):
                known[pair] = probability
                cache.set(keys[pair], probability)
        return [min(known[pair], known[pair[::-1]]) for pair in pairs]

    def _entails(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        import torch

        tokenizer, model, entailment = self._loaded
        inputs = tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt")
        if (length := inputs["input_ids"].shape[1]) > tokenizer.model_max_length:
            raise UsageError(
                f"A response and its reference take {length} tokens, and {self.name} reads "
                f"{tokenizer.model_max_length}. Lower update.max_tokens, or choose another evaluator."
            )
        with torch.inference_mode():
            return list(model(**inputs.to(self._device)).logits.softmax(-1)[:, entailment].tolist())

    @cached_property
    def _loaded(self) -> tuple[Any, Any, int]:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        model = weights.load_pretrained(
            AutoModelForSequenceClassification, self.name, self._device, "float32"
        )
        labels = {name.lower(): n for n, name in model.config.id2label.items()}
        if "entailment" not in labels:
            raise UsageError(
                f"{self.name} has no label 'entailment', so it does not measure agreement. "
                f"Choose an NLI model, such as {DEFAULT}, or a function of your own."
            )
        return weights.load_processor(AutoTokenizer, self.name), model, labels["entailment"]


def anchor_scores(evaluator: Evaluator, rows: Sequence[Mapping[str, Any]]) -> list[float]:
    """In points, 0 to 100."""
    given = evaluator(rows)
    scores = list(given) if isinstance(given, Iterable) else []
    if len(scores) != len(rows):
        raise UsageError(f"The evaluator gave {len(scores)} scores for {len(rows)} rows.")
    for row, score in zip(rows, scores, strict=True):
        if not (isinstance(score, SupportsFloat) and 0 <= float(score) <= 1):
            raise UsageError(f"The evaluator gave {score} for the row {row['id']!r}. A score is from 0 to 1.")
    return [100 * float(score) for score in scores]
