"""The library at inference, with a scripted model and a scripted server."""

import itertools
import json
import threading

import pytest
from pictures import BLUE, GREEN, RED, redness, square
from scripted import ScriptedModel
from scripted_server import ScriptedServer

from sightcheck import Judge, Pixels, Sample, Verdict
from sightcheck.errors import UsageError
from sightcheck.judge import close_look, orchestrator
from sightcheck.rubrics import Entry, Library

LIBRARY = Library(
    entries={
        "shades": Entry(kind="skill", description="For colours.", body="Pink is not red."),
        "weather": Entry(kind="skill", description="For weather.", body="Rain is wet."),
        "colour": Entry(
            kind="tool",
            description="Names colours.",
            body="Use it on squares.",
            system_prompt="Name the colour.",
        ),
    }
)
MAKE_RED = {"instruction": "Make the square red.", "source": square(BLUE), "rubrics": ["Is the square red?"]}
REQUEST = 'The result was made for this request: "Make the square red."'


def text_of(parts):
    return " ".join(part for part in parts if isinstance(part, str))


def colours_in(parts):
    return [tuple(part.frames[0][120, 60]) for part in parts if not isinstance(part, str)]


def trusts_the_tool(prefix, question):
    return 0.9 if '"colour": "red"' in text_of(prefix) else 0.1


class Librarian(ScriptedModel):
    """It selects a Skill and the Tool, and as the Tool it looks at the pixels."""

    def __init__(self, selection='{"entries": ["shades", "colour"]}', report=None, name="scripted"):
        super().__init__(trusts_the_tool, name=name)
        self.selection, self.report = selection, report

    def generate(self, prompt, *, system="", max_tokens=1024):
        self.prompts.append((system, prompt))
        if system == orchestrator.SELECT:
            return self.selection
        return self.report or json.dumps({"colour": "red" if redness(prompt) else "other"})

    @property
    def selections(self):
        return [prompt for system, prompt in self.prompts if system == orchestrator.SELECT]


def judge_of(model=None, library=LIBRARY, **options):
    judge = Judge.load(model=model, **options)
    return judge.with_folder(judge.folder.changed(library=library))


def test_skills_come_before_the_media_and_findings_after():
    judge = judge_of(Librarian())
    verdict = judge.score(**MAKE_RED, candidate=square(RED))
    [ask] = judge.model.asks
    assert "Pink is not red." in ask.prefix[0]
    assert "Rain" not in text_of(ask.prefix)
    assert ask.prefix[1:-1:2] == ["Source:", "Result:", REQUEST]
    assert '{"colour": {"colour": "red"}}' in ask.prefix[-1]
    assert verdict.model_dump()["library"] == {
        "colour": {"kind": "tool", "findings": {"colour": "red"}},
        "shades": {"kind": "skill"},
    }


def test_a_tool_gets_the_pixels_and_its_own_steps():
    judge = judge_of(Librarian())
    judge.score(**MAKE_RED, candidate=square(GREEN))
    _, (system, prompt) = judge.model.prompts
    assert system.startswith("Name the colour.")
    assert "Use it on squares." in system
    assert colours_in(prompt) == [BLUE, GREEN]


def test_a_tool_whose_conditions_do_not_hold_adds_nothing():
    judge = judge_of(Librarian(report='{"applies": false, "colour": "red"}'))
    verdict = judge.score(**MAKE_RED, candidate=square(RED))
    assert verdict.library["colour"].findings == {}
    assert orchestrator.FINDINGS not in text_of(judge.model.asks[0].prefix)


def test_rivals_share_one_selection_that_saw_no_candidate():
    judge = judge_of(Librarian())
    judge.compare(**MAKE_RED, candidates=[square(GREEN), square(RED)])
    [selection] = judge.model.selections
    assert colours_in(selection) == [BLUE]
    first, second = (ask.prefix for ask in judge.model.asks)
    assert first[0] == second[0]


def test_rival_clips_of_different_lengths_share_a_selection():
    def clip(colour, frames):
        return Pixels([square(colour, x=20 + 2 * n) for n in range(frames)], fps=8)

    judge = judge_of(Librarian())
    ranked = judge.compare(**MAKE_RED | {"source": clip(BLUE, 16)}, candidates=[clip(RED, 16), clip(RED, 7)])
    assert [entry.verdict.status for entry in ranked] == ["ok", "ok"]
    assert len(judge.model.selections) == 1


def test_swapping_rivals_mirrors_the_ranking_and_its_reasons(tmp_path, monkeypatch):
    def compare(*colours):
        monkeypatch.setenv("SIGHTCHECK_CACHE", str(tmp_path / str(colours)))
        return judge_of(Librarian()).compare(**MAKE_RED, candidates=[square(colour) for colour in colours])

    forth, back = compare(GREEN, RED), compare(RED, GREEN)
    assert [entry.index for entry in forth] == [1, 0]
    assert [entry.model_copy(update={"index": 1 - entry.index}) for entry in back] == forth
    assert forth[1].reason == "Is the square red? 0.10 against 0.90"
    assert forth[1].verdict.library["colour"].findings == {"colour": "other"}
    assert [entry.rank for entry in compare(RED, RED)] == [1, 1]


