"""Whether a `method` is labelsieve's own or a published one. Only the latter loads torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from labelsieve._utils.effort import find_effort
from labelsieve._utils.errors import InputError

if TYPE_CHECKING:
    from labelsieve.methods import Method
    from labelsieve.methods.plan import Plan


def plan_for(
    method: str | Method,
    own: Sequence[str],
    confidences: Any,
    effort: str = "normal",
    **settings: Any,
) -> Plan | None:
    """`settings` are those of `Plan.of`. None for `own` methods, but for `auto` with a network."""
    find_effort(effort)
    if method == "auto" and settings.get("network") is not None:
        from labelsieve.methods.auto import Auto

        method = Auto()
    if method not in own:
        if effort != "normal":
            raise InputError("effort is for 'auto' without a network. Remove it, or set epochs.")
        from labelsieve.methods.plan import Plan

        return Plan.of(method, **settings)
    options = settings.pop("options", None)
    settings["confidences"] = confidences
    given = list(options) if isinstance(options, Mapping) else ["options"] * bool(options)
    given += [name for name, value in settings.items() if value is not None and value is not False]
    if given:
        raise InputError(
            f"The method {method!r} takes no {', '.join(map(str, given))}. Remove that, or name "
            "a network or a published method: `labelsieve methods` lists them."
        )
    return None


def audit_plan(
    method: str | Method, pred_probs: Any, confidences: Any, effort: str = "normal", **settings: Any
) -> Plan | None:
    if plan := plan_for(method, ["auto"], confidences, effort, **settings):
        from labelsieve.tasks.classification.by_method import check_judges

        check_judges(plan)
        if pred_probs is not None:
            raise InputError(f"{plan.name} trains its own model. Give it or pred_probs, not both.")
    return plan


def check_outcome(outcome: bool, plan: Plan | None, has_votes: bool = False) -> None:
    if outcome and (plan or has_votes):
        other = f"the method {plan.name}" if plan else "the annotations"
        raise InputError(
            f"An outcome is nobody's judgement, but with {other} every label is taken for one. "
            f"Leave out outcome or {other}."
        )
