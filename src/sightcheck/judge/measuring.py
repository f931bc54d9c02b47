"""Run the experts that a sample's rubrics are routed to."""

from collections.abc import Sequence

from sightcheck.cache import Cache, digest
from sightcheck.errors import SampleError, SightcheckError
from sightcheck.experts import encoders_fingerprint, load_expert
from sightcheck.judge.case import Bundle, Case
from sightcheck.media import Media, Scene
from sightcheck.types import Evidence, Rubric


def measure(case: Case, cache: Cache, stop_early: bool) -> None:
    """Pre-checks first; with `stop_early`, a failed one leaves the rest unanswered."""
    routed = [bundle for bundle in case.bundles if bundle.route.experts and not bundle.measured]
    _measure([bundle for bundle in routed if bundle.route.pre_check], case.scene, cache)
    if stop_early and any(found.probability < 0.5 for bundle in routed for found in bundle.measured):
        case.stopped = True
        for bundle in case.bundles:
            bundle.note = "" if bundle.measured else "Skipped after a failed pre-check."
        return
    _measure([bundle for bundle in routed if not bundle.route.pre_check], case.scene, cache)


def guard(case: Case) -> None:
    """A response's guards, which cost less than the cache would. One that fails ends the case at zero."""
    guards = [bundle for bundle in case.bundles if bundle.implied]
    for bundle in guards:
        bundle.measured = [
            e for name in bundle.route.experts for e in _check(name, case.scene, bundle.rubric)
        ]
    if any(found.probability < 0.5 for bundle in guards for found in bundle.measured):
        case.stopped = True
        for bundle in (each for each in case.bundles if not each.implied):
            bundle.ruling, bundle.note = 0.0, "A response that fails a guard earns nothing."


def _measure(bundles: Sequence[Bundle], scene: Scene, cache: Cache) -> None:
    if not bundles:
        return
    content = content_of(scene)
    for bundle in bundles:
        rubric = bundle.rubric.model_copy(update={"label": None})
        for name in bundle.route.experts:
            key = digest("expert", name, load_expert(name).VERSION, content, rubric.model_dump())
            if (found := cache.get(key)) is None:
                cache.set(key, found := [each.model_dump() for each in _check(name, scene, rubric)])
            bundle.measured += map(Evidence.model_validate, found)


def _check(name: str, scene: Scene, rubric: Rubric) -> list[Evidence]:
    try:
        found = load_expert(name).check(scene, rubric)
    except SightcheckError:
        raise
    except Exception as error:  # anyone can write an expert, and its fault must cost only one sample
        raise SampleError(f"the {name} expert failed: {type(error).__name__}: {error}") from error
    if not isinstance(found, Evidence | None):
        raise SampleError(f"the {name} expert gave a {type(found).__name__}, not Evidence or None")
    return [found.model_copy(update={"source": name})] if found else []


def content_of(scene: Scene) -> str:
    """All that an expert can see. Experts read between the sampled frames, so the whole footage counts."""

    def identify(media: Media | None) -> object:
        return media and (media.digest, media.footage and media.footage.digest)

    media = [[identify(each) for each in group] for group in (scene.sources, scene.references)]
    media.append([identify(scene.candidate), identify(scene.mask)])
    rubrics = [rubric.model_dump() for rubric in scene.rubrics or ()]
    said = () if scene.response is None else (scene.response, scene.action)
    return digest(scene.instruction, scene.task, media, rubrics, encoders_fingerprint(), *said)
