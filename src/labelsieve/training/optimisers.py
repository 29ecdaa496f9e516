"""The optimisers that a recipe can name."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import optim

Groups = Iterable[Any]  # parameters, or torch's parameter groups

# Each takes parameters, the learning rate, the weight decay and the momentum.
# SGD is not fused: that fails when a parameter gets its first gradient later than the others.
OPTIMISERS: dict[str, Callable[[Groups, float, float, float], optim.Optimizer]] = {
    "sgd": lambda groups, rate, decay, momentum: optim.SGD(
        groups, rate, momentum, weight_decay=decay, foreach=True
    ),
    "nesterov": lambda groups, rate, decay, momentum: optim.SGD(
        groups, rate, momentum, weight_decay=decay, nesterov=momentum > 0, foreach=True
    ),
    "adam": lambda groups, rate, decay, momentum: optim.Adam(
        groups, rate, (momentum, 0.999), weight_decay=decay, fused=True
    ),
    "adamw": lambda groups, rate, decay, momentum: optim.AdamW(
        groups, rate, (momentum, 0.999), weight_decay=decay, fused=True
    ),
}
