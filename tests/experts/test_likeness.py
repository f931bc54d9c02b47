import pytest
from PIL import Image, ImageEnhance
from scripted import ScriptedModel
from skimage import data

from sightcheck import Judge

pytestmark = pytest.mark.real

TABLE, CAT = Image.fromarray(data.coffee()), Image.fromarray(data.chelsea())


def answer(criterion, instruction, candidate, **inputs):
    verdict = Judge.load(model=ScriptedModel()).score(instruction, candidate=candidate, **inputs)
    return next(answer for answer in verdict.rubrics if answer.criterion == criterion)


@pytest.mark.parametrize("sources", [[TABLE, CAT], [CAT, TABLE]], ids=["scene-first", "scene-second"])
def test_every_source_must_be_used(sources):
    (both := TABLE.copy()).paste(CAT.resize((225, 150)), (10, 240))
    assert answer("Same Scene", "Put the cat by the cup.", both, source=sources).probability > 0.9
    for used, unused in (sources, sources[::-1]):
        lazy = ImageEnhance.Brightness(used).enhance(1.3)
        found = answer("Same Scene", "Put the cat by the cup.", lazy, source=sources)
        assert found.probability < 0.1
        assert f"source {sources.index(unused) + 1} is" in found.evidence[-1].note


def test_a_style_is_lent_without_its_things():
    grey = CAT.convert("L").convert("RGB")
    instruction, restyled = "Redo the table in the style of the other.", TABLE.convert("L").convert("RGB")
    assert answer("Same Scene", instruction, restyled, source=[TABLE, grey]).probability > 0.9
    rubric = {"question": "Is it in that style?", "criterion": "Reference Match"}
    found = answer("Reference Match", instruction, restyled, source=TABLE, references=grey, rubrics=[rubric])
    assert [evidence.source for evidence in found.evidence] == ["model"]
