import pytest

from sightcheck.errors import UsageError
from sightcheck.rubrics import Brief, Criterion, Handbook, write_built_in

ALWAYS = {"Same Scene", "Temporal Stability", "Overall Visual Quality"}
OF_TIME = {"Unedited Content", "Camera Motion", "Pacing", "Duration"}
OF_CHANGE = {"Visible Change", "Edit Integration"}


def criteria(handbook, instruction, **facts):
    brief = Brief(instruction, "video-edit", **{"has_sound": True, **facts})
    return [rubric.criterion for rubric in write_built_in(handbook, brief)]


def test_round_trip(editing, tmp_path):
    editing.write(tmp_path / "copy.toml")
    assert Handbook.read(tmp_path / "copy.toml") == editing


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("criteria = [", "Invalid"),
        ('[[criteria]]\ncategory = "A"\nname = "B"\ndescription = ""\n' * 2, "more than one criterion"),
        ('[[criteria]]\ncategory = "A"\nname = "B"\ndescription = ""\nqestion = "Is it?"', "qestion"),
    ],
)
def test_a_broken_handbook_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "book.toml").write_text(text)
    with pytest.raises(UsageError, match=rf"(?s)book.toml.*{cause}"):
        Handbook.read(tmp_path / "book.toml")


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("Add a ship", {"Element Addition", "Audio Preservation"} | OF_TIME | OF_CHANGE),
        ("Add piano music", {"Music"} | OF_TIME),
        ("Speed up the video", {"Action Pace", "Unedited Content"}),
        ("Keep everything the same", {"Audio Preservation"} | OF_TIME),
        ("Zoom in", {"Camera Change", "Audio Preservation"} | OF_TIME - {"Camera Motion"} | OF_CHANGE),
    ],
)
def test_standing_rubrics_spare_what_is_asked_to_change(editing, instruction, expected):
    assert sorted(criteria(editing, instruction)) == sorted(expected | ALWAYS)


def test_sound_is_preserved_only_where_there_is_some_to_check(editing):
    assert "Audio Preservation" not in criteria(editing, "Add a ship", has_sound=False)
    assert "Audio Preservation" not in criteria(editing, "Add a ship", check_sound=False)
    assert criteria(editing, "Add a ship and keep the sound").count("Audio Preservation") == 1


def test_overflow_is_merged_and_nothing_is_lost(editing):
    things = [f"gadget{n}x" for n in range(40)]
    instruction = " ".join(f"Remove the {thing}." for thing in things) + ' Write "BYE". Make it a cartoon.'
    rubrics = write_built_in(editing, Brief(instruction, "video-edit", has_sound=True))
    assert len(rubrics) == editing.max_rubrics
    assert all(any(thing in rubric.question for rubric in rubrics) for thing in things)
    assert {"Text Content", "Style Change", "Same Scene", "Audio Preservation"} <= {
        r.criterion for r in rubrics
    }


@pytest.mark.parametrize("deleted", [{"Element Removal"}, {"Element Removal", "Requested Change"}])
def test_a_clause_outlives_its_criterion(editing, deleted):
    handbook = Handbook(criteria=[c for c in editing.criteria if c.name not in deleted])
    first = write_built_in(handbook, Brief("Remove the girl", "image-edit"))[0]
    assert (first.hides, first.category) == ("a girl", "Visual Editing")


def test_a_new_standing_criterion_is_asked(editing):
    new = Criterion(
        category="Brand",
        name="Logo",
        description="",
        question="Is the logo whole?",
        unless=("Element Removal",),
    )
    handbook = Handbook(criteria=[*editing.criteria, new])
    assert "Logo" in criteria(handbook, "Add a ship")
    assert "Logo" not in criteria(handbook, "Remove the ship")
