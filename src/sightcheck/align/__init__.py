"""Improve a judge folder from labels."""

from sightcheck.align.agreement import Gain
from sightcheck.align.alignment import Aligner, Outcome
from sightcheck.align.history import History
from sightcheck.align.labels import Label, read_labels, with_earlier
from sightcheck.align.loop import Attempt, Gate, Proposal, Search, Version

__all__ = [
    "Aligner",
    "Attempt",
    "Gain",
    "Gate",
    "History",
    "Label",
    "Outcome",
    "Proposal",
    "Search",
    "Version",
    "read_labels",
    "with_earlier",
]
