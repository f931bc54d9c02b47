"""verl and verl-omni. Both call with one sample and cannot abstain, so a failure raises."""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

from sightcheck.rewards.reward import Reward, from_config
from sightcheck.rewards.rows import Render, from_media, from_text
from sightcheck.rewards.scores import Scores


def compute_score(
    data_source: Any,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    *,
    reward: str | Mapping[str, Any] | Reward,
    render: Render | str | None = None,
    categories: Sequence[str] = (),
    **from_trainer: Any,
) -> dict[str, float]:
    """For verl. `render` may be named as `module:function`, and `extra_info` is its row.

    Without `render`, the solution itself is judged, as a response.
    """
    function: Render | None = resolve_name(render) if isinstance(render, str) else render
    sample = from_text(solution_str, _prompt(ground_truth), extra_info or {}, function)
    return _result(from_config(reward)([sample]), categories)


def compute_visual_score(
    data_source: Any,
    solution_image: Any,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    *,
    reward: str | Mapping[str, Any] | Reward,
    layout: str = "CHW",
    fps: float | None = None,
    categories: Sequence[str] = (),
    **from_trainer: Any,
) -> dict[str, float]:
    """For verl-omni, whose pixels are uint8. A clip needs `fps`, and the layout `TCHW` or `CTHW`."""
    row = extra_info or {}
    sound = {"sound": row.get("audio"), "sample_rate": row.get("audio_sample_rate")}
    candidate = {"data": solution_image, "layout": layout, "fps": fps, **sound}
    return _result(from_config(reward)([from_media(candidate, _prompt(ground_truth), row)]), categories)


def _prompt(ground_truth: Any) -> str | None:
    return ground_truth if isinstance(ground_truth, str) else None


def _result(scores: Scores, categories: Sequence[str]) -> dict[str, float]:
    """Always the same keys: the trainer takes them from its first sample."""
    figures = {name: scores.category(name)[0] for name in categories}
    return {"score": scores.strict()[0], "forfeit": scores.summary()["forfeit"], **figures}
