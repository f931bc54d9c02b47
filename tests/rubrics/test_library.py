"""Libraries on disk: RewardHarness's layout, the judge folder, and folders from strangers."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from pictures import RED, square
from scripted import ScriptedModel

from sightcheck import Judge
from sightcheck.errors import UsageError
from sightcheck.judge import JudgeFolder
from sightcheck.rubrics import Entry, Library
from sightcheck.rubrics.library import MAX_CHARACTERS, MAX_ENTRIES, MAX_FILE_BYTES

SKILL = Entry(kind="skill", description="Rot: 红, no.", body="# Shades\r\n\n---\n\nPink is not red.\n")
TOOL = Entry(
    kind="tool",
    description="Counts.",
    system_prompt='Count.\n---\nReply {"n": 1}.\n',
    input_schema={"images": "list[base64_str]"},
    output_schema={"n": {"type": "integer", "default": None, "enum": [1, "yes", "2020-01-01"]}},
)
LIBRARY = Library(entries={"shades": SKILL, "count": TOOL})
PATH = "skills/shades/SKILL.md"


def lay_out(folder, text="Pink is not red.", name="shades", path=PATH):
    """A version 1 library of one Skill."""
    (folder / PATH).parent.mkdir(parents=True)
    (folder / PATH).write_text(text)
    listing = {"type": "skill", "description": "For colours.", "path": path}
    (folder / "registry.json").write_text(json.dumps({name: listing}))
    return folder


def extending(folder, base):
    folder.mkdir(exist_ok=True)
    (folder / "judge.toml").write_text(f'format = 1\nextends = "{base}"\n')
    return folder


def test_a_library_is_written_and_read_with_its_judge(tmp_path):
    folder = JudgeFolder.read("default").changed(library=LIBRARY)
    folder.write(tmp_path)
    assert JudgeFolder.read(tmp_path) == folder
    assert JudgeFolder.read(tmp_path).changed(setting="v4").library == LIBRARY
    registry = json.loads((tmp_path / "library/registry.json").read_text(encoding="utf-8"))
    assert registry["schema_version"] == 2
    assert registry["entries"]["count"] == {
        "description": "Counts.",
        "path": "tools/count/SKILL.md",
        "kind": "tool",
    }


def test_version_1_loads_without_front_matter(tmp_path):
    expected = Entry(kind="skill", description="For colours.", body="Pink is not red.")
    assert Library.read(lay_out(tmp_path)).entries == {"shades": expected}


def test_writing_removes_deleted_entries_and_nothing_else(tmp_path):
    LIBRARY.write(tmp_path)
    draft = tmp_path / "skills/draft/SKILL.md"
    draft.parent.mkdir()
    draft.write_text("Not listed yet.")
    Library(entries={"count": SKILL}).write(tmp_path)
    assert {str(p.parent.relative_to(tmp_path)) for p in tmp_path.rglob("*.md")} == {
        "skills/count",
        "skills/draft",
    }
    assert not (tmp_path / "skills/shades").exists()
    Library().write(tmp_path)
    assert Library.read(tmp_path) == Library()


def test_a_judge_without_entries_writes_no_library(tmp_path):
    JudgeFolder.read("default").write(tmp_path)
    assert not (tmp_path / "library").exists()


def test_a_folder_inherits_the_starter_library_until_it_has_its_own(tmp_path):
    starter = JudgeFolder.read("strong").library
    assert {entry.kind for entry in starter.entries.values()} == {"skill", "tool"}
    assert JudgeFolder.read(extending(tmp_path, "strong")).library == starter
    LIBRARY.write(tmp_path / "library")
    assert JudgeFolder.read(tmp_path).library == LIBRARY


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"path": "../private.md"}, "leads out of the library"),
        ({"path": "skills/missing.md"}, "no such file"),
        ({"path": "skills"}, "no such file"),
        ({"path": "a\0b"}, "cannot be used"),
        ({"name": "../shades"}, "should match pattern"),
        ({"name": "shades\n"}, "should match pattern"),
        ({"text": "---\ndescription: !!python/object/apply:os.getcwd []\n---\n"}, "python/object"),
        ({"text": "---\na: &a [x, x]\nb: [*a, *a]\n---\n"}, "YAML alias"),
        ({"text": "---\n- a list\n---\n"}, "valid dictionary"),
        ({"text": "---\na: [\n---\n"}, "cannot be used"),
        ({"text": f"---\na: {'[' * 600}{']' * 600}\n---\n"}, "cannot be used"),
        ({"text": f"---\na: {'[' * 199_000}\n---\n"}, "nested more than"),
        ({"text": "---\na: !!bool maybe\n---\n"}, "front matter cannot be read"),
        ({"text": f"---\na: {'1:' * 400}1.5\n---\n"}, "front matter cannot be read"),
        ({"text": "x" * (MAX_CHARACTERS + 1)}, "20,000 characters"),
        ({"text": "x" * (MAX_FILE_BYTES + 1)}, "200,000 bytes"),
    ],
)
def test_a_faulty_entry_is_refused_with_its_cause(tmp_path, fault, message):
    (tmp_path / "private.md").write_text("Private.")
    with pytest.raises(UsageError, match=message):
        Library.read(lay_out(tmp_path / "library", **fault))


@pytest.mark.parametrize(
    ("registry", "message"),
    [
        ("{", "cannot be used"),
        ("[]", "valid dictionary"),
        ('{"schema_version": 3}', "schema_version"),
        ('{"a": {"type": "program", "path": "a"}}', "'skill' or 'tool'"),
        (
            json.dumps({f"s{n}": {"type": "skill", "path": "a"} for n in range(MAX_ENTRIES + 1)}),
            "at most 100",
        ),
    ],
    ids=["cut off", "a list", "newer", "unknown kind", "too many"],
)
def test_a_faulty_registry_is_refused_with_its_cause(tmp_path, registry, message):
    (tmp_path / "registry.json").write_text(registry)
    with pytest.raises(UsageError, match=message):
        Library.read(tmp_path)


def test_an_absolute_path_cannot_leave_the_library(tmp_path):
    (tmp_path / "private.md").write_text("Private.")
    with pytest.raises(UsageError, match="leads out"):
        Library.read(lay_out(tmp_path / "library", path=str(tmp_path / "private.md")))


@pytest.mark.parametrize("link", ["", "registry.json", "skills", PATH])
def test_no_link_is_followed_out_to_read_write_or_delete(tmp_path, link):
    outside, library = (
        lay_out(tmp_path / "outside"),
        lay_out(extending(tmp_path / "judge", "default") / "library"),
    )
    (library / link).rename(tmp_path / "moved")
    (library / link).symlink_to(outside / link)
    for attempt in (lambda f: JudgeFolder.read(f.parent), LIBRARY.write, Library().write):
        with pytest.raises(UsageError, match="leads out"):
            attempt(library)
    assert (outside / PATH).read_text() == "Pink is not red."


@pytest.mark.slow
def test_libraries_move_to_and_from_the_rewardharness_package(tmp_path):
    site = tmp_path / "site"
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:", "--target", site]
    subprocess.run([sys.executable, *install, "rewardharness==0.4.1"], check=True)

    def as_they_read(folder):
        code = (
            "import json, sys; from rewardharness.library import Library; them = Library(sys.argv[1]); "
            "get = lambda n, kind: them.get_tool(n) if kind == 'tool' else them.get_skill(n); "
            "print(json.dumps({n: get(n, e['type']) | {'kind': e['type'], 'body': them.get_full_content(n)} "
            "for n, e in them.registry.items()}))"
        )
        env = os.environ | {"PYTHONPATH": str(site), "PYTHONUTF8": "1"}
        found = json.loads(subprocess.check_output([sys.executable, "-c", code, folder], env=env))
        return {n: Entry(**{k: v for k, v in e.items() if k in Entry.model_fields}) for n, e in found.items()}

    mine = extending(tmp_path / "mine", "default")
    shutil.copytree(site / "rewardharness/resources/library", mine / "library")
    entries = JudgeFolder.read(mine).library.entries
    assert len(entries) == 6
    assert entries == as_they_read(mine / "library")

    model = ScriptedModel(replies=[json.dumps({"entries": list(entries)}), *['{"flaws": []}'] * 3])
    verdict = Judge.load(mine, model=model).score("A red square.", candidate=square(RED))
    assert (verdict.status, verdict.library.keys()) == ("ok", entries.keys())

    ours = Library(entries=JudgeFolder.read("strong").library.entries | LIBRARY.entries)
    ours.write(tmp_path / "ours")
    assert as_they_read(tmp_path / "ours") == ours.entries
