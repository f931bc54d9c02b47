"""How well a model answers the rubrics of groups that it was not trained on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sightcheck.cache import shared_cache
from sightcheck.errors import SampleError, UsageError
from sightcheck.judge.reading import read
from sightcheck.metrics import Estimate, accuracy, brier, interval, paired_difference
from sightcheck.metrics.agreement import Array
from sightcheck.models import Model
from sightcheck.train.syllabus import Labelled

SURE = 0.95


def answers(model: Model, rows: Sequence[Labelled], team: Any, advance: Callable[[int], None]) -> Array:
    """Each labelled rubric's probability, read as the judge reads it. The processes share the rows."""
    import torch
    from accelerate.utils import reduce

    found = [np.zeros(len(row.labels)) for row in rows]
    own = range(team.process_index, len(rows), team.num_processes)
    for start in range(0, len(own), model.batch_size):
        chosen = own[start : start + model.batch_size]
        results = read(model, shared_cache(), [rows[n].readings for n in chosen])
        for n, result in zip(chosen, results, strict=True):
            if isinstance(result, SampleError):
                raise UsageError(f"Cannot score line {rows[n].line}: {result}")
            found[n][:] = [evidence.probability for evidence in result]
        advance(len(chosen) * team.num_processes)
    shares = torch.tensor(np.concatenate(found), dtype=torch.float32, device=team.device)
    return np.asarray(reduce(shares, "sum").cpu(), float)


def figures(
    before: Array, after: Array, rows: Sequence[Labelled], groups: Sequence[str]
) -> dict[str, Estimate]:
    labels = np.concatenate([row.labels for row in rows])
    group = np.repeat(groups, [len(row.labels) for row in rows])
    found = {"majority rate": interval(accuracy, group, np.full(len(labels), labels.mean() >= 0.5), labels)}
    for name, scores in {" before": before, "": after}.items():
        found[f"accuracy{name}"] = interval(accuracy, group, scores >= 0.5, labels)
        found[f"Brier score{name}"] = interval(brier, group, scores, labels)
        found[f"share above {SURE}{name}"] = interval(lambda sure: float(sure.mean()), group, scores > SURE)
    gain = paired_difference(accuracy, group, (after >= 0.5, labels), (before >= 0.5, labels))
    return found | {"gain in accuracy": gain}
