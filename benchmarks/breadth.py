"""The commands, Python and HTTP, on small and large inputs: wall time, CPU time and peak memory. For Linux.

    python benchmarks/breadth.py [--parts PART ...] [--cases CASE ...] [--tiny] [--setting single]

`--tiny` swaps the model for a tiny random one, which leaves the time of everything else. A command's time
includes starting and loading. Python and HTTP are timed once loaded, and their peak is the highest so far.
Linux never reports a command's peak below that of this script, which is about 150 MiB.
"""

import argparse
import base64
import multiprocessing
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import urllib3
from workloads import INSTRUCTION, QUESTIONS, edit, save_loop, save_picture, save_rows

PARTS = ["cli", "python", "http", "datasets", "learning"]
COMMAND = [sys.executable, str(Path(sys.executable).with_name("sightcheck"))]


@dataclass(frozen=True)
class Case:
    size: tuple[int, int] = (512, 512)
    candidates: int = 1
    rubrics: int = 0
    """The user's own. With none, the judge writes them."""
    seconds: int = 0


CASES = {
    "thumbnail": Case((64, 64)),
    "512px": Case(),
    "1-rubric": Case(rubrics=1),
    "14-rubrics": Case(rubrics=14),
    "4K": Case((3840, 2160)),
    "64-candidates": Case(candidates=64),
    "10-minutes": Case((320, 180), seconds=600),
}


@dataclass(frozen=True)
class Job:
    source: Path
    candidates: list[Path]
    rubrics: list[str]

    @classmethod
    def of(cls, case: Case, number: int, folder: Path) -> "Job":
        source, candidate = edit(number, case.size)
        paths = [
            folder / f"{number}-{n}.{'mp4' if case.seconds else 'png'}" for n in range(1 + case.candidates)
        ]
        for n, path in enumerate(paths):
            picture = candidate.copy() if n else source
            # Rivals differ within the edit, so that their crops differ too.
            picture[(candidate != source).any(axis=2), 2] += max(n - 1, 0)
            save_loop(path, picture, case.seconds, fps=24) if case.seconds else save_picture(path, picture)
        return cls(paths[0], paths[1:], QUESTIONS[: case.rubrics])


def show(interface: str, what: str, wall: float, cpu: float, peak_kib: int) -> None:
    print(f"| {interface} | {what} | {wall:.2f} | {cpu:.2f} | {peak_kib / 1024:,.0f} |", flush=True)


def command(what: str, *arguments: object) -> None:
    """It lists its imports, to show whether it needed torch. That would slow `--help` noticeably."""
    traced = os.environ | ({} if what == "--help" else {"PYTHONPROFILEIMPORTTIME": "1"})
    start = time.perf_counter()
    line = [*COMMAND, *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=traced)
    printed = process.stdout.read()
    _, status, used = os.wait4(process.pid, 0)
    what += "" if re.search(r"\| +torch$", printed, re.MULTILINE) or what == "--help" else " (no torch)"
    what += f" (exit status {os.waitstatus_to_exitcode(status)})" if status else ""
    show("Command", what, time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)
    if status:
        print(re.sub(r"import time:.*\n", "", printed)[-500:], file=sys.stderr)


@contextmanager
def listening(what: str, *arguments: object) -> Iterator[tuple[str, psutil.Process]]:
    """A command that serves, once it has answered at the address that it prints."""
    start, line = time.perf_counter(), [*COMMAND, *map(str, arguments), "--port", "0"]
    unbuffered = os.environ | {"PYTHONUNBUFFERED": "1"}
    with psutil.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=unbuffered
    ) as server:
        try:
            url = next(m[0] for said in server.stdout if (m := re.search(r"http://127\.0\.0\.1:\d+", said)))
            urllib3.request("GET", url, retries=urllib3.Retry(10, backoff_factor=0.05), timeout=600)
            show("Command", f"{what}, until it answers", time.perf_counter() - start, *usage(server))
            yield url, server
        finally:
            server.terminate()


def usage(server: psutil.Process) -> tuple[float, int]:
    """CPU seconds with its decoders, and its own peak memory."""
    cpu = sum(sum(each.cpu_times()[:4]) for each in (server, *server.children(recursive=True)))
    return cpu, int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])


def through_cli(jobs: dict[str, Job], flags: list[str]) -> None:
    for name, job in jobs.items():
        verb = "score" if len(job.candidates) == 1 else "compare"
        given = [f"--candidate={path}" for path in job.candidates] + [f"--rubric={q}" for q in job.rubrics]
        arguments = verb, "--instruction", INSTRUCTION, "--source", job.source, *given, *flags
        command(f"{verb}, {name}", *arguments)
        command(f"{verb}, {name}, again", *arguments)


def through_python(jobs: dict[str, Job], settings: dict[str, str]) -> None:
    from sightcheck import Judge

    judge = Judge.load(**settings)
    for name, job in jobs.items():
        wall, cpu = time.perf_counter(), time.process_time()
        inputs = {"source": job.source, "rubrics": job.rubrics or None}
        if len(job.candidates) == 1:
            verdicts = [judge.score(INSTRUCTION, candidate=job.candidates[0], **inputs)]
        else:
            verdicts = [
                each.verdict for each in judge.compare(INSTRUCTION, candidates=job.candidates, **inputs)
            ]
        if errors := [verdict.error for verdict in verdicts if verdict.score is None]:
            raise RuntimeError(f"{name}: {errors[0]}")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        show("Python", name, time.perf_counter() - wall, time.process_time() - cpu, peak)


