"""The manual's examples, run as written in a folder that holds the files they name. The model is scripted."""

import csv
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import typer
from datasets_for_runs import write_rows
from pictures import square
from PIL import Image
from scripted import ScriptedModel

from sightcheck import Judge, Sample
from sightcheck.cli import app, main
from sightcheck.examples import FOLDER
from sightcheck.judge import doctor  # noqa: F401  (it must see the real model classes)
from sightcheck.media import Media
from sightcheck.runs import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands
WAIT_OR_TRAIN = {"serve", "review", "doctor", "train", "coevolve", "--ray"}
"""Their options are checked here, and they are run in their own tests."""
NEED_A_TRAINER = {"rewards.md", "flow-grpo.md", "train.md", "coevolve.md"}
"""What their Python shows is run in tests/rewards, tests/train, tests/coevolve and tests/recipes."""
BEFOREHAND = {
    "results": "score data.jsonl -o results.jsonl",
    "filtered": "filter data.jsonl -o filtered",
    "taught": "align labels.jsonl -o my-judge",
    "old": "score data.jsonl -o old.jsonl",
}
STARTS_FROM = {"eval.md": BEFOREHAND, "report.md": ["results", "filtered"]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").replace("~/", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("sightcheck ")]


def redness(prefix, question):
    """Right only when asked about realism, so that there is something for `align` to find."""
    pictures = [part for part in prefix if isinstance(part, Media)]
    return 0.3 + pictures[-1].frames[0][..., 0].max() / 400 if pictures and "real" in question else 0.9


class Obliging(ScriptedModel):
    def ask_plainly(self, ask):
        return self.ask([ask])[0]

    def generate(self, prompt, *, system="", max_tokens=1024):
        return '{"entries": [], "reasoning": "It is so.", "answer": "yes"}'


def run(*arguments):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["sightcheck", *arguments])
        main()
    return ended.value.code


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Each file that an example names."""
    folder = shutil.copytree(FOLDER, tmp_path_factory.mktemp("docs") / "files")
    rows = []
    for n in range(40):
        picture = np.zeros((96, 96, 3), np.uint8)
        picture[20:60, n : n + 40] = (60 + 4 * n, 200, 40)
        Image.fromarray(picture).save(folder / f"{n}.png")
        labels = {"group": n, "rating": n / 39, "usable": n > 8, "ratings": {"realism": n / 39}}
        rows.append({"instruction": f"Square {n}.", "candidate": str(folder / f"{n}.png"), **labels})
    for name in ("data", "labels", "new", "pool"):
        write_rows(folder / f"{name}.jsonl", rows)
    theirs = [{"prompt": row["instruction"], "edited_image": row["candidate"], "task": "x"} for row in rows]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(theirs[:2]), folder / "edits.parquet")
    with (folder / "edits.csv").open("w") as file:
        csv.writer(file).writerows([["prompt", "candidate"], ["A square.", "0.png"]])
    for n, name in enumerate(("shop", "a", "b", "front", "view")):
        square(x=20 * n + 10).save(folder / f"{name}.png")
    return folder


@pytest.fixture
def home(files, tmp_path, monkeypatch):
    for model in ("local.LocalModel", "remote.RemoteModel"):
        monkeypatch.setattr(f"sightcheck.models.{model}", lambda *_, **__: Obliging(redness))
    monkeypatch.setattr("sightcheck.runs.scorer.Settings", lambda: Settings(workers=0))
    monkeypatch.setenv("SIGHTCHECK_CACHE", str(files.with_name("cache")))
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))


def left_to_the_reader():
    """The variables that examples use without making them."""
    sample = Sample("A square.", "a.png")
    [verdict] = Judge.load().score_batch([sample])
    numbers, frames = [0.1, 0.5, 0.4, 0.9, 0.7, 0.2], np.zeros((4, 32, 32, 3), np.float32)
    return {
        **dict.fromkeys(["scores", "ratings", "new", "old"], numbers),
        **{"groups": list("abcdef"), "scores_a": numbers[:3], "scores_b": numbers[3:]},
        **{"verdict": verdict, "results": [("a", sample, verdict)]},
        **{"image": frames[0], "video": frames.transpose(3, 0, 1, 2), "pil_frames": [square()] * 2},
        "waveform": np.zeros(4000, np.float32),
    }


def by_name(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.mark.real
@by_name([page for page in PAGES if commands(page)])
def test_commands_run(page, home):
    for needed, command in BEFOREHAND.items():
        if needed in STARTS_FROM.get(page.name, ()):
            assert run(*command.split()) == 0
    for name, *arguments in commands(page):
        if WAIT_OR_TRAIN & {name, *arguments}:
            COMMANDS[name].make_context(name, arguments)
        else:
            assert run(name, *arguments) == 0, arguments


@pytest.mark.real
@by_name([page for page in PAGES if blocks(page, "python") and page.name not in NEED_A_TRAINER])
def test_python_runs(page, home):
    Judge.load().folder.write(Path("my-judge"))
    names = left_to_the_reader()
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@by_name(PAGES)
def test_links_and_scripts_exist_and_toml_parses(page):
    text = page.read_text(encoding="utf-8")
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
    for script in re.findall(r"\b(?:benchmarks|recipes|tests)/[\w/]+\.py", text):
        assert (ROOT / script).exists(), script
    for block in blocks(page, "toml"):
        tomllib.loads(block)
