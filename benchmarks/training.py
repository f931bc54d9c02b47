"""Train a real model on drawn scenes in six ways, and time a step against the stock way of doing GRPO.

python benchmarks/training.py WORK [--part develop|compare|balance|speed]... [--model NAME]

WORK keeps the scenes, their vision features and the trained judges, so a run that is cut short goes on.
Times are of the process's CPU: set OMP_NUM_THREADS=1.
"""

import argparse
import time
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from rated import table
from shapes import write_set

from sightcheck import Judge
from sightcheck.metrics import pearson
from sightcheck.models.local import LocalModel
from sightcheck.models.local.vision import encoder_outputs
from sightcheck.runs import Dataset
from sightcheck.train import Batch, Training, train
from sightcheck.train.balance import balance
from sightcheck.train.card import shown
from sightcheck.train.features import Features
from sightcheck.train.lora import unfreeze
from sightcheck.train.objective import advantages, clipped
from sightcheck.train.policy import Policy
from sightcheck.train.syllabus import Syllabus, lessons_of
from sightcheck.train.verifier import tower_of

GRPO = {"method": "grpo", "balance": False, "rescue": False, "brier": 0}
WHOLE = {"method": "grpo"}
RUNS = {
    "joint: GRPO": ("joint", GRPO),
    "+ balancing": ("joint", GRPO | {"balance": True}),
    "+ Gold-Rescue": ("joint", GRPO | {"balance": True, "rescue": True}),
    "+ Brier": ("joint", WHOLE),
    "isolated: GRPO with Gold-Rescue and Brier": ("isolated", WHOLE),
    "isolated: supervised": ("isolated", {"method": "supervised"}),
}
RATES = {"isolated": 3e-4, "joint": 1e-3}
SHARED = {"held_out": 0.3, "batch_size": 2}
PROMPTS = 6


def run(work: Path, model: str, data: Dataset, name: str, **changes):
    layout, settings = RUNS[name]
    settings = Training(**SHARED, **settings, **changes)
    output = data.folder / f"judge-{list(RUNS).index(name)}-{settings.learning_rate}"
    judge, start = Judge.load(model=model, layout=layout), time.process_time()
    card = train(judge, data, output, settings, labels_from="constructed", features=work / "features")
    print(f"{name}, {settings.learning_rate}: {time.process_time() - start:.0f} CPU-seconds", flush=True)
    return card


def develop(work: Path, model: str, _: Dataset) -> None:
    """Compare learning rates on scenes from another seed."""
    data = Dataset(write_set(work / "development", seed=1, pictures=40, rows_each=4))
    rows = [
        [name, rate, *(shown(figures[key]) for key in ("accuracy", "Brier score"))]
        for name in list(RUNS)[-3:]
        for rate in RATES.values()
        for figures in [run(work, model, data, name, learning_rate=rate).held_out]
    ]
    table(["Run", "Learning rate", "Accuracy", "Brier score"], rows)


def compare(work: Path, model: str, data: Dataset) -> None:
    cards = {name: run(work, model, data, name, learning_rate=RATES[RUNS[name][0]]) for name in RUNS}
    keys = ("Brier score", "share above 0.95")
    untrained = {f"{card.settings['layout']}: untrained": card.held_out for card in cards.values()}
    rows = [
        [name, shown(found["accuracy before"]), "", *(f"{found[f'{key} before'].value:.3f}" for key in keys)]
        for name, found in untrained.items()
    ]
    for name, card in cards.items():
        found = card.held_out
        intervals = (shown(found[key]) for key in ("accuracy", "gain in accuracy"))
        rows.append([name, *intervals, *(f"{found[key].value:.3f}" for key in keys)])
    table(["Run", "Accuracy", "Gain", "Brier score", "Share above 0.95"], rows)
    print(f"Majority rate: {shown(found['majority rate'])}\n{card.data}\n")