def through_http(jobs: dict[str, Job], flags: list[str]) -> None:
    def uri(path: Path) -> str:
        kind = "video/mp4" if path.suffix == ".mp4" else "image/png"
        return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"

    with listening("serve", "serve", *flags) as (url, server):
        for name, job in jobs.items():
            shared = {"instruction": INSTRUCTION, "source": uri(job.source)}
            shared |= {"rubrics": [{"question": question} for question in job.rubrics]} if job.rubrics else {}
            body = {"samples": [shared | {"candidate": uri(path)} for path in job.candidates]}
            start, (before, _) = time.perf_counter(), usage(server)
            reply = urllib3.request("POST", f"{url}/v1/score", json=body, timeout=3600)
            if reply.status != 200 or any(v["score"] is None for v in reply.json()["verdicts"]):
                raise RuntimeError(f"{name}: {reply.data[:500]}")
            cpu, peak = usage(server)
            show("HTTP", name, time.perf_counter() - start, cpu - before, peak)


def labelled_rows(folder: Path, count: int) -> list[dict]:
    """Every other candidate is its source, unchanged, and is labelled as a failure."""
    jobs = [Job.of(Case((128, 128)), 100 + n, folder) for n in range(count)]
    pairs = [(job.source, job.candidates[0] if n % 2 else job.source) for n, job in enumerate(jobs)]
    return [
        {"source": a.name, "candidate": b.name, "usable": a != b, "rating": float(a != b)} for a, b in pairs
    ]


def over_a_dataset(rows: list[dict], folder: Path, flags: list[str]) -> None:
    data, results = save_rows(folder / "data.jsonl", rows), folder / "results.jsonl"
    command("--help", "--help")
    command("demo", "demo", *flags)
    command("doctor", "doctor", *flags)
    command(f"rubrics, {len(rows)} rows", "rubrics", data, "-o", folder / "rubrics.jsonl", *flags)
    command(f"score, {len(rows)} rows", "score", data, "-o", results, *flags)
    command("score, the same to a new file", "score", data, "-o", folder / "again.jsonl", *flags)
    command("filter, the same", "filter", data, "-o", folder / "filtered", *flags)
    command("eval, the results", "eval", results)
    command("report, the results", "report", results, "-o", folder / "report.html")
    with listening("review", "review", results, "-o", folder / "labels.jsonl"):
        pass


def learning(rows: list[dict], folder: Path, flags: list[str]) -> None:
    data, count = save_rows(folder / "data.jsonl", rows), f"{len(rows)} rows"
    rubrics = [row | {"rubrics": [{"question": QUESTIONS[0], "label": row["usable"]}]} for row in rows]
    labelled = save_rows(folder / "labelled.jsonl", rubrics)
    command(f"align, {count}", "align", data, "-o", folder / "aligned", *flags)
    command("rollback", "rollback", folder / "aligned", "--to", 0)
    command(f"distill, {count}, an epoch", "distill", data, "-o", folder / "student", "--epochs", 1, *flags)
    command(f"train, {count}, an epoch", "train", labelled, "-o", folder / "trained", "--epochs", 1, *flags)


def tiny_model(folder: Path) -> str:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from tiny_models import save_tiny_model

    return save_tiny_model(
        "smolvlm", folder / "SmolVLM-tiny"
    )  # by that name, it is shown one picture at a time


def apart(function, *arguments):
    """In a new process, since a command's peak memory counts that of the process which started it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def make_jobs(names: list[str], folder: Path) -> dict[str, Job]:
    cases = {"first, which loads": Case()} | {name: CASES[name] for name in names}
    return {name: Job.of(case, n, folder) for n, (name, case) in enumerate(cases.items())}


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rows", type=int, default=64, help="in a dataset")
    parser.add_argument("--tiny", action="store_true")
    names = ("model", "setting", "device", "precision")
    for name in names:
        parser.add_argument(f"--{name}")
    options = parser.parse_args()
    os.environ["TRANSFORMERS_VERBOSITY"] = "error"  # nothing reads a server's output once it is up
    options.model = apart(tiny_model, folder) if options.tiny else options.model
    settings = {name: value for name in names if (value := getattr(options, name))}
    flags = [f"--{name}={value}" for name, value in settings.items()]
    jobs = apart(make_jobs, options.cases, folder) if {"cli", "python", "http"} & {*options.parts} else {}
    parts = {
        "cli": lambda: through_cli({name: jobs[name] for name in options.cases}, flags),
        "python": lambda: apart(through_python, jobs, settings),
        "http": lambda: through_http(jobs, flags),
        "datasets": lambda: over_a_dataset(labelled_rows(folder, options.rows), folder, flags),
        "learning": lambda: learning(labelled_rows(folder, options.rows), folder, flags),
    }
    print("| Through | What | Wall s | CPU s | Peak MiB |\n| --- | --- | --- | --- | --- |", flush=True)
    for part in options.parts:
        os.environ["SIGHTCHECK_CACHE"] = str(folder / f"cache-{part}")
        parts[part]()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
