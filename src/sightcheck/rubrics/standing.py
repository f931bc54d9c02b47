"""From an instruction's requirements to a sample's rubrics: bind, add the standing ones, fit the limit."""

from collections.abc import Sequence

from sightcheck.rubrics.handbook import Brief, Criterion, Handbook
from sightcheck.types import Rubric


def complete(handbook: Handbook, brief: Brief, requirements: Sequence[Rubric]) -> list[Rubric]:
    """The requirements, then the standing rubrics, within `max_rubrics` and with no requirement lost."""
    bound = list(dict.fromkeys(bind(handbook, brief, rubric) for rubric in requirements))
    standing = standing_criteria(handbook, brief, bound)
    # "Keep the sound" is the standing rubric itself, which then may not give way.
    names = {criterion.name for criterion in standing}
    asked = {rubric.criterion for rubric in bound if rubric.criterion in names and not _has_details(rubric)}
    bound = [rubric for rubric in bound if rubric.criterion not in asked or _has_details(rubric)]
    for criterion in reversed(standing.copy()):
        crowded = len(bound) + len(standing) > handbook.max_rubrics
        if crowded and criterion.gives_way and criterion.name not in asked:
            standing.remove(criterion)
    fitted = fit(handbook, brief, bound, max(1, handbook.max_rubrics - len(standing)))
    return fitted + [_standing_rubric(criterion, brief) for criterion in standing]


def bind(handbook: Handbook, brief: Brief, rubric: Rubric) -> Rubric:
    """File a rubric under its criterion, or under the catch-all if the handbook has lost that criterion."""
    criterion = handbook.find(rubric.criterion) or handbook.find(catch_all(brief))
    if criterion is None:
        return rubric.model_copy(update={"category": handbook.criteria[0].category})
    view = rubric.view or criterion.view
    return rubric.model_copy(
        update={"category": criterion.category, "criterion": criterion.name, "view": view}
    )


def catch_all(brief: Brief) -> str:
    return "Requested Change" if brief.is_edit else "Whole Prompt"


def standing_criteria(handbook: Handbook, brief: Brief, requirements: Sequence[Rubric]) -> list[Criterion]:
    def under(names: tuple[str, ...]) -> list[bool]:
        return [rubric.criterion in names or rubric.category in names for rubric in requirements]

    return [
        criterion
        for criterion in handbook.criteria
        if criterion.question
        and criterion.applies_to(brief.task)
        and (not criterion.needs_sound or (brief.has_sound and brief.check_sound))
        and not any(under(criterion.unless))
        and not (requirements and all(under(criterion.unless_only)))
    ]


def _standing_rubric(criterion: Criterion, brief: Brief) -> Rubric:
    return Rubric(
        question=criterion.question.replace("{instruction}", brief.instruction),
        category=criterion.category,
        criterion=criterion.name,
        view=criterion.view,
        shows=criterion.shows,
        hides=criterion.hides,
    )


def _has_details(rubric: Rubric) -> bool:
    return any((rubric.subject, rubric.shows, rubric.hides, rubric.words, rubric.old_words))


def fit(handbook: Handbook, brief: Brief, rubrics: list[Rubric], room: int) -> list[Rubric]:
    """Merge like with like, from the end, so that each merged rubric still reaches its experts."""
    groups = [[rubric] for rubric in rubrics]
    for kind in (lambda r: r.criterion, lambda r: r.category, lambda r: ""):
        excess = len(groups) - room
        latest: dict[str, list[Rubric]] = {}
        kept = []
        for group in reversed(groups):
            later = latest.setdefault(kind(group[0]), group)  # type: ignore[no-untyped-call]
            if later is not group and excess > 0:
                later.extend(group)
                excess -= 1
            else:
                kept.append(group)
        groups = kept[::-1]
    order = {rubric: position for position, rubric in enumerate(rubrics)}
    return [_merge(handbook, brief, sorted(group, key=order.__getitem__)) for group in groups]


def _merge(handbook: Handbook, brief: Brief, group: list[Rubric]) -> Rubric:
    if len(group) == 1:
        return group[0]

    def joined(field: str, joint: str) -> str:
        return joint.join(dict.fromkeys(filter(None, (getattr(rubric, field) for rubric in group))))

    merged = Rubric(
        question=f"Is the answer to all of these yes? {joined('question', ' ')}",
        criterion=group[0].criterion if len({r.criterion for r in group}) == 1 else catch_all(brief),
        view="both" if any(rubric.view == "both" for rubric in group) else None,
        subject=joined("subject", " and "),
        shows=joined("shows", " and "),
        hides=joined("hides", " or "),
        words=joined("words", " "),
        old_words=joined("old_words", " "),
    )
    return bind(handbook, brief, merged)
