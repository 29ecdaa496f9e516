"""A fitted model as a folder of JSON and arrays."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.packing import Packer
from labelsieve._utils.paths import StrPath
from labelsieve.data import Schema
from labelsieve.features import Featurizer
from labelsieve.io import storage
from labelsieve.io.label_json import labels_from_json, labels_to_json
from labelsieve.learners.terms import STORED_TYPES
from labelsieve.tasks.classification.comparing import Comparison
from labelsieve.tasks.classification.training import StackedModel

if TYPE_CHECKING:
    from labelsieve.tasks.classification.network_model import NetworkModel

KIND = "model"
FORMAT_VERSION = 2
_PACKER = Packer("model", STORED_TYPES | {"stacked": StackedModel, "comparison": Comparison})


@dataclass(frozen=True)
class Trained:
    """Everything that fitting produces."""

    classes: tuple[Hashable, ...]
    schema: Schema
    featurizer: Featurizer
    model: StackedModel | NetworkModel
    noise_rate: float
    comparison: Comparison | None  # None for a named method


def save_model(folder: StrPath, settings: dict[str, Any], trained: Trained) -> None:
    features, arrays = trained.featurizer.state()
    named = not isinstance(trained.model, StackedModel)
    config = {
        "named": named,
        "settings": settings,
        "classes": labels_to_json(trained.classes),
        "schema": trained.schema.to_json(),
        "features": features,
        "model": _model_packer(named).pack(trained.model, arrays),
        "noise_rate": trained.noise_rate,
        "comparison": _PACKER.pack(trained.comparison, arrays),
    }
    storage.save_bundle(folder, KIND, FORMAT_VERSION, config, arrays)


def load_model(folder: StrPath) -> tuple[dict[str, Any], Trained]:
    bundle = storage.load_bundle(folder, KIND, FORMAT_VERSION)
    config, arrays = bundle.config, bundle.arrays
    try:
        return config["settings"], Trained(
            tuple(labels_from_json(config["classes"])),
            Schema.from_json(config["schema"]),
            Featurizer.from_state(config["features"], arrays),
            _model_packer(config["named"]).unpack(config["model"], arrays),
            config["noise_rate"],
            _PACKER.unpack(config["comparison"], arrays),
        )
    except (KeyError, TypeError) as error:
        raise InputError(f"The model in {folder} is damaged ({error!r}). Train again.") from error


def _model_packer(named: bool) -> Packer:
    if not named:
        return _PACKER
    from labelsieve.tasks.classification.network_model import (
        STORED_TYPES,  # loads torch, which `auto` does without
    )

    return Packer("model", STORED_TYPES)


def class_array(classes: tuple[Hashable, ...]) -> np.ndarray:
    """In a plain dtype where all labels are of one simple type; else as objects."""
    types = set(map(type, classes))
    if len(types) == 1 and (types <= {int, float, bool} or isinstance(classes[0], np.number)):
        return np.array(classes)
    return np.fromiter(classes, object, len(classes))
