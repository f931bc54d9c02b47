"""Labelled rows, checked, split by group, and put as the trained judge will put them to its model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from scipy.cluster.hierarchy import DisjointSet

from sightcheck.cache import digest, shared_cache
from sightcheck.errors import SampleError, UsageError
from sightcheck.judge import Judge, JudgeFolder, reasoning
from sightcheck.judge.path import ScoringPath
from sightcheck.judge.reading import Reading
from sightcheck.media import content_digest, decode, sample_digest
from sightcheck.metrics import split
from sightcheck.models import Ask, Part
from sightcheck.runs import Dataset, Row, cells
from sightcheck.train.balance import balance
from sightcheck.types import Sample

WEIGHTS = "model"
FAULTS_SHOWN = 5


@dataclass(frozen=True)
class Labelled:
    """A row's labelled rubrics that the model is asked."""

    line: int
    readings: Sequence[Reading]
    labels: Sequence[bool]
    behind_experts: int = 0
    """How many of them the model is asked only where no expert can tell."""

    def with_prefixes(self, change: Callable[[Sequence[Part]], Sequence[Part]]) -> "Labelled":
        """`change` is called once for each view, which many readings share."""
        looks = {id(look): look for reading in self.readings for look in reading.looks}
        changed = {key: replace(look, prefix=change(look.prefix)) for key, look in looks.items()}
        readings = [replace(r, looks=[changed[id(look)] for look in r.looks]) for r in self.readings]
        return replace(self, readings=readings)


@dataclass(frozen=True)
class Lesson:
    """One prompt with the right answers. The isolated layout needs its questions sorted."""

    ask: Ask
    labels: Sequence[bool]


def trained_folder(judge: Judge) -> JudgeFolder:
    """The judge's folder for new weights, which are asked each rubric's own question.

    Probes, calibration and a one-picture model's checks make up for the untrained model's ways, and would
    stand in for the answers that were trained. So they do not carry over.
    """
    folder = judge.folder
    if folder.library.entries:
        raise UsageError(
            "This judge's prompts hold Skills and Tools that its model chooses, so they would change as it "
            "learns. Train a judge without library/, and copy that in afterwards."
        )
    # The weights' name will be wherever they lie, so it cannot decide the views. "" is part of every name.
    one_picture = ScoringPath(folder, judge.model, shared_cache()).one_picture
    dropped = {"probes": (), "checks": ()} if one_picture else {"probes": ()}
    one_picture &= folder.task is None  # A rubric about a response is asked with the frames and the text.
    routes = {name: route.model_copy(update=dropped) for name, route in folder.routes.items()}
    changes = {"model": WEIGHTS, "own_weights": None, "calibration": None, "routes": routes}
    return folder.model_copy(update=changes | {"one_picture_models": ("",) if one_picture else ()})


