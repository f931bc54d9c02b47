"""Scoring on a Ray cluster. The driver keeps the journal; each actor is an ordinary Scorer."""

import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sightcheck.errors import SightcheckError, UsageError
from sightcheck.runs.scorer import Job, Scored, Scorer, Settings, batched

if TYPE_CHECKING:
    from sightcheck.judge import Judge

BATCHES_PER_BLOCK = 8
"""Enough for decoding to overlap inference; few enough that a killed actor loses little."""


class RayScorer(Scorer):
    """One actor for each GPU or, when there are none or `gpus` is false, for each node.

    `make_judge` is pickled, and called once in each actor. Media paths must be the same on every node.
    """

    def __init__(
        self,
        address: str,
        make_judge: Callable[[], "Judge"],
        settings: Settings | None = None,
        *,
        gpus: bool = True,
    ) -> None:
        if find_spec("ray") is None:
            raise UsageError("--ray needs Ray. Run: pip install 'ray[data]'")
        # A cluster that Ray starts for us would probe cloud metadata addresses, even with usage stats off.
        if address in ("", "local") or "://" in address:
            raise UsageError("--ray takes a running cluster, as HOST:PORT or auto. See `ray start --head`.")
        super().__init__(make_judge(), settings)
        self._address, self._make_judge, self._gpus = address, make_judge, gpus
        self._actors_usage: Counter[str] = Counter()

    @property
    def usage(self) -> Counter[str]:
        return super().usage + self._actors_usage

    def score(self, jobs: Iterable[Job]) -> Iterator[Scored]:
        blocks = batched(jobs, self.judge.batch_size * BATCHES_PER_BLOCK)
        if (first := next(blocks, None)) is None:
            return
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        import ray

        ours = not ray.is_initialized()
        try:
            if ours:
                ray.init(self._address, log_to_driver=False, logging_level="ERROR")
            yield from self._map(chain([first], blocks))
        except (ray.exceptions.RayError, ConnectionError) as error:
            raise SightcheckError(f"Ray at {self._address} failed: {error}") from error
        finally:
            if ours:
                ray.shutdown()

    def _map(self, blocks: Iterable[list[Job]]) -> Iterator[Scored]:
        import pyarrow as pa
        import ray
        import ray.data

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        if not nodes:
            raise UsageError(f"The Ray cluster at {self._address} has no node with a CPU.")
        gpus = int(sum(node.get("GPU", 0) for node in nodes)) if self._gpus else 0
        resources = {"num_gpus": 1} if gpus else {"num_cpus": min(node["CPU"] for node in nodes)}
        # The work waits in Ray's object store, which spills to disk.
        tables = [ray.put(pa.table({"block": [pickle.dumps(block)]})) for block in blocks]
        scored = ray.data.from_arrow_refs(tables).map_batches(
            _Actor,
            fn_constructor_args=(
                self._make_judge,
                self.settings,
                self.judge.evidence_fingerprint,
                Path.cwd(),
            ),
            compute=ray.data.ActorPoolStrategy(
                min_size=1, max_size=gpus or len(nodes), initial_size=gpus or len(nodes)
            ),
            batch_size=1,
            batch_format="pyarrow",
            **resources,
        )
        for table in scored.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            yield from self._receive(table)

    def _receive(self, table: Any) -> Iterator[Scored]:
        for reply in map(pickle.loads, table["block"].to_pylist()):
            if isinstance(reply, SightcheckError):
                raise reply
            if isinstance(reply, Counter):
                self._actors_usage += reply
            else:
                yield reply


class _Actor:
    def __init__(
        self, make_judge: Callable[[], "Judge"], settings: Settings, fingerprint: str, folder: Path
    ) -> None:
        self._make_judge, self._settings, self._fingerprint = make_judge, settings, fingerprint
        self._reported: Counter[str] = Counter()
        with suppress(OSError):
            os.chdir(folder)  # A judge or model folder may be named by a relative path.

    @cached_property
    def _scorer(self) -> Scorer:
        judge = self._make_judge()
        if judge.evidence_fingerprint != self._fingerprint:
            raise UsageError(
                "A Ray worker built a different judge from this machine's. Install the same versions on "
                "every node, and name --model and --precision, whose defaults depend on the hardware."
            )
        return Scorer(judge, self._settings)

    def __call__(self, table: Any) -> Any:
        import pyarrow as pa

        jobs = chain.from_iterable(map(pickle.loads, table["block"].to_pylist()))
        replies: list[Scored | Counter[str] | SightcheckError] = []
        try:
            replies.extend(self._scorer.score(jobs))
            usage = self._scorer.usage
            replies.append(usage - self._reported)
            self._reported = usage
        except SightcheckError as error:
            replies.append(error)  # Sent as data, so that the user reads it without Ray's wrapping.
        return pa.table({"block": list(map(pickle.dumps, replies))})
