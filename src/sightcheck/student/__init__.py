"""A small model that has learnt a teacher's rubric probabilities. Only running one imports torch."""

from sightcheck.student.design import Design, is_student
from sightcheck.student.student import Student

__all__ = ["Design", "Student", "is_student"]
