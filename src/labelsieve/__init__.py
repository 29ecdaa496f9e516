"""Find wrong labels, measure label noise, and train models that withstand it."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from labelsieve._utils.errors import InputError

if TYPE_CHECKING:
    from labelsieve._utils.cluster import ray_cluster
    from labelsieve.api.applying import apply
    from labelsieve.api.auditing import audit
    from labelsieve.api.checking import check
    from labelsieve.api.estimators import RobustClassifier, RobustRegressor
    from labelsieve.api.evaluating import Evaluation, evaluate
    from labelsieve.api.exporting import export
    from labelsieve.api.result import AuditResult, load_audit
    from labelsieve.loading import load
    from labelsieve.results.answers import DROP, NewClass
    from labelsieve.review.asking.run import ask
    from labelsieve.review.tools.receiving import read_decisions
    from labelsieve.review.tools.sending import write_tasks

__all__ = [
    "DROP",
    "AuditResult",
    "Evaluation",
    "InputError",
    "NewClass",
    "RobustClassifier",
    "RobustRegressor",
    "apply",
    "ask",
    "audit",
    "check",
    "evaluate",
    "export",
    "load",
    "load_audit",
    "ray_cluster",
    "read_decisions",
    "write_tasks",
]

# Imported on first use, so that `labelsieve --help` loads neither torch nor scikit-learn.
_HOMES = {
    "DROP": "results.answers",
    "AuditResult": "api.result",
    "NewClass": "results.answers",
    "audit": "api.auditing",
    "check": "api.checking",
    "load_audit": "api.result",
    "RobustClassifier": "api.estimators",
    "RobustRegressor": "api.estimators",
    "evaluate": "api.evaluating",
    "Evaluation": "api.evaluating",
    "export": "api.exporting",
    "load": "loading",
    "ray_cluster": "_utils.cluster",
    "apply": "api.applying",
    "read_decisions": "review.tools.receiving",
    "write_tasks": "review.tools.sending",
    "ask": "review.asking.run",
}
_SUBPACKAGES = ("beyond", "losses", "methods", "noise", "weak")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"labelsieve.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"labelsieve.{name}")
    raise AttributeError(f"module 'labelsieve' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBPACKAGES])
