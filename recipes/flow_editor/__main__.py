"""Tune a small flow-matching editor by Flow-GRPO, with a student as the reward. See docs/flow-grpo.md."""

import argparse
import json
import logging
from dataclasses import asdict
from pathlib import Path

from recipes.flow_editor.experiment import QUICK, Sizes, log, run
from recipes.flow_editor.report import report
from sightcheck.coevolve.state import write_whole


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m recipes.flow_editor", description=__doc__)
    parser.add_argument("folder", type=Path, help="for all that it makes; name it again to resume")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1], metavar="SEED")
    parser.add_argument("--quick", action="store_true", help="every stage, too briefly to learn anything")
    options = parser.parse_args(arguments)
    if min(options.seeds) < 0:
        parser.error("a seed cannot be negative")

    sizes, record = QUICK if options.quick else Sizes(), options.folder / "sizes.json"
    if record.exists() and json.loads(record.read_text()) != asdict(sizes):
        parser.error(f"{options.folder} holds a run of other sizes. Name a new folder.")
    write_whole(record, json.dumps(asdict(sizes)))

    folders = {seed: options.folder / f"seed-{seed}" for seed in options.seeds}
    for seed, folder in folders.items():
        run(folder, seed, sizes)
    print(report(folders, sizes, options.folder / "curve.png"))


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    log.setLevel(logging.INFO)
    main()
