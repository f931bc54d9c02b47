"""What users stored opens whole in every later release. The files in stored/ are never edited."""

from pathlib import Path

from pictures import square
from scripted import ScriptedModel

from sightcheck import Judge
from sightcheck.align import read_labels
from sightcheck.runs import Dataset

FORMAT_1 = Path(__file__).parent / "stored" / "1"


def test_a_judge_folder_scores_with_its_calibration():
    model = ScriptedModel(name="HuggingFaceTB/SmolVLM2-500M-Video-Instruct")
    judge = Judge.load(FORMAT_1 / "judge", model=model)
    verdict = judge.score("A red square.", candidate=square(), rubrics=["Is it red?"])
    assert (verdict.decision, verdict.calibrated) == ("keep", True)
    assert judge.calibration("image-edit").pools["kept"].bias == 2.5


def test_results_open_with_their_evidence():
    [kept], [rejected] = (row.verdicts for row in Dataset(FORMAT_1 / "results.jsonl"))
    assert (kept.decision, rejected.decision) == ("keep", "reject")
    assert rejected.failed[0].evidence[0].measurements["frame"] == 20


def test_labels_open_with_their_notes():
    [label] = read_labels([FORMAT_1 / "labels.jsonl"]).labels
    assert (label.rating, label.usable, label.note) == (0.75, True, "A little flat.")
    assert dict(label.clarifications) == {"Edit Integration": "Drawn pictures count as natural."}
