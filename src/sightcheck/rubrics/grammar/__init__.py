"""English grammar: from an instruction to its requirements, each named by a built-in criterion."""

from sightcheck.rubrics.grammar.instructions import read_instruction

__all__ = ["read_instruction"]
