"""Handbooks, and the writers that turn an instruction into rubrics."""
