"""A fault in the code costs one sample, unless it would strike any."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sightcheck.errors import SampleError, SightcheckError
from sightcheck.media import Scene
from sightcheck.types import Sample, Verdict

if TYPE_CHECKING:
    from sightcheck.judge import Judge

logger = logging.getLogger(__name__)


def score_apart(judge: "Judge", scenes: Sequence[Scene | SampleError], stop_early: bool) -> list[Verdict]:
    """As `judge.score_scenes`. After a fault each is scored alone, and one that fails gets an error."""
    try:
        return judge.score_scenes(scenes, stop_early=stop_early)
    except SightcheckError:
        raise
    except Exception as error:
        if len(scenes) == 1:
            judge.score_batch([_plain_sample(judge)])  # If this raises too, the sample is not to blame.
            logger.debug("Scoring failed", exc_info=True)
            return judge.score_scenes([SampleError(f"Scoring failed with {error!a}")])
    return [verdict for scene in scenes for verdict in score_apart(judge, [scene], stop_early)]


def _plain_sample(judge: "Judge") -> Sample:
    """New each time, so that no cache can answer for the model."""
    picture = np.random.default_rng().integers(0, 256, (8, 8, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    if judge.folder.task:
        return Sample("Go on.", sources=[picture], response="The way is clear, so I go on.")
    return Sample("A grid of colours.", picture)
