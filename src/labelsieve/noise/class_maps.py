"""Which class is mistaken for which, in asymmetric noise."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from labelsieve._utils.errors import InputError

# A named map, text such as "cat>dog,deer>horse", a dict, or groups that each form a cycle.
ClassMap = str | Mapping[Any, Any] | Sequence[Sequence[Any]]

CLASS_MAPS = {
    # Patrini et al., CVPR 2017.
    "digits": "2>7>1,3>8,5>6>5",
    "objects": "truck>automobile,bird>airplane,deer>horse,cat>dog>cat",
    # Zhang and Sabuncu, NeurIPS 2018.
    "clothes": "ankle boot>sneaker>sandal,pullover>shirt,coat>dress>coat",
}
"""The named maps of `asymmetric` noise. `a>b>a` is a cycle."""
_HOW = f"Write pairs such as 'cat>dog,deer>horse', or one of these names: {', '.join(CLASS_MAPS)}."


def map_targets(classes: Sequence[Hashable], class_map: ClassMap | None = None) -> dict[int, int]:
    """Read which class becomes which, for `asymmetric_matrix`.

    Args:
        classes: The names of the classes, in the order of their codes.
        class_map: A name from `CLASS_MAPS`, text such as `"cat>dog,deer>horse"`, a dict, or groups
            that each form a cycle. None takes the named map whose classes are all present.

    Returns:
        The code of each mapped class, with the code of the class that it becomes.

    Examples:
        >>> from labelsieve.noise import map_targets
        >>> map_targets(["cat", "dog", "owl"], "cat>dog,owl>cat")
        {0: 1, 2: 0}
        >>> map_targets(["cat", "dog", "owl"], [["dog", "owl"]])
        {1: 2, 2: 1}
    """
    if class_map is None:
        class_map = _fitting_map(classes)
    targets: dict[int, int] = {}
    for first, second in _pairs(class_map):
        source, target = _code(first, classes), _code(second, classes)
        if targets.setdefault(source, target) != target:
            raise InputError(f"The map sends {first!r} to two classes. Keep one of them.")
    if all(source == target for source, target in targets.items()):
        raise InputError(f"The map {class_map!r} changes no class. {_HOW}")
    return targets


def _fitting_map(classes: Sequence[Hashable]) -> str:
    names = {_plain(name) for name in classes}
    for name in CLASS_MAPS:
        if {end for pair in _pairs(name) for end in pair} <= names:
            return name
    raise InputError(
        "Asymmetric noise needs to know which class becomes which. Give pairs such as "
        "--map 'cat>dog,deer>horse', or class_map= in Python."
    )


def _pairs(class_map: ClassMap) -> list[tuple[Any, Any]]:
    if isinstance(class_map, Mapping):
        return list(class_map.items())
    if isinstance(class_map, str):
        chains = [part.split(">") for part in CLASS_MAPS.get(class_map, class_map).split(",")]
    else:
        chains = [[*group, *group[:1]] for group in class_map]
    if any(len(chain) < 2 for chain in chains):
        raise InputError(f"Cannot read the map {class_map!r}. {_HOW}")
    return [pair for chain in chains for pair in pairwise(chain)]


def _code(name: Any, classes: Sequence[Hashable]) -> int:
    spellings: list[Callable[[Any], str]] = [str, lambda text: str(text).strip(), _plain]
    for spell in spellings:
        found = [code for code, known in enumerate(classes) if spell(known) == spell(name)]
        if len(found) == 1:
            return found[0]
    shown = ", ".join(map(str, classes[:20]))
    raise InputError(f"The map names {name!r}, which is not a class. The classes include: {shown}.")


def _plain(name: Any) -> str:
    return str(name).replace("_", " ").casefold().strip().removesuffix(".0")
