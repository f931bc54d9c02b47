"""The options that every command with a judge shares."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from sightcheck.judge import Judge


@dataclass(frozen=True)
class JudgeOptions:
    """The arguments of `Judge.load`. None leaves a choice to the judge folder."""

    judge: Annotated[str, Option(help="A built-in judge's name, or a judge folder.")] = "default"
    model: Annotated[str | None, Option(help="A Hugging Face id, a folder, or a server's model.")] = None
    base_url: Annotated[list[str] | None, Option(help="A model server; repeat it for replicas.")] = None
    writer: Annotated[str | None, Option(help="Who writes rubrics: 'built-in', or a model.")] = None
    writer_base_url: Annotated[str | None, Option(help="The writer's server, if it is another.")] = None
    setting: Annotated[str | None, Option(help="How hard to look: single, v1 or v4.")] = None
    fps: Annotated[float | None, Option(help="Frames sampled per second of video.")] = None
    max_frames: Annotated[int | None, Option(help="Most frames sampled from a clip.")] = None
    resolution: Annotated[int | None, Option(help="Longest side of a frame, in pixels.")] = None
    token_budget: Annotated[int | None, Option(help="Most tokens in one pass of a local model.")] = None
    device: Annotated[str | None, Option(help="cpu, cuda, cuda:1, ... for a local model.")] = None
    precision: Annotated[str | None, Option(help="float32, bfloat16 or int8, for a local model.")] = None
    tuned: Annotated[bool, Option("--tuned", help="The compiled GPU engine, for Qwen3-VL and 3.5.")] = False
    concurrency: Annotated[int | None, Option(help="Most requests in flight per server.")] = None
    no_sound: Annotated[bool, Option("--no-sound", help="The editor makes no sound; do not check it.")] = (
        False
    )

    def load(self, **more: Any) -> "Judge":
        from sightcheck.judge import Judge

        return Judge.load(**asdict(self), **more)


def with_judge_options(command: Callable[..., None]) -> Callable[..., None]:
    """Spread a command's `options: JudgeOptions` parameter into command-line options."""
    shared = inspect.signature(JudgeOptions).parameters
    own = [p for name, p in inspect.signature(command).parameters.items() if name != "options"]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        options = JudgeOptions(**{name: values.pop(name) for name in shared})
        command(options=options, **values)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
