"""The table and the curve of finished runs."""

import json
from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure
from safetensors.torch import load_model

from recipes.flow_editor.editor import Editor
from recipes.flow_editor.experiment import WEIGHTS, Sizes, curve_path, editor_path, held_out_edits

SHARES = {"success": "True success", "followed": "Named shape right", "preserved": "The rest preserved"}
OTHER_TOLERANCES = (0.1, 0.19)
"""The first shows an exaggerated colour. The second is just short of halfway to another paint."""

Curves = Mapping[tuple[float, int], list[dict[str, float]]]
"""By weight and seed."""


def report(folders: Mapping[int, Path], sizes: Sizes, picture: Path) -> str:
    curves = {
        (weight, seed): [
            row for row in json.loads(curve_path(folder, weight).read_text()) if "success" in row
        ]
        for weight in WEIGHTS
        for seed, folder in folders.items()
    }
    draw(curves, picture)
    lines = [table(folders, sizes), ""]
    for seed, folder in folders.items():
        for judge, counts in json.loads((folder / "ranking.json").read_text()).items():
            share = "{right} of {pairs} pairs of rivals".format(**counts)
            lines.append(f"Seed {seed}: the {judge} puts a true success above a failure in {share}.")
    return "\n".join(lines)


def table(folders: Mapping[int, Path], sizes: Sizes) -> str:
    """The mean over seeds, then each seed's share."""
    rows = [["Editor", *SHARES.values(), *(f"Success within {limit}" for limit in OTHER_TOLERANCES)]]
    rows.append(["---"] * len(rows[0]))
    for weight in (None, *WEIGHTS):
        runs = [percentages(editor_path(folder, weight), seed, sizes) for seed, folder in folders.items()]
        columns = zip(*runs, strict=True)
        cells = [f"{fmean(each):.1f} ({', '.join(f'{one:.1f}' for one in each)})" for each in columns]
        rows.append(["Pretrained" if weight is None else f"Tuned, weight {weight:g}", *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def percentages(path: Path, seed: int, sizes: Sizes) -> list[float]:
    load_model(editor := Editor(), path)
    scenes, edits = held_out_edits(editor, seed, sizes)
    measured, worst = scenes.measure(edits), scenes.errors(edits).amax(dim=1)
    right = [*(measured[key] for key in SHARES), *(worst < limit for limit in OTHER_TOLERANCES)]
    return [100 * each.float().mean().item() for each in right]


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
    figure.legend(handles=panels[0].lines, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(picture, dpi=90)
