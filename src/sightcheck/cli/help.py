"""How `--help` is laid out."""

import re
from dataclasses import fields
from typing import Any

from typer.core import TyperCommand

from sightcheck.cli.options import JudgeOptions

_SHARED = {field.name for field in fields(JudgeOptions)}
_PYTHON_TYPE = re.compile(r"<list\[(\w+)\]>|<(\w+) range>")


class Command(TyperCommand):
    """Lists a command's own options apart from those that every command with a judge takes."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": [], "The judge": []}
        for parameter in self.get_params(ctx):
            own = "Arguments" if parameter.param_type_name == "argument" else "Options"
            shared = own == "Options" and parameter.name in _SHARED
            if record := parameter.get_help_record(ctx):
                usage = _PYTHON_TYPE.sub(lambda found: f"<{(found[1] or found[2]).lower()}>", record[0])
                sections["The judge" if shared else own].append((usage, record[1]))
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
