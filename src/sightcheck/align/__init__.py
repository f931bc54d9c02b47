"""Improve a judge folder from labels."""
