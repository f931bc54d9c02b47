"""Where rollouts are judged: on a server, or in this process."""

import json
import os
import random
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import urllib3
from pydantic import ValidationError

from sightcheck.errors import ModelUnavailableError, UsageError
from sightcheck.rollouts import wire
from sightcheck.rollouts.outcome import Outcome, Reply
from sightcheck.rollouts.portable import Rollout

if TYPE_CHECKING:
    from sightcheck.judge import Judge

REQUEST_SAMPLES = 64
REQUEST_BYTES = 128 << 20
"""Of candidates. A larger call is split."""
IN_FLIGHT = 4
BACKOFF = 1.0
"""Seconds before the first retry; it doubles."""


class Remote:
    def __init__(
        self, url: str, weights: Mapping[str, float], token: str | None, timeout: float, retries: int
    ) -> None:
        if "@" in url:
            raise UsageError(f"A server's address cannot hold a password. Set {wire.TOKEN_VARIABLE}.")
        if not re.match(r"https?://[^\s/:]", url, re.IGNORECASE):
            raise UsageError("A server's address looks like http://127.0.0.1:8400.")
        self.url, self.weights, self.timeout, self.retries = url.rstrip("/"), weights, timeout, retries
        self._headers = {"Content-Type": wire.CONTENT_TYPE}
        if token := (token or os.environ.get(wire.TOKEN_VARIABLE, "")).strip():
            if not (token.isascii() and token.isprintable()):  # urllib3's complaint would quote it.
                raise UsageError("The token holds characters that cannot be part of one.")
            self._headers["Authorization"] = f"Bearer {token}"
        self._pools: dict[int, urllib3.PoolManager] = {}

    def score(self, rollouts: Sequence[Rollout]) -> list[Reply]:
        """Rivals come side by side. A request that got no reply has failures, and no judge."""
        requests = list(_split(rollouts))
        if len(requests) <= 1:
            return list(map(self._ask, requests))
        with ThreadPoolExecutor(IN_FLIGHT) as pool:
            return list(pool.map(self._ask, requests))

    def _ask(self, rollouts: Sequence[Rollout]) -> Reply:
        body = wire.pack([rollout.sample for rollout in rollouts], self.weights)
        for attempt in range(self.retries + 1):
            if attempt:
                time.sleep(BACKOFF * 2 ** (attempt - 1) * random.uniform(0.5, 1.5))
            try:
                response = self._post(body)
            except urllib3.exceptions.HTTPError as error:
                trouble = str(error)
                continue
            if response.status == 200:
                return self._read(response.data, len(rollouts))
            trouble = f"{response.status} {_reason(response.data)}"
            if response.status < 500 and response.status not in (408, 429):
                raise UsageError(f"{self.url} refused the request: {trouble}")
        failure = Outcome.failure(f"{self.url} gave no reward in {self.retries + 1} tries: {trouble}")
        return Reply(judge="", outcomes=[failure] * len(rollouts))

    def _post(self, body: bytes) -> urllib3.response.BaseHTTPResponse:
        """A full queue is no fault, so it is waited out for as long as a reply would be."""
        if os.getpid() not in self._pools:  # A forked worker must not read its parent's replies.
            self._pools = {os.getpid(): urllib3.PoolManager(maxsize=64, retries=False)}
        timeout = urllib3.Timeout(connect=min(self.timeout, 30), read=self.timeout)
        pool, deadline, pause = self._pools[os.getpid()], time.monotonic() + self.timeout, 0.05
        while True:
            response = pool.request(
                "POST", f"{self.url}/v1/rewards", body, headers=self._headers, timeout=timeout, redirect=False
            )
            if response.status != 429 or time.monotonic() > deadline:
                return response
            time.sleep((pause := min(2 * pause, 2)) * random.uniform(0.5, 1.5))

    def _read(self, data: bytes, count: int) -> Reply:
        with suppress(ValidationError):
            if len((reply := Reply.model_validate_json(data)).outcomes) == count and reply.judge:
                return reply
        raise UsageError(f"{self.url} does not answer as this version of `sightcheck serve` does.")


class Local:
    def __init__(
        self, judge: "Judge", weights: Mapping[str, float], log_to: str | Path | None, log_share: float
    ) -> None:
        from sightcheck.rollouts.log import RolloutLog
        from sightcheck.rollouts.scoring import Steering

        self.judge, self._steer = judge, Steering(judge).by(weights)
        self._lock = threading.Semaphore(judge.batches_at_once)
        self._log = None if log_to is None else RolloutLog(log_to, log_share)
        self._has_worked = False

    def score(self, rollouts: Sequence[Rollout]) -> list[Reply]:
        from sightcheck.judge.together import together
        from sightcheck.runs.scorer import batched

        batches = list(batched(rollouts, self.judge.batch_size))
        return together(self.judge.model, self._score, batches, self.judge.batches_at_once)

    def _score(self, rollouts: Sequence[Rollout]) -> Reply:
        from sightcheck.rollouts.scoring import Decoded, decode_rollout, score
        from sightcheck.runs.decoders import attempt

        batch = [Decoded.of(attempt(decode_rollout, each.sample, self.judge.sampling)) for each in rollouts]
        try:
            with self._lock:  # Trainers call from pools of threads.
                outcomes = score(self.judge, batch, self._log)
        except ModelUnavailableError as error:
            if not self._has_worked:  # A wrong name or key, which no later step would mend.
                raise
            return Reply(judge="", outcomes=[Outcome.failure(error)] * len(batch))
        self._has_worked = True
        return Reply(judge=self.judge.fingerprint, outcomes=list(map(self._steer, outcomes)))


def _split(rollouts: Sequence[Rollout]) -> Iterator[list[Rollout]]:
    """Requests, each of whole groups unless one group is too large for it."""
    groups: dict[str, list[Rollout]] = {}
    for rollout in rollouts:
        groups.setdefault(rollout.group, []).append(rollout)

    def fits(some: Sequence[Rollout]) -> bool:
        return len(some) <= REQUEST_SAMPLES and sum(rollout.size for rollout in some) <= REQUEST_BYTES

    request: list[Rollout] = []
    for group in groups.values():
        for piece in [group] if fits(group) else [[rollout] for rollout in group]:
            if request and not fits(request + piece):
                yield request
                request = []
            request += piece
    if request:
        yield request


def _reason(data: bytes) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(data)["error"])
    return data[:200].decode(errors="replace")
