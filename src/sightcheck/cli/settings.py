"""Turn a command's options into its settings."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeVar

from sightcheck.errors import UsageError

if TYPE_CHECKING:
    from pydantic import BaseModel

Settings = TypeVar("Settings", bound="BaseModel")


def settings_from(kind: type[Settings], options: Mapping[str, object]) -> Settings:
    """From the options that are named as its fields. None leaves a field at its default."""
    from pydantic import ValidationError

    try:
        return kind(**{name: options[name] for name in kind.model_fields if options.get(name) is not None})
    except ValidationError as error:
        faults = (": ".join([*map(flag, fault["loc"][:1]), fault["msg"]]) for fault in error.errors())
        raise UsageError("; ".join(faults)) from None


def flag(field: object) -> str:
    return f"--{field}".replace("_", "-")
