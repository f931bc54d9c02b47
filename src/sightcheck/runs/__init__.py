"""Datasets, and runs over them that can be resumed."""

from sightcheck.runs.cluster import RayScorer
from sightcheck.runs.dataset import Dataset
from sightcheck.runs.formats import standard_output, to_json
from sightcheck.runs.output import Output
from sightcheck.runs.row import Row
from sightcheck.runs.run import OUTCOME_FILES, Outcome, Result, Run
from sightcheck.runs.scorer import Scorer, Settings

__all__ = [
    "OUTCOME_FILES",
    "Dataset",
    "Outcome",
    "Output",
    "RayScorer",
    "Result",
    "Row",
    "Run",
    "Scorer",
    "Settings",
    "standard_output",
    "to_json",
]
