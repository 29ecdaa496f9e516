"""A user's choice of method, options and network, checked before any work is done."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import torch

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve.methods.base import Method, MethodRecord
from labelsieve.methods.catalogue import find_record, records
from labelsieve.methods.supplied import CLASS_OPTIONS
from labelsieve.networks import NetworkFactory, reads_features
from labelsieve.training import Recipe

RECIPE_PREFIX = "recipe."  # reaches the recipe's option where the method has one of the same name


@dataclass(frozen=True)
class Plan:
    method: Method
    recipe_changes: dict[str, Any]
    matrices: dict[str, Any]  # options that can be read only when the classes are known
    network: str | Callable[..., Any]
    pretrained: bool = False
    frozen: bool = False
    image_size: int | None = None

    @classmethod
    def of(
        cls,
        method: str | Method,
        options: Mapping[str, Any] | None = None,
        *,
        network: Any = None,
        pretrained: bool = False,
        frozen: bool = False,
        epochs: int | None = None,
        image_size: int | None = None,
    ) -> Plan:
        if isinstance(method, type) and issubclass(method, Method):
            method = method()
        if not isinstance(method, Method):
            method = find_record(method).method()
        own, shared = _sorted_options(method, options or {})
        if epochs is not None:
            if "epochs" in shared:
                raise InputError("epochs is given twice, by itself and as an option. Remove one.")
            shared["epochs"] = epochs
        recipe = Recipe().updated(shared)
        matrices = {name: own.pop(name, getattr(method, name, None)) for name in CLASS_OPTIONS}
        network = os.fspath(network) if isinstance(network, os.PathLike) else network
        plan = cls(
            method.updated(own),
            {name: getattr(recipe, name) for name in shared},
            {name: value for name, value in matrices.items() if value is not None},
            "mlp" if network is None else network,
            pretrained,
            frozen,
            image_size,
        )
        plan._check_network()
        return plan

    @property
    def record(self) -> MethodRecord | None:
        """None for a method of the user's own."""
        return next((r for r in records().values() if type(self.method) is r.method), None)

    @property
    def name(self) -> str:
        own_name = getattr(self.method, "NAME", type(self.method).__name__)
        return record.name if (record := self.record) else own_name

    def for_classes(self, classes: Sequence[Hashable]) -> Plan:
        """With its matrices read, and put into the method."""
        read = {
            key: CLASS_OPTIONS[key](key, value, classes) for key, value in self.matrices.items()
        }
        return replace(self, method=self.method.updated(read), matrices={})

    def factory(self, shape: tuple[int, ...], device: torch.device) -> NetworkFactory:
        return NetworkFactory(self.network, shape, device, self.pretrained, self.frozen)

    def options(self) -> dict[str, Any]:
        """What, with the method's name, makes this plan again."""
        own = {setting.name: getattr(self.method, setting.name) for setting in fields(self.method)}
        shared = self.recipe_changes.items()
        return own | {RECIPE_PREFIX * (name in own) + name: value for name, value in shared}

    def _check_network(self) -> None:
        self.factory((1,), torch.device("cpu"))  # refuses what can be no network
        if self.pretrained and reads_features(self.network):
            raise InputError(
                "pretrained needs an image network, such as --network resnet18, or a text "
                "transformer. Name one, or leave pretrained out: the MLP reads pretrained "
                "features anyway."
            )
        if self.image_size is not None:
            checked("image_size", self.image_size, int, ge=8)


def _sorted_options(
    method: Method, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of the method, and those of the recipe."""
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dict of names and values; got {options!r}.")
    own_names, shared_names = ([f.name for f in fields(owner)] for owner in (method, Recipe))
    own, shared = {}, {}
    for key, value in options.items():
        name = str(key).replace("-", "_")
        if name in own_names:
            own[name] = value
        elif (name := name.removeprefix(RECIPE_PREFIX)) in shared_names:
            shared[name] = value
        else:
            raise InputError(
                f"{type(method).__name__} has no option {key!r}. Its own options: "
                f"{', '.join(own_names) or 'none'}. Those of every method: "
                f"{', '.join(shared_names)}."
            )
    return own, shared
