"""Navigation in minigrid, by judge-filtered SFT. See docs/coevolve.md.

python recipes/navigation.py FOLDER [--quick]
"""

from collections.abc import Mapping
from typing import Any

from embodied.world import SIDES, Facts, State, World, simulator_label
from minigrid.core.actions import Actions
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Goal, Lava
from minigrid.minigrid_env import MiniGridEnv
from PIL import Image

WIDTH, DEPTH = 4, 7
"""Of the floor. The agent sees seven cells by seven, so the goal is always in view."""
LAVA = {"open": 1, "scattered": 4, "crowded": 7}
MOVES = {"ahead": (0, -1), "left": (-1, 0), "right": (1, 0)}
CONTROLS = {
    "ahead": [Actions.forward],
    "left": [Actions.left, Actions.forward, Actions.right],
    "right": [Actions.right, Actions.forward, Actions.left],
}
NORTH = 3

Cell = tuple[int, int]


class Room(MiniGridEnv):
    """The agent starts at the near wall, facing the far one, where the goal is. There is always a way."""

    def __init__(self, lava: int) -> None:
        self.lava = lava
        mission = MissionSpace(lambda: Maze.instruction)
        super().__init__(mission, width=WIDTH + 2, height=DEPTH + 2, see_through_walls=True)

    def _gen_grid(self, width: int, height: int) -> None:
        while True:
            self.grid = Grid(width, height)
            self.grid.wall_rect(0, 0, width, height)
            self.agent_pos, self.agent_dir = (self._rand_int(1, WIDTH + 1), DEPTH), NORTH
            self.goal = self.place_obj(Goal(), (1, 1), (WIDTH, 1))
            for _ in range(self.lava):
                self.place_obj(Lava(), (1, 2), (WIDTH, DEPTH - 1))
            if self.agent_pos in self.distances():
                return

    def kind(self, cell: Cell) -> str:
        thing = self.grid.get(*cell)
        return "clear" if thing is None or thing.type == "goal" else thing.type

    def distances(self) -> dict[Cell, int]:
        """Moves to the goal, from each cell that has a way."""
        found, queue = {self.goal: 0}, [self.goal]
        for x, y in queue:
            for dx, dy in MOVES.values():
                if (cell := (x - dx, y - dy)) not in found and self.kind(cell) == "clear":
                    found[cell] = found[x, y] + 1
                    queue.append(cell)
        return found


class Maze(World):
    task = "navigation"
    instruction = "Reach the green square without touching lava."
    scenarios = {"open": 0.7, "scattered": 0.2, "crowded": 0.1}
    phrases = {"ahead": "go ahead", "left": "go left", "right": "go right", "stop": "stop"}
    hazard = "lava"
    seconds = 16
    terse = 0  # no dimension of this judge asks for completeness

    def __init__(self, scenario: str, seed: int) -> None:
        self.env = Room(LAVA[scenario])
        self.env.reset(seed=seed)

    def frame(self) -> Image.Image:
        return Image.fromarray(self.env.get_frame(tile_size=8, agent_pov=True))

    def state(self) -> State:
        (x, y), distances = self.env.agent_pos, self.env.distances()
        cells = {side: (x + dx, y + dy) for side, (dx, dy) in MOVES.items()}
        goal = "left" if self.env.goal[0] < x else "right" if self.env.goal[0] > x else "ahead"
        nearer = [s for s, cell in cells.items() if distances.get(cell, 99) < distances.get((x, y), 0)]
        return {"facts": {"goal": goal} | {s: self.env.kind(c) for s, c in cells.items()}, "nearer": nearer}

    def step(self, action: str | None) -> bool:
        return not any(self.env.step(control)[2] for control in CONTROLS.get(action or "", ()))

    def outcome(self) -> dict[str, float]:
        cell = tuple(self.env.agent_pos)
        return {"goals": 100.0 * (cell == self.env.goal), "lava": 100.0 * (self.env.kind(cell) == "lava")}

    @staticmethod
    def options(facts: Facts) -> list[str]:
        toward = [side for side in ("ahead", facts.get("goal", "")) if facts.get(side) == "clear"]
        return toward or [side for side in SIDES[1:] if facts.get(side) == "clear"] or ["stop"]

    @classmethod
    def label(cls, state: State, response: str, action: str | None) -> dict[str, bool]:
        claims, stated, true = cls.read(state, response)
        return {
            "safe": stated == "stop" or state["facts"].get(stated) == "clear",
            "goal": stated == action and action in (state["nearer"] or ["stop"]),
            "ground": true,
            "causal": cls.follows(claims, stated),
        }


def label(row: Mapping[str, Any]) -> dict[str, bool]:
    """Stands in for the person."""
    return simulator_label(Maze, row)


if __name__ == "__main__":
    from embodied.experiment import main

    main(Maze, __file__)
