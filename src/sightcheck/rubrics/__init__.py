"""Handbooks, and the writers that turn an instruction into rubrics."""

from sightcheck.rubrics.built_in import write_built_in
from sightcheck.rubrics.handbook import Brief, Criterion, Handbook

__all__ = ["Brief", "Criterion", "Handbook", "write_built_in"]
