"""Small changes to a judge folder, which proposers put together."""

from collections.abc import Mapping, Sequence

from sightcheck.judge import JudgeFolder
from sightcheck.judge.folder import Kind, Route
from sightcheck.judge.formula import Formula
from sightcheck.rubrics import Criterion


def with_criteria(
    folder: JudgeFolder, kind: Kind, added: Sequence[Criterion], removed: Sequence[str] = ()
) -> JudgeFolder:
    """A criterion takes the place of one with its name, or follows its category's last.

    A new standing criterion raises `max_rubrics`, so it never crowds out what an instruction asks for.
    """
    handbook = getattr(folder, kind)
    new = {criterion.name: criterion for criterion in added}
    criteria = [new.pop(c.name, c) for c in handbook.criteria if c.name in new or c.name not in removed]
    for criterion in new.values():
        kin = [n for n, each in enumerate(criteria, 1) if each.category == criterion.category]
        criteria.insert(max(kin, default=len(criteria)), criterion)
    more = sum(bool(c.question) for c in criteria) - sum(bool(c.question) for c in handbook.criteria)
    changes = {"criteria": criteria, "max_rubrics": handbook.max_rubrics + max(more, 0)}
    return folder.model_copy(update={kind: handbook.model_copy(update=changes)})


def with_routes(folder: JudgeFolder, routes: Mapping[str, Route]) -> JudgeFolder:
    return folder.model_copy(update={"routes": folder.routes | dict(routes)})


def with_formula(
    folder: JudgeFolder, kind: Kind, weights: Mapping[str, float] | None = None, gates: Sequence[str] = ()
) -> JudgeFolder:
    """These weights in place of the old ones, and these gates beside the old ones."""
    old = folder.formulas.get(kind) or Formula()
    changes = {
        "weights": old.weights | dict(weights or {}),
        "gates": tuple(dict.fromkeys([*old.gates, *gates])),
    }
    return folder.model_copy(update={"formulas": folder.formulas | {kind: old.model_copy(update=changes)}})
