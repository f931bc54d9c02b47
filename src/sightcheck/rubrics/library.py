"""Skills and Tools: Markdown that the model reads, kept on disk as RewardHarness keeps it."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    Field,
    JsonValue,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from sightcheck.errors import UsageError
from sightcheck.models.structured import MAX_DEPTH, list_faults
from sightcheck.types import Record

MAX_ENTRIES = 100
MAX_CHARACTERS = 20_000
"""In one entry, all told."""
MAX_FILE_BYTES = 200_000

REGISTRY = "registry.json"
REGISTRY_VERSION = 2
TOOL_FIELDS = ("system_prompt", "input_schema", "output_schema")
FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)", re.DOTALL)

Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=100)]
"""It is also the name of the entry's folder."""


class Entry(Record):
    """A Skill is a guide to judging. A Tool is a procedure that the model carries out on the pixels."""

    kind: Literal["skill", "tool"]
    description: str = Field(min_length=1, max_length=1000)
    """What the orchestrator chooses by."""
    body: str = ""
    """A Skill's guidance. For a Tool, when to call it and what to ask."""
    system_prompt: str = ""
    """A Tool's steps."""
    input_schema: dict[str, JsonValue] = {}
    output_schema: dict[str, JsonValue] = {}

    @field_validator("body")
    @classmethod
    def _as_a_file_gives_it_back(cls, body: str) -> str:
        return re.sub(r"\r\n?", "\n", body).strip()

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.kind == "skill" and any(getattr(self, field) for field in TOOL_FIELDS):
            raise ValueError(f"only a tool has {', '.join(TOOL_FIELDS)}")
        if len(self.model_dump_json()) > MAX_CHARACTERS:
            raise ValueError(f"an entry can hold {MAX_CHARACTERS:,} characters")
        return self

    def markdown(self, name: str) -> str:
        """Its SKILL.md."""
        import yaml

        fields = self.model_dump(
            include={"kind", "description", *(TOOL_FIELDS if self.kind == "tool" else ())}
        )
        front = {"schema_version": REGISTRY_VERSION, "name": name, **fields}
        # PyYAML reads its own unescaped U+0085 back as a space.
        as_typed = "\x85" not in self.model_dump_json()
        return f"---\n{yaml.safe_dump(front, sort_keys=False, allow_unicode=as_typed)}---\n\n{self.body}\n"


class Library(Record):
    entries: dict[Name, Entry] = Field(default={}, max_length=MAX_ENTRIES)

    @classmethod
    def read(cls, folder: Path) -> "Library":
        """The entries that `folder/registry.json` lists. It may come from a stranger."""
        listed = _read_registry(folder)
        return cls(entries={name: _read_entry(folder, listed[name]) for name in sorted(listed)})

    def files(self) -> dict[str, str]:
        """The text of each file, by its path in the library's folder."""
        entries = sorted(self.entries.items())
        listed = {
            n: {"description": e.description, "path": _path(n, e.kind), "kind": e.kind} for n, e in entries
        }
        about = {"id": "library", "status": "active"}
        registry = {"schema_version": REGISTRY_VERSION, "library": about, "entries": listed}
        return {
            **{_path(name, entry.kind): entry.markdown(name) for name, entry in entries},
            REGISTRY: json.dumps(registry, indent=2, ensure_ascii=False) + "\n",
        }

    def write(self, folder: Path) -> None:
        """Replace the library in `folder`. Files that it did not list are left alone."""
        existed = (folder / REGISTRY).exists()
        if not (existed or self.entries):
            return
        listed = _read_registry(folder) if existed else {}
        old = {_inside(folder, _path(name, listing.kind)) for name, listing in listed.items()}
        new = {_inside(folder, path): text for path, text in self.files().items()}
        for path, text in new.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        for path in old - set(new):
            path.unlink(missing_ok=True)
            with suppress(OSError):  # it holds other files too
                path.parent.rmdir()


class _Listing(BaseModel):
    """One line of a registry. Version 1 says `type` for `kind`."""

    kind: Literal["skill", "tool"] = Field(validation_alias=AliasChoices("kind", "type"))
    path: str
    description: str = ""


_Listings = Annotated[dict[Name, _Listing], Field(max_length=MAX_ENTRIES)]


def _path(name: str, kind: str) -> str:
    return f"{kind}s/{name}/SKILL.md"


def _inside(folder: Path, relative: str) -> Path:
    # The folder's own name is left unresolved, so that it cannot be a link to elsewhere either.
    path = folder / relative
    if not path.resolve().is_relative_to(folder.parent.resolve() / folder.name):
        raise UsageError(f"{path} leads out of the library. Copy the file in.")
    return path


def _read_text(folder: Path, relative: str) -> str:
    path = _inside(folder, relative)
    if not path.is_file():
        raise ValueError("there is no such file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"a library's file can hold {MAX_FILE_BYTES:,} bytes")
    return path.read_text(encoding="utf-8-sig")


def _read_registry(folder: Path) -> dict[str, _Listing]:
    try:
        registry = json.loads(_read_text(folder, REGISTRY))
        if isinstance(registry, dict) and "schema_version" in registry:
            if registry["schema_version"] != REGISTRY_VERSION:
                raise ValueError(
                    f"its schema_version is not {REGISTRY_VERSION}, the latest this release reads"
                )
            registry = registry.get("entries", {})
        return TypeAdapter(_Listings).validate_python(registry)
    except (ValueError, OSError, RuntimeError) as error:
        raise _unusable(folder / REGISTRY, error) from None


def _read_entry(folder: Path, listing: _Listing) -> Entry:
    try:
        text = _read_text(folder, listing.path)
        found = FRONT_MATTER.match(text)
        header, body = (found[1], text[found.end() :]) if found else ("", text)
        front = _read_front_matter(header)
        wanted = ("description", *(TOOL_FIELDS if listing.kind == "tool" else ()))
        given = {field: front[field] for field in wanted if front.get(field)}
        return Entry(**{"kind": listing.kind, "description": listing.description, "body": body, **given})
    except (ValueError, OSError, RuntimeError) as error:
        raise _unusable(folder / listing.path, error) from None


def _read_front_matter(header: str) -> dict[str, Any]:
    import yaml

    try:
        depth = 0
        for event in yaml.parse(header, yaml.SafeLoader):
            # A few aliases can unfold into gigabytes, even under safe_load. Deep brackets take it minutes.
            if isinstance(event, yaml.AliasEvent):
                raise ValueError("it uses a YAML alias; write the value out")
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        front = yaml.safe_load(header)
    except Exception as error:  # A value that does not suit its type surfaces as almost any error.
        raise ValueError(f"its front matter cannot be read ({error})") from None
    return TypeAdapter(dict[str, Any]).validate_python(front or {})


def _unusable(path: Path, error: Exception) -> UsageError:
    if isinstance(error, UsageError):
        return error
    if isinstance(error, ValidationError):
        return UsageError(f"{path} cannot be used. {list_faults(error, 'file')}.")
    return UsageError(f"{path} cannot be used: {error}")
