"""Handbooks, and the writers that turn an instruction into rubrics."""

from sightcheck.rubrics.built_in import write_built_in
from sightcheck.rubrics.handbook import Brief, Criterion, Handbook
from sightcheck.rubrics.library import Entry, Library
from sightcheck.rubrics.model_writer import write_with_model
from sightcheck.rubrics.review import Audit, Comparison, audit, compare_rubrics, review_gaps
from sightcheck.rubrics.writer import Writer

__all__ = [
    "Audit",
    "Brief",
    "Comparison",
    "Criterion",
    "Entry",
    "Handbook",
    "Library",
    "Writer",
    "audit",
    "compare_rubrics",
    "review_gaps",
    "write_built_in",
    "write_with_model",
]
