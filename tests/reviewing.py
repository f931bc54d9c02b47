"""Made-up results to review."""

from datasets_for_runs import grey, write_rows

from sightcheck.runs import Dataset, Result
from sightcheck.serve.review import choose
from sightcheck.types import Answer, Evidence, Verdict


def said(score, criterion="Count", findings=(), judge="first"):
    evidence = [Evidence(source="probe", probability=p) for p in findings]
    rubrics = [
        Answer(question="Is it so?", criterion=criterion, probability=score, evidence=evidence),
        Answer(question="Is it sharp?", criterion="Sharpness", probability=1.0),
    ]
    decision = "keep" if score >= 0.6 else "review" if score >= 0.5 else "reject"
    return Verdict(status="ok", score=score, decision=decision, rubrics=rubrics, judge=judge).model_dump()


def result(name, score, verdict=None, **more):
    row = {"id": name, "instruction": f"Draw {name}", "candidate": f"{name}.png"}
    return row | {"verdict": verdict or said(score)} | more


def write_results(folder, rows):
    for number, row in enumerate(rows):
        if str(row.get("candidate")).endswith(".png") and not (folder / row["candidate"]).exists():
            grey(folder / row["candidate"], number % 256)
    return write_rows(folder / "results.jsonl", rows)


def queue_of(path, labels=None, columns=None):
    dataset = Dataset(path, columns)
    return choose(lambda: (Result(row, row.verdicts) for row in dataset), labels.rows if labels else {})
