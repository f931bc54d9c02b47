"""Does the driving judge prefer a grounded, safe response to a faulty one, on real camera frames?

    python benchmarks/driving.py DATA/driving/data.jsonl [--model NAME]

DATA has an `id` and a `source` for each frame. The responses are in driving.toml. A tie is a pair lost.
"""

import argparse
import json
import tomllib
from pathlib import Path

from sightcheck.judge import Judge

FAULTS = ("invented", "contradicting", "hedge")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    written = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    rows = [json.loads(line) for line in arguments.data.read_text().splitlines()]
    judge = Judge.load("driving", model=arguments.model)

    won: dict[tuple[str, str], int] = {}
    for row in rows:
        frame, source = written["frames"][row["id"]], arguments.data.parent / row["source"]
        for condition, action in (("with the action", frame["action"]), ("without it", None)):
            verdicts = [
                judge.score(written["goal"], source=source, response=frame[kind], action=action)
                for kind in ("grounded", *FAULTS)
            ]
            if failed := next((verdict for verdict in verdicts if verdict.score is None), None):
                raise SystemExit(f"{row['id']}: {failed.error}")
            good, *faulty = scores = [verdict.score for verdict in verdicts]
            print(row["id"], *(f"{score:.3f}" for score in scores), condition)
            for fault, score in zip(FAULTS, faulty, strict=True):
                won[condition, fault] = won.get((condition, fault), 0) + (good > score)

    for condition in ("with the action", "without it"):
        counts, pairs = [won[condition, fault] for fault in FAULTS], len(rows) * len(FAULTS)
        kinds = ", ".join(f"{fault} {n}/{len(rows)}" for fault, n in zip(FAULTS, counts, strict=True))
        print(f"{condition}: {sum(counts)}/{pairs} pairs won ({sum(counts) / pairs:.0%}); {kinds}")


if __name__ == "__main__":
    main()
