"""Code that measures something. Each public module here is one expert, named after its file."""

import pkgutil
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from typing import Protocol, cast

from sightcheck.errors import UsageError
from sightcheck.experts._encoders import embed, embed_caption, match, project
from sightcheck.experts._locate import changes, key_frames, locate
from sightcheck.experts._pretrained import encoders_fingerprint, experts_beside, keep_experts_on
from sightcheck.media import Scene
from sightcheck.types import Evidence, Rubric

__all__ = [
    "Expert",
    "changes",
    "embed",
    "embed_caption",
    "encoders_fingerprint",
    "expert_names",
    "experts_beside",
    "keep_experts_on",
    "key_frames",
    "load_expert",
    "locate",
    "match",
    "project",
]

ENTRY_POINT_GROUP = "sightcheck.experts"


class Expert(Protocol):
    """A module, or any object, with these two names."""

    VERSION: int
    """Raised whenever findings change; it is part of the cache key and the judge's fingerprint."""

    def check(self, scene: Scene, rubric: Rubric) -> Evidence | None:
        """What was measured about this rubric, or None when this expert cannot tell."""


def expert_names() -> list[str]:
    """The built-in experts, and those that installed packages register."""
    return sorted({*_built_in(), *entry_points(group=ENTRY_POINT_GROUP).names})


@cache
def load_expert(name: str) -> Expert:
    if name in _built_in():
        return _checked(name, partial(import_module, f"{__name__}.{name}"))
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return _checked(name, entry.load)
    raise UsageError(f"There is no expert named {name!r}. Installed: {', '.join(expert_names())}.")


def _checked(name: str, load: Callable[[], object]) -> Expert:
    try:
        expert = load()
    except Exception as error:  # anyone can write an expert, and importing it runs their code
        raise UsageError(f"Cannot load the {name} expert: {type(error).__name__}: {error}") from error
    if not (hasattr(expert, "VERSION") and callable(getattr(expert, "check", None))):
        raise UsageError(f"The {name} expert needs a VERSION and a function check(scene, rubric).")
    return cast(Expert, expert)


def _built_in() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
