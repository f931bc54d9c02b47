"""Stock transformers, the engine and any server, on the same edits with 14 rubrics each, in one run.

    python benchmarks/speed.py                    # the default model
    python benchmarks/speed.py --gpu              # random weights in the shapes of Qwen3-VL-2B and Qwen3.5-9B
    python benchmarks/speed.py --base-url URL     # adds a row for a server; `--parts server` gives only that

A model row starts from preprocessed pixels and ends with the answers. A row "from files" is a whole dataset
run in the `single` setting. Errors are in log-odds, against stock float32. Nothing is cached between runs.
"""

import argparse
import gc
import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import stock
import torch
from random_weights import SHAPES, save_random_model
from rated import table
from workloads import INSTRUCTION, QUESTIONS, edit, save_loop, save_picture, save_rows

from sightcheck import Judge
from sightcheck.judge.views import Views
from sightcheck.media import Sampling, decode
from sightcheck.models import Ask, Model, load_model
from sightcheck.models.local import LocalModel
from sightcheck.models.local.engine import Engine
from sightcheck.models.local.tuned import FAMILIES
from sightcheck.models.weights import cpu_has, pick_device
from sightcheck.runs import Dataset, Output, Run, Scorer

PARTS = ["per-rubric", "stock", "engine", "files", "server"]
GPU_BATCHES = {"image": 16, "video": 8}
SAMPLING = Sampling(fps=5, max_frames=25)

numbers = itertools.count()


@dataclass(frozen=True)
class Timing:
    """Seconds for each sample."""

    wall: float
    cpu: float
    log_odds: torch.Tensor | None = None


class Workload:
    """Pairs of 512 px pictures, or of 5 s clips at 448 x 256 that are sampled at 5 frames a second."""

    def __init__(self, kind: str, batch: int, folder: Path) -> None:
        self.kind, self.batch, self._folder = kind, batch, folder
        self.asks = self.new_asks()

    def new_asks(self) -> list[Ask]:
        """As the judge words them."""
        scenes = (decode(row.samples()[0], SAMPLING) for row in self.new_dataset(self.batch))
        return [Ask(Views(scene, False, 0).everything, QUESTIONS) for scene in scenes]

    def new_dataset(self, count: int) -> Dataset:
        rubrics = [{"question": question, "view": "both"} for question in QUESTIONS]
        rows = [self._files(next(numbers)) | {"rubrics": rubrics} for _ in range(count)]
        return Dataset(save_rows(self._folder / f"{next(numbers)}.jsonl", rows))

    def _files(self, number: int) -> dict[str, str]:
        suffix, size, save = (
            ("png", (512, 512), save_picture)
            if self.kind == "image"
            else ("mp4", (448, 256), partial(save_loop, seconds=5, fps=24))
        )
        names = {role: f"{number}-{role}.{suffix}" for role in ("source", "candidate")}
        for name, picture in zip(names.values(), edit(number, size), strict=True):
            save(self._folder / name, picture)
        return names


def wait_for_gpus() -> None:
    for device in range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0):
        if torch.cuda.memory_reserved(device):
            torch.cuda.synchronize(device)


def timed(prepare: Callable[[], Callable[[], object]], samples: int, repeats: int) -> Timing:
    """The median of `repeats` runs, after one that warms up. With no repeats, that one is reported."""
    walls, cpus = [], []
    for _ in range(1 + repeats):
        work = prepare()
        wait_for_gpus()
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        result = work()
        wait_for_gpus()
        walls.append((time.perf_counter() - wall) / samples)
        cpus.append((sum(os.times()[:4]) - cpu) / samples)
    wall, cpu = (statistics.median(each[1:] or each) for each in (walls, cpus))
    return Timing(wall, cpu, result if torch.is_tensor(result) else None)


