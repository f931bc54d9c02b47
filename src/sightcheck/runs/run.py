"""A run: score what the journal lacks, then read every verdict back in the dataset's order."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal, TextIO

from sightcheck.cache import digest
from sightcheck.errors import SampleError
from sightcheck.media import sample_digest
from sightcheck.media.decoding import check_sample
from sightcheck.media.encoded import writable
from sightcheck.runs import formats
from sightcheck.runs.dataset import Dataset
from sightcheck.runs.output import Output
from sightcheck.runs.row import Row
from sightcheck.runs.scorer import Job, Scored, Scorer, ahead, batched
from sightcheck.types import Decision, Sample, Verdict

Outcome = Decision | Literal["error"]
OUTCOME_FILES: dict[Outcome, str] = {
    "keep": "kept.jsonl",
    "review": "review.jsonl",
    "reject": "rejected.jsonl",
    "error": "errors.jsonl",
}
_PRECEDENCE: tuple[Outcome, ...] = ("error", "keep", "review", "reject")

HASHING_THREADS = 4


@dataclass(frozen=True, slots=True)
class Result:
    row: Row
    verdicts: list[Verdict]

    @property
    def outcome(self) -> Outcome:
        """A preference row is an error if either verdict is, and otherwise follows its better candidate."""
        return min((verdict.decision or "error" for verdict in self.verdicts), key=_PRECEDENCE.index)


class Run:
    """One judge over one dataset, into an Output that has been entered. `score` or `stream`, and `write`."""

    def __init__(self, dataset: Dataset, scorer: Scorer, output: Output) -> None:
        self.dataset, self.scorer, self.output = dataset, scorer, output
        self.judge = scorer.judge
        """Whose weights and thresholds the results get. It may be replaced by one `with_formula`."""
        self.reused = 0
        """Samples found in the journal."""
        self.new: Counter[Outcome] = Counter()
        """What became of the other samples so far."""
        self.first_failure = ""

    @property
    def scored(self) -> int:
        """Samples newly given a score."""
        return self.new.total() - self.new["error"]

    def score(self, advance: Callable[[int], object] = lambda samples: None) -> None:
        """Give every sample a verdict. `advance` hears how many more are done."""
        for _ in self._steps(advance):
            pass

    def stream(
        self, advance: Callable[[int], object] = lambda samples: None
    ) -> Generator[Result, None, None]:
        """`score` and `results` at once: a result comes as soon as it and all before it are there."""

        def arriving(steps: Iterable[None]) -> Iterator[str]:
            position = 0
            for _ in steps:
                for text in self.output.journal.verdicts(position):
                    position += 1
                    yield text

        with closing(self._steps(advance)) as steps:
            yield from self._results(arriving(steps), lambda row: True)
            for _ in steps:  # A repeated sample gets its twin's verdict, and may still be in flight.
                pass

    def _steps(self, advance: Callable[[int], object]) -> Generator[None, None, None]:
        """Yields whenever the journal holds more."""
        with closing(self.scorer):
            for batch in self.scorer.score(self._missing(advance)):
                self._record(batch)
                advance(len(batch))
                yield
        self.output.journal.commit()
        yield

    def _record(self, batch: Scored) -> None:
        self.output.journal.record(batch)
        self.new.update(verdict.decision or "error" for _, verdict in batch)

    def _missing(self, advance: Callable[[int], object]) -> Iterator[Job]:
        journal = self.output.journal
        judge = digest(self.judge.evidence_fingerprint, self.scorer.settings.stop_early)
        # Hashing reads every media file, so it runs beside the model too.
        chunks = ahead(_identify, batched(self.dataset, 16), HASHING_THREADS, HASHING_THREADS)
        for position, found in enumerate(chain.from_iterable(chunks)):
            if isinstance(found, SampleError):
                journal.plan(position, None)
                self._record([(position, self._failure(str(found)))])
            elif journal.plan(position, digest(judge, found[0])):
                self.reused += 1
            else:
                yield position, found[1]
                continue
            advance(1)

    def _failure(self, message: str) -> Verdict:
        return Verdict(status="error", error=writable(message), judge=self.judge.fingerprint)

    def results(self, wanted: Callable[[Row], bool] = lambda row: True) -> Iterator[Result]:
        """After `score`: one result for each row, in order."""
        return self._results(self.output.journal.verdicts(), wanted)

    def _results(self, stored: Iterator[str], wanted: Callable[[Row], bool]) -> Iterator[Result]:
        fingerprint = self.judge.fingerprint

        def current(text: str) -> Verdict:
            verdict = Verdict.model_validate_json(text)
            if verdict.judge == fingerprint:
                return verdict
            return self.judge.rescore(verdict) if verdict.status == "ok" else self._failure(verdict.error)

        for row in self.dataset:
            texts = list(islice(stored, 1 + row.is_pair))
            if wanted(row):
                yield Result(row, list(map(current, texts)))

    def write(
        self,
        files: Mapping[Outcome, str],
        results: Iterable[Result] | None = None,
        *,
        derived: Iterable[str] = (),
    ) -> Counter[Outcome]:
        """Write each result to the file named for its outcome, and count the outcomes."""
        names = list(dict.fromkeys(files.values()))
        with self.output.replacing(names, derived=list(derived)) as drafts, ExitStack() as stack:
            opened = [stack.enter_context(formats.create(draft)) for draft in drafts]
            return self.send({outcome: opened[names.index(name)] for outcome, name in files.items()}, results)

    def send(
        self, streams: Mapping[Outcome, TextIO], results: Iterable[Result] | None = None
    ) -> Counter[Outcome]:
        """`results` may be a `stream`. Each line is then flushed, for whoever watches."""
        counts: Counter[Outcome] = Counter()
        folder = Path.cwd() / self.output.folder
        for result in self.results() if results is None else results:
            counts[outcome := result.outcome] += 1
            streams[outcome].write(result.row.result(result.verdicts, folder))
            if results is not None:
                streams[outcome].flush()
            if outcome == "error" and not self.first_failure:
                self.first_failure = f"row {result.row.id}: {max(v.error for v in result.verdicts)}"
        return counts


def _identify(rows: list[Row]) -> list[tuple[str, Sample] | SampleError]:
    """Each sample with a hash of its content, or why it has none."""
    found: list[tuple[str, Sample] | SampleError] = []
    for row in rows:
        try:
            samples = row.samples()
        except SampleError as error:
            found += [error] * (1 + row.is_pair)
            continue
        for sample in samples:
            try:
                check_sample(sample)  # before any file is read
                found.append((sample_digest(sample), sample))
            except SampleError as error:
                found.append(error)
    return found
