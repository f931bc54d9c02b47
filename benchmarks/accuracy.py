"""Agreement of the default judge with people, and with labels known by construction.

    python benchmarks/accuracy.py DATA [--only SET ...] [--methods] [--ship]

DATA holds the sets named in docs/accuracy.md. Whatever is fitted is scored out of fold, by group.
`--ship` also fits on all rows and writes the built-in judge's calibration.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import tomli_w
from learned import PROBE, with_learned_probe
from methods import compare_methods, without
from rated import (
    FOLDS,
    answer_bank,
    fixed_prompt_scores,
    out_of_fold,
    read_set,
    score_all,
    show,
    table,
    unseen,
    with_wrong_instructions,
)

from sightcheck import Judge
from sightcheck.align.calibrate import calibrate, with_calibration
from sightcheck.experts import expert_names
from sightcheck.judge.calibration import Pool
from sightcheck.judge.folder import BUILT_IN
from sightcheck.metrics import folds, interval, precision, recall, rival_accuracy, spearman
from sightcheck.metrics.threshold import choose_threshold

RATED = {"image-edits": "image-edit", "text-to-image": "text-to-image", "text-to-video": "text-to-video"}
SETS = [*RATED, "video-edits", "talking-heads"]
FROM_IMAGES = ["integration"]
"""The video edits are labelled by construction, which says nothing of how natural an edit looks."""
KEPT = Pool(bias=2.5, weights={"still-there-gain": 1.0, "still-matches-gain": 0.4})
"""Set by hand, as no rated instruction names a thing to keep: it is met unless the thing fades from view."""


def rated_set(judge: Judge, folder: Path) -> Judge:
    task, items = RATED[folder.name], read_set(folder)
    count = len(items)
    items = with_wrong_instructions(items)
    labelled = answer_bank(judge, task, items)
    judges, verdicts = out_of_fold(judge, task, items, labelled)
    fitted, methods = calibrate(judge, task, labelled), {}
    if task == "image-edit":
        methods["Without the learned probe"] = [verdict.score for verdict in verdicts[:count]]
        judges, verdicts, fitted = with_learned_probe(judge, items, labelled)

    rated, experts = items[:count], set(expert_names())
    ratings, groups = np.array([i.target for i in rated]), np.array([i.group for i in rated])
    methods = {
        "Default judge": [verdict.score for verdict in verdicts[:count]],
        **methods,
        "Without experts": [without(judges[n], verdicts[n], experts).score for n in range(count)],
        "One fixed prompt": fixed_prompt_scores([item.sample for item in rated]),
    }
    rows, held = [], unseen(rated)
    for name, found in methods.items():
        scores = np.array(found)
        pairs = "" if rated[0].sample.sources else f"{rival_accuracy(scores, ratings, groups):.2f}"
        whole = show(interval(spearman, groups, scores, ratings))
        rows.append([name, whole, show(interval(spearman, groups[held], scores[held], ratings[held])), pairs])
    table([f"{folder.name}, {count} rows", "Spearman", "On unseen groups", "Pair accuracy"], rows)

    decisions, usable = np.array([verdict.decision for verdict in verdicts]), ratings >= 0.7
    kinds = {"rated 0.7 or more": decisions[:count][usable], "rated lower": decisions[:count][~usable]}
    _decisions(kinds | {"wrong instruction": decisions[count:]})
    return fitted


def video_edits(judge: Judge, folder: Path, methods: bool) -> Judge:
    task, items = "video-edit", read_set(folder)
    judge = with_calibration(judge, task, judge.calibration("image-edit"))
    labelled = answer_bank(judge, task, items)
    judges, verdicts = out_of_fold(judge, task, items, labelled, FROM_IMAGES)
    _by_kind(items, verdicts, "real")

    groups, usable = np.array([i.group for i in items]), np.array([i.target > 0.5 for i in items])
    kept = {"Default thresholds": np.array([verdict.decision == "keep" for verdict in verdicts])}
    kept["--target-precision 0.85"] = chosen = np.zeros(len(items), bool)
    for train, held in folds(groups, FOLDS):
        lenient = judges[held[0]].with_formula(keep=0)
        found = [lenient.recalibrate(row.verdict) for row in labelled]
        scores, eligible = np.array([v.score for v in found]), np.array([v.decision == "keep" for v in found])
        train = train[eligible[train]]
        threshold = choose_threshold(scores[train], usable[train], 0.85, 0.95).value
        chosen[held] = eligible[held] & (scores[held] >= threshold)
    rows = [
        [name, *(show(interval(metric, groups, each, usable)) for metric in (precision, recall))]
        for name, each in kept.items()
    ]
    table([f"Kept, of {usable.mean():.0%} usable", "Precision", "Recall"], rows)

    for kind in ("real", "glitch"):
        answers = (a for i, v in zip(items, verdicts, strict=True) if i.kind == kind for a in v.rubrics)
        flagged = [e.probability < 0.5 for a in answers for e in a.evidence if e.source == "glitch"]
        print(f"Flagged for a glitch: {sum(flagged)} of {len(flagged)} {kind}.\n")
    if methods:
        compare_methods(items, judges, verdicts)
    return calibrate(judge, task, labelled, FROM_IMAGES)


def talking_heads(judge: Judge, folder: Path) -> None:
    items = read_set(folder)
    _by_kind(items, score_all(judge, [item.sample for item in items]), "kept")


def _by_kind(items, verdicts, good: str) -> None:
    scores, decisions = defaultdict(dict), defaultdict(list)
    for item, verdict in zip(items, verdicts, strict=True):
        scores[item.kind][item.group] = verdict.score
        decisions[item.kind].append(verdict.decision)
    held = {item.group for item, is_unseen in zip(items, unseen(items), strict=True) if is_unseen}

    def wins(kind: str, groups: set[str]) -> str:
        return f"{sum(scores[good][group] > scores[kind][group] for group in groups)} of {len(groups)}"

    rows = [[k, wins(k, set(scores[k])), wins(k, held & set(scores[k]))] for k in scores if k != good]
    table([f"`{good}` outscores", "Groups", "Unseen groups"], rows)
    _decisions(decisions)


def _decisions(kinds) -> None:
    names = ("keep", "review", "reject")
    table(["Rows", *names], [[kind, *map(list(found).count, names)] for kind, found in kinds.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--methods", action="store_true", help="also compare settings on the video edits")
    parser.add_argument("--ship", action="store_true")
    options = parser.parse_args()

    judge = Judge.load()
    for name in options.only:
        print(f"## {name}\n")
        if name in RATED:
            judge = rated_set(judge, options.data / name)
        elif name == "video-edits":
            judge = video_edits(judge, options.data / name, options.methods)
        else:
            talking_heads(judge, options.data / name)
    if options.ship:
        for task in ("image-edit", "video-edit"):
            judge.calibration(task).pools["kept"] = KEPT
        # No rated clips start from a picture, so they borrow the calibration of those that start from text.
        judge = with_calibration(judge, "image-to-video", judge.calibration("text-to-video"))
        fitted = tomli_w.dumps(judge.folder.calibration.model_dump(mode="json", exclude_defaults=True))
        header = "# Written by benchmarks/accuracy.py --ship. docs/accuracy.md says on what.\n"
        (BUILT_IN / "default" / "calibration.toml").write_text(header + fitted)
        probes, line = BUILT_IN / "default" / "probes.toml", f'yes = "{judge.folder.probes[PROBE].yes}"'
        probes.write_text(re.sub(rf"(?<=\[{PROBE}\]\n).*", line, probes.read_text()))


if __name__ == "__main__":
    main()
