"""The table and the curve of finished runs."""

import json
from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from recipes.flow_editor.experiment import WEIGHTS, curve_path
from recipes.flow_editor.scenes import PARTS

SHARES = {"success": "True success", "followed": "Named shape right", "preserved": "The rest preserved"}
ERRORS = [f"{part} error" for part in PARTS]

Curves = Mapping[tuple[float, int], list[dict[str, float]]]
"""By weight and seed."""


def report(folders: Mapping[int, Path], picture: Path) -> str:
    curves = {
        (weight, seed): [
            row for row in json.loads(curve_path(folder, weight).read_text()) if "success" in row
        ]
        for weight in WEIGHTS
        for seed, folder in folders.items()
    }
    draw(curves, picture)
    lines = [table(curves, list(folders)), ""]
    for seed, folder in folders.items():
        for judge, counts in json.loads((folder / "ranking.json").read_text()).items():
            share = "{right} of {pairs} pairs of rivals".format(**counts)
            lines.append(f"Seed {seed}: the {judge} puts a true success above a failure in {share}.")
    return "\n".join(lines)


def table(curves: Curves, seeds: list[int]) -> str:
    """The mean over seeds, then each seed's share."""
    editors = {"Pretrained": [curves[WEIGHTS[0], seed][0] for seed in seeds]}
    editors |= {f"Tuned, weight {w:g}": [curves[w, seed][-1] for seed in seeds] for w in WEIGHTS}
    rows = [["Editor", *SHARES.values(), *map(str.capitalize, ERRORS)]]
    rows.append(["---"] * len(rows[0]))
    for name, runs in editors.items():
        shares = ([100 * run[key] for run in runs] for key in SHARES)
        cells = [f"{fmean(each):.1f}% ({', '.join(f'{one:.1f}' for one in each)})" for each in shares]
        rows.append([name, *cells, *(f"{fmean(run[key] for run in runs):.3f}" for key in ERRORS)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw(curves: Curves, picture: Path) -> None:
    figure = Figure(figsize=(9, 3), layout="constrained")
    panels = figure.subplots(1, len(SHARES), sharey=True)
    styles = dict(zip(sorted({seed for _, seed in curves}), cycle(("-", "--", ":", "-."))))
    for panel, (key, title) in zip(panels, SHARES.items(), strict=True):
        for (weight, seed), curve in curves.items():
            points = [row["iteration"] for row in curve], [100 * row[key] for row in curve]
            label = f"weight {weight:g}, seed {seed}"
            panel.plot(*points, styles[seed], color=f"C{WEIGHTS.index(weight)}", label=label)
        panel.set(title=title, xlabel="Iteration", ylim=(0, 101))
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("% of held-out scenes")
    panels[-1].legend(loc="lower right")
    figure.savefig(picture, dpi=90)