@pytest.mark.parametrize(
    "script",
    [
        {"selection": "The first one."},
        {"selection": "{}"},
        {"selection": '{"entries": ["invented"]}'},
        {"report": "It is red."},
        {"report": "{}"},
        {"report": '{"redness": NaN}'},
        pytest.param({"report": f'{{"red": {"[" * 198}{"]" * 198}}}'}, id="too deep to store"),
        {"report": '<think>Perhaps {"colour": "red"}, but'},
    ],
    ids=str,
)
def test_an_unreadable_reply_is_an_error_and_never_a_tie(script):
    ranked = judge_of(Librarian(**script)).compare(**MAKE_RED, candidates=[square(GREEN), square(RED)])
    assert [(entry.rank, entry.verdict.score) for entry in ranked] == [(None, None)] * 2
    assert "no usable JSON" in ranked[0].reason


def test_what_was_used_survives_json_and_rescoring():
    judge = judge_of(Librarian())
    verdict = judge.score(**MAKE_RED, candidate=square(RED))
    stored = Verdict.model_validate_json(verdict.model_dump_json())
    assert stored == verdict == judge.recalibrate(stored)
    assert judge.with_formula(keep=0.99).rescore(stored).library == verdict.library != {}


def test_replies_are_cached_and_a_changed_skill_is_asked_again():
    judge_of(Librarian()).score(**MAKE_RED, candidate=square(RED))
    stricter = LIBRARY.entries["shades"].model_copy(update={"body": "Only scarlet is red."})
    judge = judge_of(Librarian(), Library(entries=LIBRARY.entries | {"shades": stricter}))
    judge.score(**MAKE_RED, candidate=square(RED))
    assert (len(judge.model.prompts), len(judge.model.asks)) == (0, 1)
    assert judge.evidence_fingerprint != judge_of(Librarian()).evidence_fingerprint


@pytest.mark.parametrize(("library", "calls"), [(Library(), 0), (LIBRARY, 1)], ids=["empty", "none selected"])
def test_without_entries_the_prefix_is_the_media_alone(library, calls):
    judge = judge_of(Librarian('{"entries": []}'), library)
    verdict = judge.score(**MAKE_RED, candidate=square(RED))
    assert judge.model.asks[0].prefix[0::2] == ["Source:", "Result:", REQUEST]
    assert len(judge.model.prompts) == calls
    assert "library" not in verdict.model_dump()


def test_a_one_picture_model_is_refused_a_library():
    with pytest.raises(UsageError, match="cannot follow this judge's Skills and Tools"):
        judge_of(Librarian(name="SmolVLM-other")).score(**MAKE_RED, candidate=square(RED))


class TestOnAServer:
    @staticmethod
    def step(call):
        first = call.body["messages"][0]
        system = first["content"] if first["role"] == "system" else None
        known = {None: "ask", orchestrator.SELECT: "select", close_look.SYSTEM: "look"}
        return known.get(system) or ("tool" if orchestrator.RUN in system else "write")

    def test_a_batch_takes_each_step_together_and_keeps_its_order(self):
        samples = [Sample(f"A square, take {n}.", square(RED, x=20 + n)) for n in range(3)]
        everyone = threading.Barrier(len(samples), timeout=20)

        def script(call):
            if (step := self.step(call)) == "ask":
                return 0.8
            everyone.wait()  # it opens only when all the samples' requests are in flight
            take = json.dumps(call.content).partition("take ")[2][:1]
            rubric = {"criterion": "Whole Prompt", "question": f"Is it a square, take {take}?"}
            replies = {
                "write": {"rubrics": [rubric]},
                "select": {"entries": ["colour"]},
                "tool": {"take": take},
                "look": {"reasoning": "Fine.", "answer": True},
            }
            return json.dumps(replies[step])

        with ScriptedServer(script) as server:
            judge = judge_of(base_url=server.url, writer="model", setting="v4")
            verdicts = judge.score_batch(samples)
        assert [verdict.error for verdict in verdicts] == [""] * 3
        assert {self.step(call) for call in server.calls} == {"write", "select", "tool", "ask", "look"}
        assert [verdict.library["colour"].findings["take"] for verdict in verdicts] == ["0", "1", "2"]

    def test_rivals_agree_and_twins_tie_though_the_server_never_repeats_itself(self):
        count = itertools.count()

        def script(call):
            step, n = self.step(call), next(count)
            if step == "ask":
                return 0.5 + n / 100
            return json.dumps(
                {"entries": ["colour", ["shades", "weather"][n % 2]]} if step == "select" else {"n": n}
            )

        with ScriptedServer(script, latency=0.05) as server:
            rivals = [square(RED), square(GREEN), square(RED)]
            ranked = judge_of(base_url=server.url).compare(**MAKE_RED, candidates=rivals)
        first, other, twin = (entry.verdict for entry in sorted(ranked, key=lambda entry: entry.index))
        assert first == twin != other
        assert first.library.keys() == other.library.keys()
        assert [self.step(call) for call in server.calls].count("select") == 1

    def test_one_sample_s_bad_reply_spares_the_others(self):
        def script(call):
            if self.step(call) == "ask":
                return 0.8
            return "Hm." if "cursed" in json.dumps(call.content) else '{"entries": ["shades"]}'

        with ScriptedServer(script) as server:
            samples = [Sample(f"A {word} square.", square(RED)) for word in ("red", "cursed", "plain")]
            verdicts = judge_of(base_url=server.url).score_batch(samples)
        assert [verdict.status for verdict in verdicts] == ["ok", "error", "ok"]
