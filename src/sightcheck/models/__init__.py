"""Ask questions about media, and generate text: locally and on servers."""

from sightcheck.models.model import Ask, Layout, Model, Part

__all__ = ["Ask", "Layout", "Model", "Part"]
