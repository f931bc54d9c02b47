"""The whole search without a reviser, on a model whose knowledge is planted."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from teaching import MATCH, OTHER, aligner, labels_of, make_rows, sees, small_folder, small_judge, traits

from sightcheck.align import Aligner, Gate, Proposal, Search, Version
from sightcheck.align.proposers import FITS, fit
from sightcheck.errors import ReplyError
from sightcheck.judge import JudgeFolder
from sightcheck.metrics import spearman
from sightcheck.types import Verdict


def scores(folder, labels, name="small"):
    return small_judge(folder=folder, name=name).score_batch([label.samples[0] for label in labels])


@pytest.mark.parametrize("name", ["small", "large"])
def test_a_new_standard_is_learnt_and_lives_in_the_folder(tmp_path, name):
    teacher = aligner(small_judge(name=name))
    outcome = teacher.align(labels := labels_of(tmp_path, make_rows(tmp_path)))
    assert not outcome.refusal
    assert outcome.gain.metrics["spearman"].gain.low > 0.2
    assert outcome.folder.generation.find("Photographic Realism").tasks == ("text-to-image",)

    outcome.folder.write(tmp_path / "judge")
    folder = JudgeFolder.read(tmp_path / "judge")
    for start in (small_folder(), folder):  # what the search saw is what the judge really does
        replayed, real = [v for [v] in teacher.survey(start, labels)], scores(start, labels, name)
        assert [v.score for v in replayed] == pytest.approx([v.score for v in real])
        assert [v.decision for v in replayed] == [v.decision for v in real]

    fresh = labels_of(tmp_path, make_rows(tmp_path, seed=1))
    verdicts = scores(folder, fresh, name)
    assert spearman([v.score for v in verdicts], [label.rating for label in fresh]) > 0.7
    good = [v for v, label in zip(verdicts, fresh, strict=True) if label.rating > 0.85]
    assert np.mean([v.decision == "keep" for v in good]) > 0.6
    assert not any(v.reason.startswith("Failed") for v in good)


EDITS = ("Make the cup red", "Add a hat to the man, keep the sky", "Make it nicer", "Remove the dog")


@pytest.mark.parametrize("name", ["SmolVLM", "large"])
def test_every_fit_of_the_default_probes_scores_as_it_did_in_the_search(tmp_path, monkeypatch, name):
    monkeypatch.setattr("sightcheck.align.finding.expert_names", list)
    start = JudgeFolder.read("default")
    routes = {key: route.model_copy(update={"experts": ()}) for key, route in start.routes.items()}
    start = start.model_copy(update={"routes": routes, "calibration": None})
    Image.new("RGB", (32, 32), "navy").save(tmp_path / "source.png")
    rows = make_rows(tmp_path, 18, source="source.png")
    labels = labels_of(tmp_path, [r | {"instruction": EDITS[n % len(EDITS)]} for n, r in enumerate(rows)])
    survey = aligner(small_judge(folder=start, name=name)).survey
    for steps in set(FITS.values()):
        (fitted := fit(survey, start, steps, labels)).write(tmp_path / "judge")
        real = scores(JudgeFolder.read(tmp_path / "judge"), labels, name)
        assert [v.score for [v] in survey(fitted, labels)] == pytest.approx([v.score for v in real])


def test_shuffled_labels_show_no_gain_and_a_planted_one_is_found(tmp_path):
    teacher, labels = aligner(), labels_of(tmp_path, make_rows(tmp_path, 50))
    ratings, shuffled, planted = np.array([label.rating for label in labels]), [], []
    for seed in range(10):
        random = np.random.default_rng(seed)
        noisy = np.clip(ratings + random.normal(0, 0.2, len(ratings)), 0, 1)
        for found, values in ((shuffled, random.permutation(ratings)), (planted, noisy)):
            relabelled = [replace(e, rating=float(v)) for e, v in zip(labels, values, strict=True)]
            outcome = teacher.align(relabelled, seed=seed, proposers=("bank", "weights"))
            assert (outcome.folder == small_folder()) == bool(outcome.refusal)
            found.append(not outcome.refusal)
    assert sum(shuffled) <= 1
    assert sum(planted) >= 8


def test_each_picture_is_shown_once_and_a_second_run_asks_nothing(tmp_path):
    labels, first, second = labels_of(tmp_path, make_rows(tmp_path, 20)), small_judge(), small_judge()
    outcomes = [aligner(judge).align(labels, proposers=["bank"]) for judge in (first, second)]
    assert (len(first.model.asks), len(second.model.asks)) == (20, 0)
    assert outcomes[0].folder == outcomes[1].folder


def test_preferences_alone_teach_it(tmp_path):
    rows = make_rows(tmp_path, 80)
    pairs = [
        {
            "instruction": a["instruction"],
            "candidate_a": a["candidate"],
            "candidate_b": b["candidate"],
            "preference": "a" if a["rating"] > b["rating"] else "b",
        }
        for a, b in zip(rows[::2], rows[1::2], strict=True)
    ]
    outcome = aligner().align(labels_of(tmp_path, pairs), proposers=["bank"])
    assert not outcome.refusal
    assert outcome.gain.metrics["pair_accuracy"].after > 0.7


def test_weights_alone_follow_the_labels(tmp_path):
    labels = labels_of(tmp_path, make_rows(tmp_path, trait=MATCH))
    folder = small_folder().changed(formulas={"generation": {"weights": {"Quality": 5}}})
    outcome = aligner(small_judge(folder=folder)).align(labels, proposers=["weights"])
    weights = outcome.folder.formula("text-to-image").weights
    assert weights["Prompt Alignment"] > weights["Quality"] > 0
    assert not outcome.folder.calibration.tasks["text-to-image"].pools


def test_a_failed_sample_is_left_out_and_named(tmp_path):
    def fails_some(prefix, question):
        if traits(prefix)[OTHER] > 0.9:
            raise ReplyError("no reply")
        return sees(prefix, question)

    labels = labels_of(tmp_path, make_rows(tmp_path, 40))
    outcome = aligner(small_judge(fails_some)).align(labels, proposers=["bank"])
    assert outcome.failures and all("no reply" in failure for failure in outcome.failures)
    assert outcome.gain.labels == 40 - len(outcome.failures)


def test_the_gate(tmp_path):
    old = labels_of(tmp_path, make_rows(tmp_path, 10, batch="monday"))
    old, new = [replace(e, seen=True) for e in old], labels_of(tmp_path, make_rows(tmp_path, 40, seed=1))
    gate = Gate.of([*old, *new], {"monday": old})
    assert len(gate.validation) == 12 and set(old) < set(gate.train)
    assert not {label.group for label in gate.train} & {label.group for label in gate.validation}

    def version(score):
        def verdict(label):
            return Verdict(status="error" if score(label) is None else "ok", score=score(label))

        return Version(small_folder(), lambda folder, labels: [[verdict(label)] for label in labels])

    proposals = {
        "not better": lambda e: e.rating if e.seen else 0.5,
        "earlier batch 'monday'": lambda e: 1 - e.rating if e.seen else e.rating,
        "scores only": lambda e: e.rating if e.rating > 0.4 else None,
        "": lambda e: e.rating,
        "never asked for": None,
    }
    search = Search(version(proposals["not better"]), gate)
    search.run(lambda search: (Proposal("test", why, version(f)) for why, f in proposals.items()), budget=4)
    assert [(a.what in a.refusal, bool(a.refusal)) for a in search.attempts] == [
        (True, n < 3) for n in range(4)
    ]
    assert len(search.versions) == 2


@pytest.mark.parametrize("setting", ["single", "v4"])
def test_other_settings_learn_too(tmp_path, setting):
    judge = small_judge(folder=small_folder().changed(setting=setting, close_looks=0))
    outcome = Aligner(judge).align(labels_of(tmp_path, make_rows(tmp_path)), proposers=["bank"])
    assert not outcome.refusal
    assert (outcome.gain.method == "a test split") == (setting == "v4")
    assert (outcome.folder.calibration is None) == (setting == "single")