def engine_pass(engine: Engine, asks: list[Ask]) -> stock.Work:
    engine.vision.forget()
    prompts = list(map(engine.prompt, asks))

    def work():
        logits = engine._answer(prompts)
        wait_for_gpus()  # the tuned engine's logits are still on their way
        if errors := [each for each in logits.values() if isinstance(each, Exception)]:
            raise errors[0]
        return torch.cat([logits[prompt] for prompt in prompts])

    return work


@torch.no_grad()
def model_only(model: LocalModel, method: Callable, asks: list[Ask], repeats: int) -> Timing:
    gc.collect()  # the model before, whose compiled layers hold themselves, must go before this one loads

    def prepare():
        work = method(model.engine, asks)
        return lambda: model.engine.log_odds(work().cpu())

    return timed(prepare, len(asks), repeats)


def from_files(model: Model, workload: Workload, batches: int) -> Timing:
    """The decoders start on the clock, so that a short run understates the rate."""
    judge = Judge.load(model=model, setting="single", fps=SAMPLING.fps, max_frames=SAMPLING.max_frames)
    dataset = workload.new_dataset(samples := batches * workload.batch)
    with Output.file(dataset, dataset.path.with_suffix(".out.jsonl")) as output:
        run = Run(dataset, Scorer(judge), output)
        timing = timed(lambda: run.score, samples, 0)
    if run.scored != samples:
        raise SystemExit(f"{model.name} failed on {samples - run.scored} of {samples} samples from files.")
    return timing


def served(model: Model, workload: Workload, repeats: int) -> Timing:
    def work(asks):
        for answer in model.ask(asks):
            if isinstance(answer, Exception):
                raise answer

    return timed(lambda: partial(work, workload.new_asks()), workload.batch, repeats)


def local_rows(name: str | None, workload: Workload, options) -> Iterator[tuple[str, Timing]]:
    """First the baseline, and last the float32 reference. One model is loaded at a time."""
    on_cpu, asks, repeats = options.device == "cpu", workload.asks, options.repeats
    usual = "float32" if on_cpu else "bfloat16"

    def load(precision: str, tuned: bool = False) -> LocalModel:
        return LocalModel(name, device=options.device, precision=precision, tuned=tuned)

    gc.collect()
    model = load(usual)
    family, prompt = model.engine.network.config.model_type, model.engine.prompt(asks[0])
    tokens = f"{len(prompt.trunk):,} tokens of prefix, {sum(map(len, prompt.branches))} of questions"
    print(f"{Path(model.name).name}, {workload.kind} edits, batches of {len(asks)}: {tokens}\n", flush=True)
    baseline, method = (
        ("Stock packed pass", stock.packed_pass)
        if model.engine.packs
        else ("Stock forked cache", stock.forked_cache)
    )
    yield f"{baseline}, {usual}", (first := model_only(model, method, asks, repeats))
    if "stock" in options.parts and model.engine.packs:
        try:
            yield f"Stock forked cache, {usual}", model_only(model, stock.forked_cache, asks, repeats)
        except torch.OutOfMemoryError:
            print("The stock forked cache ran out of memory.\n")
    if "per-rubric" in options.parts:
        yield (
            f"A pass per rubric, {usual}",
            model_only(model, stock.pass_per_rubric, asks, 0 if on_cpu else repeats),
        )

    precisions = options.precision or default_precisions(options.device)
    engines = [(each, False) for each in precisions] + [(usual, True)] * (family in FAMILIES)
    for precision, tuned in engines if {"engine", "files"} & {*options.parts} else ():
        model = load(precision, tuned) if (precision, tuned) != (model.precision, model.tuned) else model
        if "stock" in options.parts and precision == "bfloat16" != usual:
            yield f"{baseline}, {precision}", model_only(model, method, asks, repeats)
        label = f"{'Tuned engine' if tuned else 'Engine'}, {precision}"
        yield label, model_only(model, engine_pass, asks, repeats)
        if "files" in options.parts:
            yield f"{label}, from files", from_files(model, workload, options.file_batches)

    if not on_cpu:
        model = load("float32")
        first = replace(first, log_odds=torch.cat([model_only(model, method, [a], 0).log_odds for a in asks]))
    yield "reference", first


