"""Writing the page."""

import base64
import hashlib
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from sightcheck.errors import UsageError
from sightcheck.report.cards import Cards
from sightcheck.report.summary import OUTCOMES, ReportRow, Summary

SAMPLES = 400
MARK = b"<!doctype html>\n<!-- Sightcheck report -->"
LABELS = dict(zip(OUTCOMES, ("Kept", "To review", "Rejected", "Errors"), strict=True))


def is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MARK)) == MARK


def write_report(
    rows: Iterable[ReportRow], path: str | Path, *, samples: int = SAMPLES, seed: int = 0
) -> Counter[str]:
    """Totals count every row; up to `samples` rows are shown, and only their media are read.

    Replaces an earlier report, and no other file. Returns the totals: keep, review, reject and error.
    """
    path = Path(path)
    if samples < 0:
        raise UsageError(f"The number of samples to show cannot be {samples}.")
    _check(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    summary = Summary(samples, seed)
    for row in rows:
        summary.add(row)
    chosen, script = summary.sample(), _asset("cards.js") + _asset("page.js")
    template = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template.filters.update(count="{:,}".format, total=Counter.total)
    parts = template.from_string(_asset("page.html")).generate(
        summary=summary,
        labels=LABELS,
        shown=Counter(row.outcome for row in chosen),
        cards=map(Cards(path.parent).make, chosen),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # A file without a name: being killed while media decode leaves the old report, and no litter.
    with tempfile.TemporaryFile(dir=path.parent) as draft:
        draft.writelines(part.encode(errors="backslashreplace") for part in parts)
        draft.seek(0)
        _check(path)
        with path.open("wb") as file:
            shutil.copyfileobj(draft, file)
    return summary.totals


def _check(path: Path) -> None:
    if path.exists() and not (is_report(path) or (path.is_file() and not path.stat().st_size)):
        raise UsageError(f"{path} exists and is not a Sightcheck report. Choose another output.")


def _asset(name: str) -> str:
    return (files("sightcheck.report") / name).read_text(encoding="utf-8")
