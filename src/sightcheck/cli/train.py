"""`sightcheck train`: change the judge's model, from rubric labels."""

import shlex
from pathlib import Path
from typing import Annotated, get_args

from typer import Option

from sightcheck.cli.dataset import Columns, Data, open_dataset, progress, say
from sightcheck.cli.options import JudgeOptions, with_judge_options
from sightcheck.cli.settings import flag, settings_from
from sightcheck.errors import UsageError


@with_judge_options
def train(
    options: JudgeOptions,
    data: Data,
    output: Annotated[Path, Option("--output", "-o", help="The judge folder to make, or to go on making.")],
    method: Annotated[str | None, Option(help="supervised or grpo.")] = None,
    layout: Annotated[str | None, Option(help="isolated or joint. By default, the judge's.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the data.")] = None,
    batch_size: Annotated[int | None, Option(help="Prompts in one update, over all processes.")] = None,
    learning_rate: Annotated[float | None, Option(help="AdamW's, at its peak.")] = None,
    rank: Annotated[int | None, Option(help="LoRA's rank; 0 trains the layers whole.")] = None,
    held_out: Annotated[float | None, Option(help="The share of rows that is only measured.")] = None,
    balance: Annotated[
        bool | None, Option(help="Joint: drop and shuffle rubrics, to hide their number.")
    ] = None,
    rollouts: Annotated[int | None, Option(help="GRPO: rollouts of each prompt.")] = None,
    updates: Annotated[int | None, Option(help="Updates on each batch. Clipping needs two or more.")] = None,
    clip_low: Annotated[float | None, Option(help="GRPO: clip the ratio at 1 minus this.")] = None,
    clip_high: Annotated[float | None, Option(help="GRPO: clip the ratio at 1 plus this.")] = None,
    rescue: Annotated[bool | None, Option(help="GRPO: add the gold answer where all are wrong.")] = None,
    brier: Annotated[float | None, Option(help="GRPO: the weight of the Brier term.")] = None,
    confidence_reward: Annotated[bool | None, Option(help="GRPO: scale rewards by probability.")] = None,
    per_rubric: Annotated[bool | None, Option(help="GRPO: advantages by rubric, not by reply.")] = None,
    seed: Annotated[int | None, Option(help="For the split, the order and the rollouts.")] = None,
    labels_from: Annotated[
        str, Option(help="For the card: people, model-labelled, constructed.")
    ] = "unstated",
    features: Annotated[Path | None, Option(help="Keep vision features here, for other runs.")] = None,
    at_once: Annotated[int, Option(min=1, help="Prompts in one pass. More is faster on a GPU.")] = 1,
    columns: Columns = None,
    as_json: Annotated[bool, Option("--json", help="Print the card, not a table.")] = False,
) -> None:
    """Train the judge's model on rows whose rubrics have labels."""
    given = dict(locals())

    from sightcheck.train import Training
    from sightcheck.train import train as train_judge
    from sightcheck.train.card import Origin, shown
    from sightcheck.train.training import GRPO_ONLY
    from sightcheck.train.workspace import is_main_process

    settings = settings_from(Training, given)
    if settings.method != "grpo" and (unused := [name for name in GRPO_ONLY if given[name] is not None]):
        raise UsageError(f"{flag(unused[0])} needs --method grpo.")
    if labels_from not in get_args(Origin):
        raise UsageError(f"--labels-from takes one of: {', '.join(get_args(Origin))}.")

    dataset = open_dataset(data, columns)
    card = train_judge(
        options.load(layout=layout),
        dataset,
        output,
        settings,
        labels_from=labels_from,  # type: ignore[arg-type]
        features=features,
        at_once=at_once,
        progress=progress if is_main_process() else None,
    )
    if not is_main_process():
        return
    if never := card.data["labels_never_asked"]:
        say(f"Left out {never} labels, of rubrics that this judge never puts to its model.")
    if behind := card.data["labels_behind_experts"]:
        say(f"{behind} labels are of rubrics that experts answer first. The model's answer is a fallback.")
    if as_json:
        print(card.model_dump_json(indent=2))
        return
    print(f"The model's own answers on {card.data['held_out_labels']} held-out labels, with 95% intervals:")
    for name, estimate in card.held_out.items():
        print(f"  {name:26}{shown(estimate)}")
    if (card.held_out["gain in accuracy"].low or 0) <= 0:
        print("These labels do not show a gain. More labels or epochs may.")
    print("The new judge has no probes or calibration. Compare it with the old one by `sightcheck eval`.")
    print(f"Use it with: {shlex.join(['--judge', str(output)])}")