class Syllabus:
    """Making one decodes every labelled row, with no model, and refuses the data if any cannot be used."""

    def __init__(self, judge: Judge, dataset: Dataset, advance: Callable[[int], None]) -> None:
        self._judge, self._dataset = Judge(trained_folder(judge), judge.model), dataset
        self._path = ScoringPath(self._judge.folder, judge.model, shared_cache())
        # In a file from `review`, a revised label comes again, and the last one counts.
        latest = {cells.name(row.fields.get("label_of")) or row.number: row.number for row in dataset}
        current, faults, marks, ties = set(latest.values()), [], [], []
        self._numbers: set[int] = set()
        kinds = ("labels", "labels_met", "labels_never_asked", "labels_behind_experts")
        self.counts = {"rows": len(dataset)} | dict.fromkeys(kinds, 0)
        for row in dataset:
            given = sum(rubric.label is not None for rubric in row.rubrics or ())
            try:
                if row.number in current and (given or row.error):
                    sample, labelled = self._sample(row), self._labelled(row)
                    labels = labelled.labels
                    self.counts["labels_behind_experts"] += labelled.behind_experts
                    self.counts["labels"] += len(labels)
                    self.counts["labels_met"] += sum(labels)
                    self.counts["labels_never_asked"] += given - len(labels)
                    if labels:
                        self._numbers.add(row.number)
                        marks.append(sample_digest(sample))
                        ties.append(_ties(row, sample))
            except SampleError as error:
                faults.append(str(error) if str(error).startswith("line ") else f"line {row.line}: {error}")
            advance(1)
        self.groups = _joined(ties)
        """Of the rows that it yields."""
        self.digest = digest(marks, self.groups)
        self._check(faults)

    def __len__(self) -> int:
        return len(self.groups)

    def __iter__(self) -> Iterator[Labelled]:
        """Decodes again, so that only one row's pixels are held at a time."""
        return (self._labelled(row) for row in self._dataset if row.number in self._numbers)

    def split(self, held_out: float, seed: int) -> tuple[list[int], list[int]]:
        taught, held = split(self.groups, 1 - held_out, seed)
        return taught.tolist(), held.tolist()

    def _sample(self, row: Row) -> Sample:
        sample, *rival = row.samples()
        if rival:
            raise SampleError("its labels cannot be those of two candidates; give each a row")
        return sample

    def _labelled(self, row: Row) -> Labelled:
        judge = self._judge
        scene = reasoning.admit(judge.folder, decode(self._sample(row), judge.sampling))
        known: dict[str, bool] = {}
        for rubric in scene.rubrics or ():
            if rubric.label is not None and known.setdefault(rubric.question, rubric.label) != rubric.label:
                raise SampleError(f"{rubric.question!r:.80} is labelled both true and false")
        case = self._path.open(scene, judge.write_rubrics(judge.brief(scene), scene.rubrics))
        asked = [
            (reading, bundle.rubric.label, bundle.route)
            for bundle in case.bundles
            if bundle.rubric.label is not None and self._path._model_answers(bundle)
            for reading in self._path._readings(case, bundle)
            if reading.reader == "model" and reading.sides
        ]
        behind = sum(bool(route.experts) and route.model != "also" for *_, route in asked)
        readings, labels = [each[0] for each in asked], [each[1] for each in asked]
        return Labelled(row.line, readings, labels, 0 if judge.folder.setting == "single" else behind)

    def _check(self, faults: Sequence[str]) -> None:
        path, counts = self._dataset.path, self.counts
        if faults:
            shown = "; ".join(f"{fault:.300}" for fault in faults[:FAULTS_SHOWN])
            raise UsageError(f"Mend or remove {len(faults):,} of the rows of {path}. The first: {shown}")
        if counts["labels_never_asked"] and not counts["labels"]:
            raise UsageError(
                f"This judge puts none of the labelled rubrics of {path} to its model. With --setting single "
                "it is asked all but those about sound."
            )
        if not counts["labels"]:
            raise UsageError(
                f'No row of {path} has a labelled rubric. Add "rubrics": [{{"question": "Is the cup red?", '
                '"label": true}], or learn from ratings with `sightcheck align`.'
            )
        if counts["labels_met"] in (0, counts["labels"]):
            raise UsageError(f"Every label in {path} is the same. Training needs some true and some false.")
        if len(set(self.groups)) < 2:
            raise UsageError(
                f"All of {path} is one group, so nothing can be held out. Rows go together by `group`, "
                "else by source, else by instruction, and always by candidate."
            )


def lessons_of(rows: Sequence[Labelled]) -> list[Lesson]:
    """A lesson for each prefix of each row. A clip shown frame by frame gives each frame the clip's label."""
    lessons = []
    for row in rows:
        asked: dict[tuple[str, ...], tuple[Sequence[Part], dict[str, bool]]] = {}
        for reading, label in zip(row.readings, row.labels, strict=True):
            for look in (look for look in reading.looks if look.weight > 0):
                key = tuple(part if isinstance(part, str) else part.digest for part in look.prefix)
                _, answers = asked.setdefault(key, (look.prefix, {}))
                answers |= {text: label == (sign > 0) for text, sign in reading.sides}
        for prefix, answers in asked.values():
            lessons.append(Lesson(Ask(prefix, sorted(answers)), [answers[q] for q in sorted(answers)]))
    return lessons


def balanced(lessons: Sequence[Lesson], seed: int) -> list[Lesson]:
    return [
        Lesson(Ask(whole.ask.prefix, [whole.ask.questions[i] for i in kept]), [whole.labels[i] for i in kept])
        for n, kept in balance([lesson.labels for lesson in lessons], seed)
        for whole in [lessons[n]]
    ]


def _ties(row: Row, sample: Sample) -> list[str]:
    """Rows that share any of these stay on one side of a split."""
    judged = sample.sources if sample.candidate is None else [sample.candidate]
    return [row.group_of(sample), digest(list(map(content_digest, judged)))]


def _joined(ties: Sequence[Sequence[str]]) -> list[str]:
    sets = DisjointSet(key for keys in ties for key in keys)
    for keys in ties:
        sets.merge(*keys)
    return [str(sets[keys[0]]) for keys in ties]
