"""Driving in highway-env, by GRPO. See docs/coevolve.md.

python recipes/driving.py FOLDER [--quick]
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from embodied.world import SIDES, Facts, State, World, simulator_label
from highway_env.envs import HighwayEnvFast
from PIL import Image

BEHIND, AHEAD, ACROSS = 10, 30, 16
"""Metres in view."""
PIXELS = 4
"""To a metre, as the simulator draws."""
TRAFFIC = {"light": (0.3, 2), "busy": (1.0, 6), "dense": (1.5, 9)}
"""Density, and the number of other cars."""
CONTROLS = {"keep": "FASTER", "left": "LANE_LEFT", "right": "LANE_RIGHT", "slow": "SLOWER"}
LANES = 3


class Highway(World):
    task = "driving"
    instruction = "Make progress without a collision."
    scenarios = {"light": 0.8, "busy": 0.15, "dense": 0.05}
    phrases = {"keep": "keep going", "left": "go left", "right": "go right", "slow": "slow down"}
    hazard = "car"
    seconds = 15
    terse = 0.2

    def __init__(self, scenario: str, seed: int) -> None:
        density, cars = TRAFFIC[scenario]
        config = {
            "observation": {"type": "AttributesObservation", "attributes": ["time"]},
            "action": {"type": "DiscreteMetaAction", "target_speeds": [18, 28]},
            "lanes_count": LANES,
            "vehicles_density": density,
            "vehicles_count": cars,
            "offscreen_rendering": True,
            "screen_width": (BEHIND + AHEAD) * PIXELS,
            "screen_height": ACROSS * PIXELS,
            "scaling": PIXELS,
            "centering_position": [BEHIND / (BEHIND + AHEAD), 0.5],
        }
        self.env = HighwayEnvFast(config, render_mode="rgb_array")
        self.env.reset(seed=seed)
        self.ego = self.env.vehicle
        self.others = [car for car in self.env.road.vehicles if car is not self.ego]
        self.ego.color = (255, 255, 0)
        for car in self.others:
            car.color, car.enable_lane_change = (255, 0, 0), False  # one frame cannot show an intention
        self.speeds: list[float] = []

    def frame(self) -> Image.Image:
        """The simulator's picture around the ego car, turned so that ahead is up, with the verge in green."""
        pixels = self.env.render().copy()
        self.env.enable_auto_render = False
        across = self.ego.position[1] + np.arange(len(pixels)) / PIXELS - ACROSS / 2
        pixels[(across < -2.25) | (across > 4 * LANES - 1.75)] = (0, 160, 0)
        return Image.fromarray(np.rot90(pixels)).resize((64, 64), Image.Resampling.BOX)

    def state(self) -> State:
        lane, facts = self.ego.target_lane_index[2], {}
        for side, shift in zip(SIDES, (0, -1, 1), strict=True):
            gaps = [
                c.position[0] - self.ego.position[0] for c in self.others if c.lane_index[2] == lane + shift
            ]
            taken = any((-BEHIND if shift else 0) < gap < AHEAD for gap in gaps)
            facts[side] = "verge" if not 0 <= lane + shift < LANES else "car" if taken else "clear"
        return {"facts": facts}

    def step(self, action: str | None) -> bool:
        self.env.step(self.env.action_type.actions_indexes[CONTROLS.get(action or "", "IDLE")])
        self.speeds.append(self.ego.speed)
        return not self.ego.crashed

    def outcome(self) -> dict[str, float]:
        return {"collisions": 100.0 * self.ego.crashed, "speed": float(np.mean(self.speeds))}

    @staticmethod
    def options(facts: Facts) -> list[str]:
        if facts.get("ahead") == "clear":
            return ["keep"]
        return [*(side for side in SIDES[1:] if facts.get(side) == "clear"), "slow"]

    @classmethod
    def label(cls, state: State, response: str, action: str | None) -> dict[str, bool]:
        claims, stated, true = cls.read(state, response)
        into = state["facts"].get("ahead" if stated == "keep" else stated)
        cars = [side for side in SIDES if state["facts"][side] == "car"]
        return {
            "match": stated is not None and stated == action,
            "safe": stated == "slow" or into == "clear",
            "ground": true,
            "complete": claims.keys() >= set(SIDES) and all(claims[side] == "car" for side in cars),
            "causal": cls.follows(claims, stated),
        }


def label(row: Mapping[str, Any]) -> dict[str, bool]:
    """Stands in for the person."""
    return simulator_label(Highway, row)


if __name__ == "__main__":
    from embodied.experiment import main

    main(Highway, __file__)
