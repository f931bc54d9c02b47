"""Sightcheck: did this generated image or video do what was asked?"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sightcheck.errors import SightcheckError
    from sightcheck.judge import Judge
    from sightcheck.media import Pixels
    from sightcheck.types import Evidence, Rubric, Sample, Verdict

__all__ = ["Evidence", "Judge", "Pixels", "Rubric", "Sample", "SightcheckError", "Verdict"]

_HOMES = {"Judge": "judge", "Pixels": "media", "SightcheckError": "errors"}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `sightcheck --help` is quick.
    if name not in __all__:
        raise AttributeError(f"module 'sightcheck' has no attribute {name!r}")
    return getattr(import_module(f"sightcheck.{_HOMES.get(name, 'types')}"), name)
