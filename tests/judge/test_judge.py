"""The scoring path with a scripted model and the real experts."""

import json

import numpy as np
import pytest
from pictures import BLUE, GREEN, RED, sees_red, square
from PIL import Image
from scripted import ScriptedModel

from sightcheck import Evidence, Judge, Pixels, Rubric, Sample, Verdict
from sightcheck.errors import ReplyError, UsageError
from sightcheck.examples import FOLDER
from sightcheck.experts import load_expert

MAKE_RED = {"instruction": "Make the square red.", "source": square(BLUE)}


def judge_of(answer=sees_red, replies=(), name="scripted", **options):
    return Judge.load(model=ScriptedModel(answer, replies, name), **options)


def by_criterion(verdict, criterion):
    return next(answer for answer in verdict.rubrics if answer.criterion == criterion)


def clip(colour, **more):
    return Pixels([square(colour, x=20 + 4 * n) for n in range(12)], fps=8, **more)


def test_a_verdict_explains_itself_and_survives_json():
    verdict = judge_of().score(**MAKE_RED, candidate=square(GREEN))
    assert (verdict.status, verdict.decision, verdict.task) == ("ok", "reject", "image-edit")
    assert "Is the square red?" in verdict.reason
    assert verdict.calibrated is False
    assert Verdict.model_validate_json(verdict.model_dump_json()) == verdict
    assert json.loads(verdict.model_dump_json())["format"] == 1


@pytest.mark.parametrize(
    ("inputs", "task"),
    [
        ({"source": square(BLUE), "candidate": square(RED)}, "image-edit"),
        ({"source": [square(BLUE), square(GREEN, x=150)], "candidate": square(RED)}, "image-edit"),
        ({"source": clip(BLUE), "candidate": clip(RED)}, "video-edit"),
        ({"candidate": square(RED)}, "text-to-image"),
        ({"candidate": clip(RED)}, "text-to-video"),
        ({"source": square(RED, x=20), "candidate": clip(RED)}, "image-to-video"),
    ],
)
def test_each_task_is_told_from_the_media_and_a_good_result_is_kept(inputs, task):
    verdict = judge_of().score("Make the square red." if "edit" in task else "A red square.", **inputs)
    assert (verdict.task, verdict.decision, verdict.reason) == (task, "keep", "")


def test_every_source_reaches_the_model_labelled_and_in_order():
    judge = judge_of()
    judge.score("Put both squares together.", source=[square(BLUE), square(GREEN)], candidate=square(RED))
    [ask] = judge.model.asks
    request = 'The result was made for this request: "Put both squares together."'
    assert ask.prefix[0::2] == ["Source 1:", "Source 2:", "Result:", request]
    assert [tuple(part.frames[0][120, 60]) for part in ask.prefix[1::2]] == [BLUE, GREEN, RED]


def test_a_small_model_is_shown_one_picture_at_a_time():
    judge = judge_of(name="SmolVLM-other")
    verdict = judge.score("Make the square red.", source=clip(BLUE), candidate=clip(RED))
    assert verdict.decision == "keep", verdict.reason
    assert verdict.calibrated is False
    assert all(len(ask.prefix) == len(ask.prefix[0].frames) == 1 for ask in judge.model.asks)


@pytest.mark.parametrize("candidate", [square(BLUE), square(BLUE, size=200)], ids=["same", "resized"])
def test_the_source_handed_back_is_rejected_whatever_the_model_says(candidate):
    verdict = judge_of(lambda *_: 1.0).score(**MAKE_RED, candidate=candidate)
    assert verdict.decision == "reject"
    assert "The candidate is the source" in verdict.reason


@pytest.mark.parametrize(
    "candidate",
    [Image.new("RGB", (256, 256), RED), np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)],
    ids=["flat", "noise"],
)
def test_a_blank_is_rejected_whatever_the_model_says(candidate):
    verdict = judge_of(lambda *_: 1.0).score("A red square.", candidate=candidate)
    assert verdict.decision == "reject"
    assert by_criterion(verdict, "Visible Content").probability < 0.1


def test_a_change_outside_the_mask_is_damage():
    mask = np.zeros((256, 256), np.uint8)
    mask[85:165, 35:115] = 255
    damaged = square(RED)
    damaged.paste(GREEN, (160, 20, 240, 100))
    clean, harmed = (judge_of().score(**MAKE_RED, candidate=c, mask=mask) for c in (square(RED), damaged))
    [evidence] = by_criterion(harmed, "Unedited Content").evidence
    assert harmed.score < clean.score
    assert evidence.box == pytest.approx((160 / 256, 20 / 256, 240 / 256, 100 / 256), abs=0.03)


def test_a_failure_costs_one_sample_and_is_never_a_score(tmp_path):
    def answer(prefix, question):
        if "green" in question:
            raise ReplyError("the reply was cut off")
        return float("nan") if "pink" in question else 0.9

    prompts = ["A red square.", "A green square.", "A pink square."]
    samples = [Sample(prompt, square()) for prompt in prompts] + [Sample("A cat.", tmp_path / "gone.png")]
    good, *failed = judge_of(answer).score_batch(samples)
    assert good.decision == "keep"
    assert [(v.status, v.score, v.decision) for v in failed] == [("error", None, None)] * 3
    for verdict, cause in zip(failed, ["cut off", "not probabilities", "gone.png"], strict=True):
        assert cause in verdict.error


