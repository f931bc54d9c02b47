"""An evaluation as people read it."""

from collections.abc import Sequence

from rich.box import SIMPLE_HEAD
from rich.table import Table
from rich.text import Text

from sightcheck.cli.terminal import console, plain
from sightcheck.metrics import Comparison, Evaluation, Metric

EXAMPLES = 3
LOWER_IS_BETTER = ("mae", "brier", "calibration_error")


def show(result: Evaluation | Comparison) -> None:
    if isinstance(result, Comparison):
        _show_comparison(result)
        return
    _show_coverage("Judge", result)
    table = _table("Value")
    table.add_column("Of", overflow="fold")
    for name, metric in result.metrics.items():
        table.add_row(plain(name), _number(metric.value), _interval(metric, ""), _size(metric))
    console.print(table)
    _show_ties(result)
    if any(result.failures.values()):
        _say("Where the judge and the labels disagree:")
        for cause, ids in result.failures.items():
            _say(f"  {cause.replace('_', ' ')}: {_some(ids)}")
    _say(f"Data {result.data}, rubrics {result.rubrics:.12}, seed {result.seed}.", "dim")


def _show_comparison(result: Comparison) -> None:
    _show_coverage("First: judge", result.first)
    _show_coverage("Second: judge", result.second)
    table = _table("First", "Second", "Change")
    table.add_column("Better")
    for name, gap in result.differences.items():
        better = ""
        if gap.low is not None and gap.high is not None and (gap.low > 0 or gap.high < 0):
            better = "first" if (gap.low > 0) != (name in LOWER_IS_BETTER) else "second"
        numbers = _number(gap.first), _number(gap.second), _number(gap.value, "+")
        table.add_row(plain(name), *numbers, _interval(gap, "+"), better)
    console.print(table)
    _say(f"First minus second, on the {result.scored_by_both:,} rows that both scored.")
    _say("A judge is named better only where the interval leaves out 0.")
    _show_ties(result.first)
    if result.fixed or result.broken:
        _say(f"Decisions that only the first gets right: {_some(result.fixed)}")
        _say(f"Decisions that only the second gets right: {_some(result.broken)}")
    _say(f"Data {result.first.data}, seed {result.first.seed}.", "dim")


def _show_coverage(lead: str, result: Evaluation) -> None:
    coverage = result.coverage
    _say(f"{lead} {result.judge or 'unknown'} scored {coverage.scored:,} of {coverage.rows:,} rows.", "bold")
    for name, error in list(coverage.errors.items())[:EXAMPLES]:
        _say(f"  row {name}: {error:.300}", "red")
    if len(coverage.errors) > EXAMPLES:
        _say(f"  and {len(coverage.errors) - EXAMPLES:,} more; --json lists them all.", "red")


def _show_ties(result: Evaluation) -> None:
    if any(metric.unit == "pairs" for metric in result.metrics.values()):
        tie = f"scores within {result.tie_margin:g}" if result.tie_margin else "equal scores"
        _say("Without ties: pairs labelled equal are left out, and equal scores are wrong.")
        _say(f"With ties: every pair counts, and {tie} are a tie. No half credit.")


def _table(*values: str) -> Table:
    table = Table(box=SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("Metric", overflow="fold")
    for title in values:
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("95% interval", overflow="fold")
    return table


def _number(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.3f}"


def _interval(metric: Metric, sign: str) -> Text:
    if metric.low is None:
        return plain(metric.reason, "dim")
    return Text(f"{metric.low:{sign}.3f} to {metric.high:{sign}.3f}")


def _size(metric: Metric) -> str:
    return f"{metric.n:,} {metric.unit}" + (f", {metric.missing:,} missing" if metric.missing else "")


def _some(ids: Sequence[str]) -> str:
    more = ", ..." if len(ids) > EXAMPLES else ""
    return f"{len(ids):,}" + (f" ({', '.join(ids[:EXAMPLES])}{more})" if ids else "")


def _say(text: str, style: str = "") -> None:
    console.print(plain(text, style), soft_wrap=True)
