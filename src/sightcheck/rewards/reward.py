"""The one reward function under every adapter."""

import json
import logging
import re
import threading
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sightcheck.errors import SampleError, SightcheckError, UsageError
from sightcheck.rewards.backends import Local, Remote
from sightcheck.rewards.scores import RewardError, Scores
from sightcheck.rollouts.outcome import Outcome
from sightcheck.rollouts.portable import Rollout, make_portable
from sightcheck.types import Sample

if TYPE_CHECKING:
    from sightcheck.judge import Judge

WINDOW = 512
"""The failure rate is that of the last so many samples."""
MIN_WINDOW = 32
"""Fewer count as this many, so that a run's first bad sample is not a rate of 100%."""

_ADDRESS = re.compile(r"://|^[\w.-]+:\d+/?$")

logger = logging.getLogger("sightcheck.rewards")


class ChangedJudgeError(SightcheckError):
    """This judge's rewards cannot be compared with those that training has had."""


class Reward:
    """Rewards from a server's address, a `Judge`, or a judge's name or folder. Threads may share one.

    >>> reward = Reward("http://127.0.0.1:8400", weights={"Content Preservation": 2})
    >>> reward([Sample("Make the cup red.", edit, [source]) for edit in edits]).rewards
    [0.81, 0.12, None, 0.0]
    """

    def __init__(
        self,
        judge: "str | Path | Judge" = "default",
        *,
        weights: Mapping[str, float] | None = None,
        fingerprint: str | None = None,
        max_failure_rate: float = 0.25,
        token: str | None = None,
        timeout: float = 300.0,
        retries: int = 4,
        log_to: str | Path | None = None,
        log_share: float = 0.02,
        **load: Any,
    ) -> None:
        """`load` goes to `Judge.load`, with a name or a folder."""
        if not (0 <= max_failure_rate <= 1 and timeout > 0 and retries >= 0):
            raise UsageError("max_failure_rate is from 0 to 1, timeout above 0, and retries at least 0.")
        weights = {str(category): float(weight) for category, weight in (weights or {}).items()}
        remote = isinstance(judge, str) and bool(_ADDRESS.search(judge))
        if load and (remote or not isinstance(judge, str | Path)):
            raise UsageError(f"There is no option {next(iter(load))!r} for a served or loaded judge.")
        if remote and log_to is not None:
            raise UsageError("A server logs the rollouts that it judges: start it with --log-to.")

        self.fingerprint, self.max_failure_rate = fingerprint, max_failure_rate
        self.counts: Counter[str] = Counter()
        """Since the start: samples, failed, forfeit, groups and flat_groups."""
        self._recent: deque[tuple[str | None, float | None]] = deque(maxlen=WINDOW)
        self._lock = threading.Lock()
        self._remake = partial(
            Reward, judge, weights=weights, max_failure_rate=max_failure_rate, token=token, timeout=timeout,
            retries=retries, log_to=log_to, log_share=log_share, **load,
        )  # fmt: skip
        self._backend: Local | Remote
        if remote:
            self._backend = Remote(str(judge), weights, token, timeout, retries)
            return
        from sightcheck.judge import Judge

        loaded = Judge.load(judge, **load) if isinstance(judge, str | Path) else judge
        self._backend = Local(loaded, weights, log_to, log_share)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(self._remake, fingerprint=self.fingerprint), ()

    def __call__(self, samples: Sequence[Sample | SampleError]) -> Scores:
        """A sample with neither candidate nor response is one for which the policy made nothing."""
        rollouts = make_portable(samples)
        # Rivals side by side share a request and a batch, and so their source's encoding.
        ordered = sorted((each for each in rollouts if isinstance(each, Rollout)), key=lambda r: r.group)
        replies = self._backend.score(ordered)
        judged = dict(zip(ordered, (each for reply in replies for each in reply.outcomes), strict=True))
        outcomes = [
            judged[each] if isinstance(each, Rollout) else Outcome.failure(each.error) for each in rollouts
        ]
        groups = [each.group for each in rollouts]
        with self._lock:
            for reply in replies:
                self._pin(reply.judge)
            self._recent.extend(zip(groups, (outcome.reward for outcome in outcomes), strict=True))
            scores = Scores(outcomes, groups, tuple(self._recent))
            self._count(scores)
        return scores

    def _pin(self, fingerprint: str) -> None:
        self.fingerprint = self.fingerprint or fingerprint or None
        if fingerprint and fingerprint != self.fingerprint:
            raise ChangedJudgeError(
                f"The judge is now {fingerprint}, not {self.fingerprint}, so its rewards are refused. "
                "Bring the first judge back, or start a new run."
            )

    def _count(self, scores: Scores) -> None:
        errors = [outcome.verdict.error for outcome in scores.outcomes if outcome.reward is None]
        flat = scores.flat_groups()
        if any(flat) and not self.counts["flat_groups"]:
            logger.warning("A group's rewards are all but equal, so it teaches nothing. More are counted.")
        forfeit = sum(bool(outcome.forfeit) for outcome in scores.outcomes)
        self.counts.update(samples=len(scores.outcomes), failed=len(errors), forfeit=forfeit)
        self.counts.update(groups=len(flat), flat_groups=sum(flat))
        if not errors:
            return
        logger.warning("%d of %d samples have no reward: %s", len(errors), len(scores.outcomes), errors[0])
        judged = scores.rewards if len(scores.outcomes) > WINDOW else [reward for _, reward in scores.recent]
        if (failed := judged.count(None)) > self.max_failure_rate * max(len(judged), MIN_WINDOW):
            raise RewardError(f"{failed} of the last {len(judged)} samples have no reward: {errors[-1]}")


_shared: dict[str, Reward] = {}
_sharing = threading.Lock()


def from_config(config: "str | Mapping[str, Any] | Reward") -> Reward:
    """This process's `Reward` for an address, or for the arguments that a trainer's YAML gives."""
    if isinstance(config, Reward):
        return config
    options = {"judge": config} if isinstance(config, str) else dict(config)
    key = json.dumps(options, sort_keys=True, default=repr)
    with _sharing:
        if key not in _shared:
            _shared[key] = Reward(**options)
        return _shared[key]