def test_an_expert_that_crashes_costs_one_sample(monkeypatch):
    monkeypatch.setattr(load_expert("content"), "check", lambda scene, rubric: 1 / 0)
    verdict = judge_of().score("A red square.", candidate=square())
    assert verdict.score is None
    assert "the content expert failed" in verdict.error


def test_answers_are_cached_by_content_and_failures_are_not():
    def refuse(*_):
        raise ReplyError("down")

    assert judge_of(refuse).score(**MAKE_RED, candidate=square(RED)).status == "error"
    first, again = judge_of().score(**MAKE_RED, candidate=square(RED)), judge_of()
    assert first.status == "ok"
    assert again.score(**MAKE_RED, candidate=np.asarray(square(RED))) == first
    assert again.model.asks == []


def test_own_rubrics_replace_the_writers_and_keep_their_labels():
    rubrics = ["Is it striped?", {"question": "Is it red?", "label": False}]
    verdict = judge_of().score(**MAKE_RED, candidate=square(RED), rubrics=rubrics)
    assert [(a.question, a.label) for a in verdict.rubrics] == [
        ("Is it striped?", None),
        ("Is it red?", False),
    ]
    with pytest.raises(UsageError, match="question"):
        judge_of().score(**MAKE_RED, candidate=square(RED), rubrics=[{"qestion": "?"}])


def test_own_rubrics_are_guarded_by_the_pre_checks():
    blank = Image.new("RGB", (256, 256))
    verdict = judge_of().score(
        "Remove the square.", source=square(), candidate=blank, rubrics=["Is it gone?"]
    )
    assert verdict.decision == "reject"
    assert [answer.criterion for answer in verdict.rubrics] == ["Custom", "Same Scene"]


def test_a_still_picture_is_no_video():
    frozen = Pixels([square()] * 8, fps=8)
    verdict = judge_of().score("红色的方块在移动", candidate=frozen)
    assert verdict.decision == "reject"
    assert "Every frame is the same" in verdict.reason


def test_a_slight_crop_is_neither_an_edit_nor_damage():
    def cropped(name):
        return Image.open(FOLDER / name).crop((8, 10, 504, 506))

    inputs = {"instruction": "Make the cup red.", "source": FOLDER / "cup.png"}
    lazy, honest = (judge_of().score(**inputs, candidate=cropped(n)) for n in ("cup.png", "cup-red.png"))
    assert by_criterion(lazy, "Visible Change").probability < 0.5
    assert by_criterion(honest, "Unedited Content").probability > 0.9


def test_damage_shows_under_a_change_of_tone():
    grey = Image.open(FOLDER / "cup.png").convert("L").convert("RGB")
    (blotted := grey.copy()).paste((0, 255, 0), (300, 300, 470, 470))
    inputs = {"instruction": "Make it black and white.", "source": FOLDER / "cup.png"}
    assert judge_of().score(**inputs, candidate=grey).decision == "keep"
    assert judge_of().score(**inputs, candidate=blotted).decision == "reject"


def test_a_mask_may_be_ones_but_not_empty():
    mask = np.zeros((256, 256), np.uint8)
    assert "all black" in judge_of().score(**MAKE_RED, candidate=square(RED), mask=mask).error
    mask[85:165, 35:115] = 1
    assert judge_of().score(**MAKE_RED, candidate=square(RED), mask=mask).decision == "keep"


def test_a_rubric_that_nothing_can_check_is_not_guessed():
    candidate = clip(RED, sound=np.sin(np.arange(24_000) / 5) / 3, sample_rate=16_000)
    judge = judge_of()
    verdict = judge.score("x", candidate=candidate, rubrics=["Is it red?", "Is the narration witty?"])
    assert verdict.decision == "review"
    assert verdict.rubrics[1].probability is None
    assert "Not checked" in verdict.reason
    assert [ask.questions for ask in judge.model.asks] == [["Is it red?"]]


def test_dropped_sound_fails_unless_the_editor_is_declared_silent():
    source = clip(BLUE, sound=np.sin(np.arange(24_000) / 5) / 3, sample_rate=16_000)
    inputs = {"instruction": "Make the square red.", "source": source, "candidate": clip(RED)}
    assert judge_of().score(**inputs).decision == "reject"
    assert judge_of(no_sound=True).score(**inputs).decision == "keep"


def test_stopping_at_a_failed_pre_check_shows_what_was_skipped():
    judge = judge_of()
    scene = judge._decode(Sample("Make the square red.", square(BLUE), [square(BLUE)]))
    [verdict] = judge.score_scenes([scene], stop_early=True)
    assert verdict.decision == "reject"
    assert by_criterion(verdict, "Attribute Change").note == "Skipped after a failed pre-check."
    assert judge.model.asks == []


