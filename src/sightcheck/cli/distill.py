"""`sightcheck distill`: teach a fast student to answer as a judge does."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from sightcheck.cli.dataset import AsJson, Columns, Data, open_dataset, progress, say, say_usage
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.cli.settings import settings_from


@with_judge_options
def distill(
    options: JudgeOptions,
    data: Data,
    output: Annotated[Path, Option("--output", "-o", help="The judge folder to make, or to go on making.")],
    side: Annotated[int | None, Option(help="SigLIP's picture size, up to 224; 0 for no SigLIP.")] = None,
    sees_source: Annotated[bool, Option("--sees-source", help="Show SigLIP the source too.")] = False,
    imitate: Annotated[list[str] | None, Option(help="An expert to learn, and not run. Repeatable.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the data.")] = None,
    batch_size: Annotated[int | None, Option(help="Samples in one update, over all processes.")] = None,
    learning_rate: Annotated[float | None, Option(help="AdamW's, at its peak.")] = None,
    held_out: Annotated[float | None, Option(help="The share of rows that is only measured.")] = None,
    seed: Annotated[int | None, Option(help="For the split, the order and the first weights.")] = None,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Have a judge label a pool, and teach a fast student from it. Run it again to resume."""
    given = dict(locals())

    from sightcheck import train
    from sightcheck.train.card import shown

    settings = settings_from(train.DistillSettings, given)
    dataset, teacher = open_dataset(data, columns), options.load()
    done = train.distill(teacher, dataset, output, settings, device=options.device, progress=progress)
    if done is None:
        return
    say_usage(teacher)
    if as_json:
        print(done.card.model_dump_json(indent=2))
    else:
        if done.card.held_out:
            print(f"On {done.card.data['held_out']} held-out samples, with 95% intervals:")
        for name, estimate in done.card.held_out.items():
            print(f"  {name:38}{shown(estimate)}")
        print(f"Use it with: {shlex.join(['--judge', str(output)])}")
    if failed := done.card.data["failed"]:  # The card still counts them when a finished run is repeated.
        say(f"The teacher could not score {failed} samples, so they taught nothing.")
        for failure in done.failures:
            say(f"{failure:.500}")
        say("To try them again, run this with another output. The other samples are not scored twice.")
        raise typer.Exit(1)
