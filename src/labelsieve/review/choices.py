"""Answers as the page writes them: a class's place in `classes`, "drop", or "new:" and a name."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical
from labelsieve.results.answers import DROP, NewClass

Choice = int | str
_DROP, _NEW = "drop", "new:"


class Choices:
    def __init__(self, classes: Sequence[Hashable]) -> None:
        self._classes = classes
        self._code_of = {label: code for code, label in enumerate(classes)}

    def of(self, answer: Any) -> Choice | None:
        if isinstance(answer, NewClass):
            return f"{_NEW}{answer.label}"
        return _DROP if answer is DROP else self._code_of.get(answer)

    def answer(self, choice: Choice) -> Any:
        if choice == _DROP:
            return DROP
        if isinstance(choice, int) and 0 <= choice < len(self._classes):
            return self._classes[choice]
        if isinstance(choice, str) and choice.startswith(_NEW):
            return NewClass(self._typed(choice.removeprefix(_NEW).strip()))
        raise InputError(f"There is no class {choice!r}. Reload the page.")

    def _typed(self, name: str) -> Hashable:
        """Among classes that are numbers, "7" is the number, so that the column keeps its type."""
        if all(isinstance(one, Real) and not isinstance(one, bool) for one in self._classes):
            whole = all(isinstance(one, Integral) for one in self._classes)
            with suppress(ValueError):
                number = int(name) if whole else float(name)
                if canonical(number) == canonical(name):
                    return number
        return name
