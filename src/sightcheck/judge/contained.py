"""A judge folder may come from a stranger. These read it without leaving it or exhausting the machine."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from sightcheck.errors import UsageError

MAX_FILE_BYTES = 1_000_000

# tomllib's time and memory grow with the square of the parts in a dotted key.
_ENDLESS_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")


def leads_out(path: Path, home: Path) -> bool:
    return not Path(os.path.realpath(path)).is_relative_to(home.resolve())


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            raise UsageError(f"{path} is not a regular file.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{path} is too large. A judge's file can hold {MAX_FILE_BYTES:,} bytes.")
        text = path.read_text(encoding="utf-8-sig")
        if _ENDLESS_KEY.search(text):
            raise ValueError("a key has over 32 dotted parts")
        return tomllib.loads(text)
    except UsageError:
        raise
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


def own_model(name: str | None, home: Path) -> Path | None:
    """The folder of that name inside the judge's, if there is one. It is safe to load and to copy."""
    if name is None or leads_out(home / name, home) or not os.path.isdir(home / name):  # noqa: PTH112
        return None
    if ".." in Path(name).parts:  # A copy would be written along the same way.
        raise UsageError(f"The judge {home} asks for {name}. Write that path without '..'.")
    for path in (home / name).rglob("*"):
        if leads_out(path, home):
            raise UsageError(f"{path} is a link that leads out of the judge folder. Copy the file in.")
        if not path.is_file() and (path.is_symlink() or not path.is_dir()):
            raise UsageError(f"{path} is neither a regular file nor a plain folder. Take it out.")
    return (home / name).resolve()