def test_new_weights_apply_to_a_stored_verdict_without_the_model():
    judge = judge_of()
    stored = judge.score(**MAKE_RED, candidate=square(GREEN))
    steered = judge.with_formula({"Visual Editing": 20})
    assert steered.rescore(stored) == steered.score(**MAKE_RED, candidate=square(GREEN))
    assert steered.rescore(stored).score < stored.score
    with pytest.raises(UsageError, match="no category"):
        judge.with_formula({"Visual Edting": 2})


def test_compare_mirrors_when_swapped_and_ties_twins(tmp_path):
    rivals = [square(GREEN), square(RED), tmp_path / "gone.png", square(RED)]
    forward = judge_of().compare(**MAKE_RED, candidates=rivals)
    backward = judge_of().compare(**MAKE_RED, candidates=rivals[::-1])
    assert {r.index: r.rank for r in forward} == {1: 1, 3: 1, 0: 3, 2: None}
    assert {3 - r.index: r.rank for r in backward} == {r.index: r.rank for r in forward}
    assert forward[2].reason == "Is the square red? 0.05 against 0.90"


def test_braces_in_a_users_text_stay_text():
    judge = judge_of(name="SmolVLM-other")
    rubric = Rubric(question="?", criterion="Subject", shows="{instruction} {0.__class__} \\1")
    judge.score("secret", candidate=square(), rubrics=[rubric])
    assert judge.model.asks[0].questions == ["Does the image show {instruction} {0.__class__} \\1?"]


def test_single_is_the_model_alone():
    verdict = judge_of(setting="single").score(**MAKE_RED, candidate=square(RED))
    assert {found.source for answer in verdict.rubrics for found in answer.evidence} == {"model"}


def test_a_users_expert_joins_through_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "strict.py").write_text(
        "from sightcheck import Evidence\nVERSION = 1\n"
        "def check(scene, rubric):\n"
        "    assert rubric.label is None and scene.rubrics[0].label is None\n"
        "    return Evidence(source='x', probability=0.01, note='too red')\n"
    )
    (info := tmp_path / "strict-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: strict\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sightcheck.experts]\nstrict = strict\n")
    (tmp_path / "judge.toml").write_text(
        'format = 1\nextends = "default"\n[routes.mine]\ncriteria = ["Custom"]\nexperts = ["strict"]'
    )
    monkeypatch.syspath_prepend(tmp_path)
    judge = Judge.load(tmp_path, model=ScriptedModel())
    verdict = judge.score("x", candidate=square(), rubrics=[Rubric(question="Fine?", label=True)])
    assert verdict.rubrics[0].evidence[0] == Evidence(source="strict", probability=0.01, note="too red")
    assert verdict.decision == "reject"


class TestV4:
    LOOKS_FINE = json.dumps({"reasoning": "Nothing is amiss.", "answer": False})
    GLITCH = {"instruction": "Make the ball red.", "source": FOLDER / "ball.mp4"}

    def test_gap_review_adds_what_the_users_rubrics_left_out(self):
        judge = judge_of(setting="v4", name="SmolVLM-other")
        verdict = judge.score(
            "Make the square red and add a dog.",
            source=square(BLUE),
            candidate=square(RED),
            rubrics=["Is the square red?"],
        )
        assert [answer.shows for answer in verdict.rubrics] == ["", "a dog"]

    @pytest.mark.parametrize(("believe", "decision"), [("experts", "reject"), ("model", "keep")])
    def test_a_conflict_gets_a_close_look_and_then_the_arbiter(self, believe, decision):
        ruling = json.dumps({"reason": "I looked.", "believe": believe})
        judge = judge_of(lambda *_: 0.95, [self.LOOKS_FINE, self.LOOKS_FINE, ruling], setting="v4")
        verdict = judge.score(**self.GLITCH, candidate=FOLDER / "ball-red-glitch.mp4")
        steady = by_criterion(verdict, "Temporal Stability")
        assert verdict.decision == decision
        assert steady.note == f"The arbiter believed the {believe}: I looked."
        assert [found.source for found in steady.evidence] == ["glitch", "flicker", "model", "close look"]
        _, prompt = judge.model.prompts[0]
        shown = [part for part in prompt if isinstance(part, str) and part.startswith("Enlarged")]
        assert [label[-7:-3] for label in shown] == ["1.58", "1.67", "1.75"]

    def test_rivals_are_looked_at_on_the_same_rubrics(self):
        judge = judge_of(setting="v4", name="SmolVLM-other")
        ranking = judge.compare(**MAKE_RED, candidates=[square(RED), square(GREEN), square(BLUE)])
        looked = [
            [any(e.source == "close look" for e in a.evidence) for a in r.verdict.rubrics] for r in ranking
        ]
        assert looked[0] == looked[1] == looked[2]
        assert sum(looked[0]) == judge.folder.close_looks

    def test_a_close_look_with_no_usable_reply_is_an_error(self):
        verdict = judge_of(replies=["hm"] * 9, setting="v4").score(**MAKE_RED, candidate=square(RED))
        assert (verdict.status, verdict.score) == ("error", None)