def balancing(work: Path, model: str, data: Dataset) -> None:
    """On the drawn scenes, and on longer lists that mostly pass."""
    random, rows = np.random.default_rng(0), []
    sets = {
        "drawn scenes": [[rubric.label for rubric in row.rubrics] for row in data],
        "4 to 14 rubrics, 75% met": [random.random(random.integers(4, 15)) < 0.75 for _ in range(2000)],
    }
    for name, lists in sets.items():
        after = [[lists[n][place] for place in kept] for n, kept in balance(lists)]
        for when, each in (("before", lists), ("after", after)):
            lengths, failed = [len(labels) for labels in each], np.array([1 - np.mean(y) for y in each])
            mix = (np.mean(kind) for kind in (failed == 0, (failed > 0) & (failed < 1), failed == 1))
            correlations = (f"{pearson(lengths, y):+.3f}" for y in (failed > 0, failed))
            rows.append([f"{name}, {when}", " / ".join(f"{100 * share:.0f}" for share in mix), *correlations])
    table(["Lists", "All pass / mixed / all fail", "Length with any failure", "With the share failed"], rows)


def stock_loss(engine, lesson, settings: Training):
    """Eight replies from `generate`, then a pass over each, as a stock GRPO trainer does.

    It too is spared the vision tower. Replies are capped at the right length, which is its best case.
    """
    prompt, network, length = engine.prompt(lesson.ask), engine.network, len(lesson.labels) + 1
    tokens = torch.tensor([prompt.trunk + prompt.branches[0]] * settings.rollouts)
    seen = {"mm_encoder_outputs": encoder_outputs(prompt.sights * settings.rollouts)}
    pad = engine.chat.processor.tokenizer.pad_token_id
    with torch.no_grad():
        replies = network.generate(
            input_ids=tokens, do_sample=True, top_k=0, max_new_tokens=length, pad_token_id=pad, **seen
        )
    said = replies[:, tokens.shape[1] :]
    logits = network(input_ids=replies[:, :-1], logits_to_keep=said.shape[1], use_cache=False, **seen).logits
    log_p = logits.float().log_softmax(dim=2).gather(2, said[..., None])[..., 0]
    gold = torch.tensor([(engine.yes if label else engine.no)[0] for label in lesson.labels] + [pad])
    reward = torch.where(said == gold[: said.shape[1]], 0.9, -0.9) * log_p.detach().exp() + 0.1
    return clipped((log_p - log_p.detach()).exp(), advantages(reward), settings).mean()


def speed(work: Path, model: str, data: Dataset) -> None:
    """A step is rollouts, loss, backward pass and update, for one prompt. The three ways take turns."""
    settings, syllabus = Training(method="grpo"), Syllabus(Judge.load(model=model), data, lambda count: None)
    lessons = lessons_of(list(islice(syllabus, PROMPTS)))

    def way(layout: str, stock: bool):
        local = LocalModel(model, layout=layout)
        engine, features = local.engine, Features(local.engine, work / "features" / tower_of(local))
        for lesson in lessons:
            features.store(*lesson.ask.prefix)
        unfreeze(engine.network, settings)
        policy, weights = (
            Policy(engine, settings),
            [w for w in engine.network.parameters() if w.requires_grad],
        )
        optimizer = torch.optim.AdamW(weights, lr=1e-6, fused=True)

        def seconds(lesson) -> float:
            with nullcontext() if stock else policy.training():
                start = time.process_time()
                (
                    stock_loss(engine, lesson, settings) if stock else policy.loss(Batch([lesson], [0]))
                ).backward()
                optimizer.step()
                optimizer.zero_grad()
                return time.process_time() - start

        seconds(lessons[0])
        return seconds

    ways = {
        "joint, by `generate`": way("joint", stock=True),
        "joint": way("joint", stock=False),
        "isolated": way("isolated", stock=False),
    }
    times = np.array([[seconds(lesson) for seconds in ways.values()] for lesson in lessons])
    ratios = times[:, :1] / times
    rows = [
        [name, f"{mean:.2f}", f"{times[:, 0].mean() / mean:.1f}x ({each.min():.1f} to {each.max():.1f})"]
        for name, mean, each in zip(ways, times.mean(axis=0), ratios.T, strict=True)
    ]
    table(["Step", "CPU-seconds", "Faster by (least and most)"], rows)
    print(f"Rubrics in each prompt: {[len(lesson.labels) for lesson in lessons]}")


def main() -> None:
    parts = {"develop": develop, "compare": compare, "balance": balancing, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--part", action="append", choices=parts)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    options = parser.parse_args()
    data = Dataset(write_set(options.work / "reported", seed=0, pictures=90, rows_each=3))
    for part in options.part or parts:
        parts[part](options.work, options.model, data)


if __name__ == "__main__":
    main()
