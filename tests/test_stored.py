"""What users stored opens whole in every later release. The files in stored/ are never edited."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pictures import square
from safetensors.numpy import save_file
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


def test_a_student_of_driving_gives_the_answers_that_it_gave(tmp_path):
    """Its weights would take megabytes, so their names and shapes are stored, and a formula fills them."""
    folder = shutil.copytree(FORMAT_1 / "student", tmp_path / "student")
    weights = {
        name: (0.03 + 0.1 * np.sin(np.arange(np.prod(shape, dtype=int)) ** 2 % 97))
        .reshape(shape)
        .astype("f4")
        for name, shape in json.loads((folder / "model/shapes.json").read_text()).items()
    }
    save_file(weights | {"contrast": np.array(50, "f4")}, folder / "model/model.safetensors")
    verdict = Judge.load(folder).score("Drive on.", source=square(), response="A box is ahead, so I stop.")
    gave = {"match": 0.0419, "safe": 0.1547, "ground": 0.1883, "complete": 0.0961, "causal": 0.0289}
    assert verdict.categories == pytest.approx(gave, abs=1e-3)


def test_results_open_with_their_evidence():
    [kept], [rejected] = (row.verdicts for row in Dataset(FORMAT_1 / "results.jsonl"))
    assert (kept.decision, rejected.decision) == ("keep", "reject")
    assert rejected.failed[0].evidence[0].measurements["frame"] == 20


def test_labels_open_with_their_notes():
    [label] = read_labels([FORMAT_1 / "labels.jsonl"]).labels
    assert (label.rating, label.usable, label.note) == (0.75, True, "A little flat.")
    assert dict(label.clarifications) == {"Edit Integration": "Drawn pictures count as natural."}
