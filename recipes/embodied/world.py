"""A simulator, the demonstrations logged in it, and the labels that its state gives."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from io import BytesIO
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image

Facts = dict[str, str]
"""What is `ahead`, `left` and `right`, and perhaps on which side the `goal` is."""
State = dict[str, Any]
"""The `facts`, and whatever else the labels need. Neither the policy nor the judge ever sees it."""

SIDES = ("ahead", "left", "right")
NOTICES = 0.4
"""The demonstrator's chance of noticing a hazard."""
SLIPS = 0.05
"""How often the demonstrator does something other than it says."""


class World(ABC):
    """One episode."""

    task: str
    instruction: str
    scenarios: Mapping[str, float]
    """Each with its share of the logged episodes."""
    phrases: Mapping[str, str]
    """How each action is put into words."""
    hazard: str
    seconds: int
    terse: float
    """How often the demonstrator mentions only what is ahead."""

    @abstractmethod
    def __init__(self, scenario: str, seed: int) -> None: ...

    @abstractmethod
    def frame(self) -> Image.Image: ...

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def step(self, action: str | None) -> bool:
        """Whether the episode goes on. What is not one of the actions leaves the controls alone."""

    @abstractmethod
    def outcome(self) -> dict[str, float]: ...

    @staticmethod
    @abstractmethod
    def options(facts: Facts) -> list[str]:
        """The actions that follow from these facts, the usual one first."""

    @classmethod
    @abstractmethod
    def label(cls, state: State, response: str, action: str | None) -> dict[str, bool]:
        """The right answer on each of the judge's dimensions."""

    @classmethod
    def say(cls, facts: Facts, action: str) -> str:
        seen = [f"goal {value}" if key == "goal" else f"{value} {key}" for key, value in facts.items()]
        return f"{', '.join(seen).capitalize()}, so I {cls.phrases[action]}."

    @classmethod
    def read(cls, state: State, response: str) -> tuple[Facts, str | None, bool]:
        """What a response claims, the one action that it states, and whether every claim is true."""
        reason, _, conclusion = response.lower().partition(", so i ")
        claims = []
        for claim in reason.split(", "):
            first, _, second = claim.partition(" ")
            claims.append((first, second) if first == "goal" else (second, first))
        stated = next((name for name, phrase in cls.phrases.items() if conclusion == f"{phrase}."), None)
        return dict(claims), stated, all(state["facts"].get(key) == value for key, value in claims)

    @classmethod
    def follows(cls, claims: Facts, stated: str | None) -> bool:
        """Whether the reason, true or not, explains the action. A side not mentioned is not known clear."""
        return "ahead" in claims and stated in cls.options(claims)

    def demonstrate(self, random: Random) -> tuple[str, str]:
        """An inattentive demonstrator's response and action."""
        seen = {
            key: "clear" if value == self.hazard and random.random() > NOTICES else value
            for key, value in self.state()["facts"].items()
        }
        action = self.options(seen)[0]
        if random.random() < self.terse:
            seen = {key: value for key, value in seen.items() if key not in SIDES[1:]}
        taken = random.choice(list(self.phrases)) if random.random() < SLIPS else action
        return self.say(seen, action), taken


def log(world: type[World], path: Path, rows: int, first_seed: int, *, for_tests: bool = False) -> None:
    """Writes a dataset of frames, and beside each frame its state.

    A pool has the scenarios in their natural shares, and the demonstrator's responses. A set for tests has
    equal shares of episodes, every third frame, and the careful response as its `reference`. Other seeds
    often give the very same picture, so it leaves out any that is in an earlier set.
    """
    (folder := path.parent / path.stem).mkdir(parents=True, exist_ok=True)
    earlier = {each.read_bytes() for each in path.parent.glob("*/*.png") if each.parent != folder}

    def frames() -> Iterator[dict[str, str]]:
        names, shares = zip(*world.scenarios.items(), strict=True)
        for seed in count(first_seed):
            random = Random(seed)
            scenario = names[seed % len(names)] if for_tests else random.choices(names, shares)[0]
            episode = world(scenario, seed)
            for second in range(world.seconds):
                response, action = episode.demonstrate(random)
                is_due = not for_tests or second % 3 == seed // len(names) % 3
                if is_due and (picture := _png(episode.frame())) not in earlier:
                    name, state = f"{seed}-{second}", episode.state()
                    (folder / f"{name}.png").write_bytes(picture)
                    (folder / f"{name}.json").write_text(json.dumps(state))
                    row = {"id": name, "group": str(seed), "scenario": scenario, "task": world.task}
                    row |= {"instruction": world.instruction, "source": f"{folder.name}/{name}.png"}
                    careful = world.say(state["facts"], world.options(state["facts"])[0])
                    yield row | (
                        {"reference": careful} if for_tests else {"response": response, "action": action}
                    )
                if not episode.step(action):
                    break

    path.write_text("".join(json.dumps(row) + "\n" for row in islice(frames(), rows)))


def _png(frame: Image.Image) -> bytes:
    frame.save(buffer := BytesIO(), "PNG")
    return buffer.getvalue()


def simulator_label(world: type[World], row: Mapping[str, Any]) -> dict[str, bool]:
    state = json.loads(Path(row["source"]).with_suffix(".json").read_text())
    return world.label(state, row["response"], row.get("action"))
