"""The proposers that need no reviser. They search a survey's answers, and call no model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import nan

from sightcheck.align import bank
from sightcheck.align.finding import Rates, Trial, best_cut, is_faulty
from sightcheck.align.labels import Label
from sightcheck.align.loop import Proposal, Search, Version
from sightcheck.align.survey import Survey, answer_of
from sightcheck.align.tuning import Fitting, by_task
from sightcheck.judge import JudgeFolder

Step = Callable[[Fitting, JudgeFolder], JudgeFolder]

_POOLED: tuple[Step, ...] = (Fitting.pools, Fitting.weights, Fitting.pools, Fitting.spare_the_good)
FITS: dict[str, tuple[Step, ...]] = {
    "bank": (*_POOLED, Fitting.thresholds),
    "pools": (*_POOLED, Fitting.thresholds),
    "halfway": (Fitting.pools_halfway, Fitting.spare_the_good, Fitting.thresholds),
    "weights": (Fitting.weights, Fitting.thresholds),
}
"""They are rivals: each starts from the same folder, to which `bank` first adds standards."""
FOR_RESPONSES: dict[str, tuple[Step, ...]] = {"dimensions": (Fitting.scales, Fitting.thresholds)}
"""A judge of responses keeps its formula."""
DESCRIPTIONS = {
    "dimensions": "fit each dimension's scale, and thresholds",
    "bank": "add {}, and fit",
    "pools": "fit wordings and views, category weights and thresholds",
    "halfway": "move wordings and views halfway to their fit, and fit thresholds",
    "weights": "fit category weights and thresholds",
}
FOR_EARLIER_BATCHES = 4.0
"""How much more the labels already learnt count, in a second try at a fit that made them worse."""


@dataclass(frozen=True)
class Fits:
    """Proposes each of the named FITS."""

    survey: Survey
    names: Sequence[str] = tuple(FITS)

    def __call__(self, search: Search) -> Iterator[Proposal]:
        start, train = search.best.folder, search.gate.train
        fits = FOR_RESPONSES if start.task else {name: FITS[name] for name in self.names}
        for name, steps in fits.items():
            base = fit(self.survey, start, [Fitting.standards], train) if name == "bank" else start
            if name == "bank" and base == start:
                continue
            what = DESCRIPTIONS[name].format(", ".join(_standards_added(start, base)))
            for importance in (1.0, FOR_EARLIER_BATCHES):
                refit = partial(fit, self.survey, base, steps, importance=importance)
                if (folder := refit(train)) == start:
                    break
                yield Proposal(name, what, Version(folder, self.survey, refit))
                if "earlier batch" not in search.attempts[-1].refusal:
                    break


@dataclass(frozen=True)
class Experts:
    """Proposes each expert that passes both detection and false alarms, the best first."""

    survey: Survey

    def __call__(self, search: Search) -> Iterator[Proposal]:
        passed = [
            (trial, *found)
            for each in by_task(self.survey, search.gate.train)
            for trial in self.survey.trials[each.task]
            if (found := self._try(trial, each.labels))[1].passes
        ]
        for trial, cut, rates in sorted(passed, key=lambda each: (-each[2].margin, not each[0].is_known)):
            if any(trial.criterion.name in route.criteria for route in search.best.folder.routes.values()):
                continue
            folder = trial.adopted_by(search.best.folder, gate=cut >= 0.5)
            if cut > 0.5:
                folder = fit(self.survey, folder, [Fitting.thresholds], search.gate.train)
            what = f"route {trial.criterion.name} to {trial.expert}: under {cut:g} it {rates}"
            yield Proposal("expert", what, Version(folder, self.survey))

    def _try(self, trial: Trial, labels: Sequence[Label]) -> tuple[float, Rates]:
        cases = [label for label in labels if is_faulty(label) is not None]
        answers = [answer_of(trial, verdict.rubrics) for [verdict] in self.survey.raw(cases)]
        values = [1.0 if a is None else nan if a.probability is None else a.probability for a in answers]
        missed = [verdict.decision != "reject" for [verdict] in self.survey.replay(self.survey.root, cases)]
        return best_cut(values, [bool(is_faulty(label)) for label in cases], missed)


def fit(
    survey: Survey,
    folder: JudgeFolder,
    steps: Sequence[Step],
    labels: Sequence[Label],
    importance: float = 1.0,
) -> JudgeFolder:
    """Step by step for every task, since tasks share weights and thresholds must come last."""
    fittings = by_task(survey, labels, importance)
    for step in steps:
        for fitting in fittings:
            folder = step(fitting, folder)
    return folder


def _standards_added(old: JudgeFolder, new: JudgeFolder) -> list[str]:
    books = list(zip(old.handbooks.values(), new.handbooks.values(), strict=True))
    return [s.name for s in bank.standards() if any(a.find(s.name) != b.find(s.name) for a, b in books)]