def default_precisions(device: str) -> list[str]:
    if device != "cpu":
        return ["bfloat16"]
    native = {
        "bfloat16": cpu_has("avx512_bf16", "amx_bf16", "bf16"),
        "int8": cpu_has("avx512_vnni", "avx_vnni"),
    }
    return ["float32", *filter(native.get, native)]


def report(rows: dict[str, Timing], clock: str) -> None:
    reference, lines = rows.pop("reference", None), []
    for name, timing in rows.items():
        against = rows.get(name.removesuffix(", from files")) if name.endswith("files") else None
        speed = getattr(against or next(iter(rows.values())), clock) / max(getattr(timing, clock), 1e-9)
        error = (
            None if timing.log_odds is None else (timing.log_odds - reference.log_odds).square().mean().sqrt()
        )
        times = (f"{1000 * seconds:,.1f}" for seconds in (timing.wall, timing.cpu))
        speed = f"{speed:.0%} of the model's rate" if against else f"{speed:.2f}x"
        lines.append([name, *times, speed, "" if error is None else f"{error:.2g}"])
    table(["Per sample", "Wall ms", "CPU ms", f"Speed, by {clock} time", "Error (RMS)"], lines)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--gpu", action="store_true", help="both full shapes, on both workloads")
    parser.add_argument("--shape", nargs="+", choices=SHAPES, help="random weights, in place of --model")
    for name in ("--model", "--device", "--base-url", "--served-model"):
        parser.add_argument(name)
    parser.add_argument("--precision", nargs="+", help="the engine's; by default, all that suit the device")
    parser.add_argument("--workload", nargs="+", choices=GPU_BATCHES)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--batch", type=int, help="samples at once")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--file-batches", type=int, help="batches in a run from files")
    parser.add_argument("--clock", choices=("wall", "cpu"), default="wall", help="cpu, on a shared machine")
    options = parser.parse_args()
    options.device = pick_device(options.device)
    on_cpu = options.device == "cpu"
    if options.gpu and on_cpu:
        parser.error("--gpu needs a GPU. On a CPU, try --shape qwen3-vl-tiny qwen3.5-tiny.")
    options.shape = options.shape or (["qwen3-vl-2b", "qwen3.5-9b"] if options.gpu else [None])
    options.workload = options.workload or (["image"] if on_cpu else list(GPU_BATCHES))
    options.file_batches = options.file_batches or (4 if on_cpu else 32)
    return options


def main(options: argparse.Namespace, folder: Path) -> None:
    on_cpu = options.device == "cpu"
    hardware = (
        f"{torch.get_num_threads()} CPU threads" if on_cpu else torch.cuda.get_device_name(options.device)
    )
    print(f"{hardware}, PyTorch {torch.__version__}\n")
    texts = [*QUESTIONS, INSTRUCTION, "Source Result The result was made for this request seconds"]
    for shape in options.shape:
        name = save_random_model(shape, folder / shape, options.device, texts) if shape else options.model
        for kind in options.workload:
            workload = Workload(kind, options.batch or (1 if on_cpu else GPU_BATCHES[kind]), folder)
            rows = {} if options.parts == ["server"] else dict(local_rows(name, workload, options))
            if options.base_url and "server" in options.parts:
                server = load_model(options.served_model, base_url=options.base_url)
                rows[f"The server, {kind} edits"] = served(server, workload, options.repeats)
            report(rows, options.clock)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["SIGHTCHECK_CACHE"]:
        try:
            main(parse(), Path(os.environ["SIGHTCHECK_CACHE"]))
        except torch.OutOfMemoryError:
            raise SystemExit("Out of GPU memory. Lower --batch, or choose a smaller --shape.") from None
