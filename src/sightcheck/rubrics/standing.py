"""From an instruction's requirements to a sample's rubrics: bind, add the standing ones, fit the limit."""

from collections.abc import Sequence

from sightcheck.rubrics.handbook import Brief, Criterion, Handbook
from sightcheck.types import Rubric


def complete(handbook: Handbook, brief: Brief, requirements: Sequence[Rubric]) -> list[Rubric]:
    """The requirements, then the standing rubrics, within `max_rubrics` and with no requirement lost."""
    bound = list(dict.fromkeys(bind(handbook, brief, rubric) for rubric in requirements))
    criteria = _standing_criteria(handbook, brief, bound)
    standing = {criterion.standing_rubric(brief): criterion for criterion in criteria}
    # A standing rubric that the instruction itself asks for is asked once, and never gives way.
    asked = {rubric.question for rubric in bound}
    questions = {rubric.question for rubric in standing}
    bound = [rubric for rubric in bound if rubric.question not in questions]
    for rubric, criterion in reversed(list(standing.items())):
        crowded = len(bound) + len(standing) > handbook.max_rubrics
        if crowded and criterion.gives_way and rubric.question not in asked:
            del standing[rubric]
    return [*fit(handbook, brief, bound, max(1, handbook.max_rubrics - len(standing))), *standing]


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


def _standing_criteria(handbook: Handbook, brief: Brief, requirements: Sequence[Rubric]) -> list[Criterion]:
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


def fit(handbook: Handbook, brief: Brief, rubrics: list[Rubric], room: int) -> list[Rubric]:
    """Merge like with like, from the end, so that each merged rubric still reaches its experts."""
    groups = [[rubric] for rubric in rubrics]
    for likeness in ("criterion", "category", ""):
        excess = len(groups) - room
        latest: dict[str, list[Rubric]] = {}
        kept = []
        for group in reversed(groups):
            later = latest.setdefault(getattr(group[0], likeness, ""), group)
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
