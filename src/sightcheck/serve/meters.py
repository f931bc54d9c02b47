"""What `/metrics` reports."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from sightcheck.rollouts.outcome import Outcome

SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300)


class Meters:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("sightcheck_requests", "Replies.", ["status"], registry=registry)
        self.samples = Counter("sightcheck_samples", "Samples answered.", ["outcome"], registry=registry)
        self.waiting = Gauge("sightcheck_waiting", "Samples taken and not yet answered.", registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(f"sightcheck_{name}", text, buckets=buckets, registry=registry)

        self.request_seconds = histogram("request_seconds", "From a POST to its reply.", SECONDS)
        self.batch_seconds = histogram("batch_seconds", "A judge's time on one batch.", SECONDS)
        self.batch_size = histogram("batch_size", "Samples in one batch.", (1, 2, 4, 8, 16, 32, 64))
        self.scores = histogram("score", "The served judge's scores.", tuple(n / 10 for n in range(1, 11)))

    def count(self, outcome: Outcome) -> None:
        self.samples.labels("forfeit" if outcome.forfeit else outcome.verdict.status).inc()
        if outcome.verdict.score is not None:
            self.scores.observe(outcome.verdict.score)
