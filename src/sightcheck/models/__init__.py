"""Ask questions about media, and generate text: locally and on servers."""

from sightcheck.models.load import is_hosted, load_model
from sightcheck.models.model import Ask, Layout, Model, Part

__all__ = ["Ask", "Layout", "Model", "Part", "is_hosted", "load_model"]
