"""Datasets, and runs over them that can be resumed."""

from sightcheck.runs.dataset import Dataset
from sightcheck.runs.formats import to_json
from sightcheck.runs.row import Row

__all__ = ["Dataset", "Row", "to_json"]
