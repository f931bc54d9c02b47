from types import SimpleNamespace

from clips import moving_square, write_clip
from talking import hiss, melody
from teaching import OTHER, aligner, labels_of, make_rows, small_folder, small_judge, traits

from sightcheck.align.finding import Rates, best_cut
from sightcheck.types import Evidence


def test_it_finds_the_audio_expert(tmp_path, monkeypatch):
    monkeypatch.setattr("sightcheck.align.finding.expert_names", lambda: ["audio", "content", "duration"])
    rows = []
    for n in range(5):
        frames = moving_square(10, colour=(200, 40 * n, 30))
        write_clip(tmp_path / f"{n}.mp4", frames, 10, melody(1))
        for kind, sound in {"kept": melody(1), "replaced": hiss(1), "dropped": None}.items():
            write_clip(tmp_path / f"{n}-{kind}.mp4", [frame[..., ::-1].copy() for frame in frames], 10, sound)
            media = {"source": f"{n}.mp4", "candidate": f"{n}-{kind}.mp4"}
            rows.append({"instruction": "Make the square blue.", **media, "usable": kind == "kept"})
    labels, deaf = labels_of(tmp_path, rows), lambda prefix, question: 0.9
    outcome = aligner(small_judge(deaf)).align(labels, proposers=["experts"])
    assert [route.experts for route in outcome.folder.routes.values() if route.experts] == [("audio",)]
    assert outcome.folder.editing.find("Audio Preservation").needs_sound
    verdicts = small_judge(deaf, outcome.folder).score_batch([label.samples[0] for label in labels])
    assert [verdict.decision for verdict in verdicts] == ["keep", "reject", "reject"] * 5


def test_a_registered_expert_must_both_catch_and_spare(tmp_path, monkeypatch):
    def expert(say):
        def check(scene, rubric):
            return Evidence(source="", probability=say(traits([scene.candidate])[OTHER]))

        return SimpleNamespace(VERSION=1, check=check)

    registered = {
        "alarmist": expert(lambda trait: 0.01),
        "blind": expert(lambda trait: 0.99),
        "broken": expert(lambda trait: 1 / 0),
        "timid": expert(lambda trait: 0.95 if trait > 0.5 else 0.6),
    }
    monkeypatch.setattr("sightcheck.align.finding.expert_names", lambda: list(registered))
    for module in ("judge.judge", "judge.measuring"):
        monkeypatch.setattr(f"sightcheck.{module}.load_expert", registered.get)
    rows = [row | {"usable": row.pop("rating") > 0.5} for row in make_rows(tmp_path, trait=OTHER)]
    labels = labels_of(tmp_path, [row | {"rating": None} for row in rows])
    outcome = aligner(small_judge(lambda prefix, question: 0.9)).align(labels, proposers=["experts"])
    [attempt] = outcome.attempts
    assert "to timid: under 0.7" in attempt.what
    assert outcome.gain.metrics["decision_accuracy"].after > 0.8
    assert outcome.folder != small_folder()


def test_cuts_and_rates():
    faulty = [True] * 5 + [False] * 5
    assert best_cut([0.1] * 5 + [0.3] * 5, faulty, [True] * 10) == (0.2, Rates(5, 5, 0, 5))
    assert not Rates.of([0.1] * 5 + [float("nan")] * 5, faulty, 0.5).passes
    # The judge already rejects the three that this expert cannot see.
    assert best_cut([0.1] * 2 + [0.9] * 8, faulty, [True] * 2 + [False] * 8)[1].passes
