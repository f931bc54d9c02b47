"""The shared-prefix engine: a vision-language model run in this process."""

from sightcheck.models.local.model import LocalModel, default_model_name

__all__ = ["LocalModel", "default_model_name"]
