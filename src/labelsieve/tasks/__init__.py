"""One folder for each kind of label, holding all that is particular to it."""

from importlib import import_module
from typing import TYPE_CHECKING

from labelsieve._utils.errors import InputError

if TYPE_CHECKING:
    from labelsieve.tasks.base import Task

TASKS = ("classification", "regression", "multilabel", "tokens", "preference", "boxes", "masks")
DEFAULT_TASK = TASKS[0]


def find_task(name: str) -> "Task":
    if not isinstance(name, str) or name not in TASKS:
        raise InputError(f"task must be one of {', '.join(TASKS)}; got {name!r}.")
    return import_module(f"labelsieve.tasks.{name}.task").TASK
