import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from random import Random

import pytest

from sightcheck.responses import agreement, read_response

RECIPES = Path(__file__).parents[2] / "recipes"
WORLDS = {"driving": "Highway", "navigation": "Maze"}


@pytest.fixture(params=WORLDS)
def world(request, monkeypatch):
    monkeypatch.syspath_prepend(RECIPES)
    monkeypatch.setenv("SDL_VIDEODRIVER", "offscreen")
    return getattr(import_module(request.param), WORLDS[request.param])


def test_the_simulator_passes_a_careful_response_and_fails_a_blind_one(world):
    hard = list(world.scenarios)[-1]
    states = (world(hard, seed).state() for seed in range(50))
    state = next(each for each in states if each["facts"]["ahead"] == world.hazard)
    facts, blind = state["facts"], state["facts"] | {"ahead": "clear"}
    action = (state.get("nearer") or world.options(facts))[0]
    onward = next(iter(world.phrases))

    def failed(facts, stated, taken):
        return {name for name, met in world.label(state, world.say(facts, stated), taken).items() if not met}

    assert failed(facts, action, action) <= {"causal"}  # a detour may be right for a reason out of sight
    assert failed(facts, action, onward) & {"match", "goal"}
    assert failed(blind, onward, onward) >= {"safe", "ground"}
    assert not any(world.label(state, "", None).get(name) for name in ("safe", "ground", "causal"))


def test_the_judge_reads_each_action_as_the_simulator_does(world):
    facts = dict.fromkeys(("ahead", "left", "right"), "clear")
    for stated in world.phrases:
        moves = read_response(world.say(facts, stated)).moves
        assert [taken for taken in world.phrases if agreement(moves, taken) > 0.5] == [stated]


def test_an_episode_follows_from_its_seed(world):
    def play():
        episode, random = world(list(world.scenarios)[-1], 3), Random(0)
        episode.step(episode.demonstrate(random)[1])
        return episode.frame().tobytes(), episode.state()

    assert play() == play()
    assert len(set(play()[0])) > 3


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS)
def test_the_quick_setting_runs_every_arm(name, tmp_path):
    command = [sys.executable, RECIPES / f"{name}.py", tmp_path, "--quick"]
    table = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout
    results = {(row := json.loads(path.read_text()))["arm"]: row for path in tmp_path.glob("seed-0/*.json")}
    assert results.keys() == {"full loop", "fixed judge", "random curriculum", "labels up front"}
    assert all(f"| {arm} | 0 |" in table for arm in results)
    assert results["full loop"]["labels"] > results["fixed judge"]["labels"]
    assert (tmp_path / "seed-0/full-loop/report.html").exists()
    pool, held = ({each.read_bytes() for each in tmp_path.glob(f"{n}/*.png")} for n in ("pool", "held_out"))
    assert held and not pool & held
