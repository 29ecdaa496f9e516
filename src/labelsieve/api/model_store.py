"""A fitted model as a folder of JSON and arrays."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.packing import Packer
from labelsieve._utils.paths import StrPath
from labelsieve.data import Schema
from labelsieve.estimation import drift
from labelsieve.features import Featurizer
from labelsieve.io import storage
from labelsieve.io.label_json import labels_to_json
from labelsieve.tasks import DEFAULT_TASK, find_task
from labelsieve.tasks.base import Trained

KIND = "model"
WEAK_KIND = "weak model"  # which has a format of its own, in `weak.store`
FORMAT_VERSION = 2
_REFERENCE = Packer("reference", drift.STORED_TYPES)


def save_model(folder: StrPath, settings: dict[str, Any], trained: Trained) -> None:
    (features, arrays), kind = trained.featurizer.state(), trained.kind
    named = trained.comparison is None
    packer = Packer("model", find_task(kind.task).stored_types(named))
    config = {
        "task": kind.task,
        "named": named,
        "settings": storable(settings),
        "classes": labels_to_json(kind.classes),
        "labels": kind.form(),
        "schema": trained.schema.to_json(),
        "features": features,
        "model": packer.pack(trained.model, arrays),
        "noise_rate": trained.noise_rate,
        "comparison": packer.pack(trained.comparison, arrays),
        "reference": _REFERENCE.pack(trained.reference, arrays),
    }
    storage.save_bundle(folder, KIND, FORMAT_VERSION, config, arrays)


def load_model(folder: StrPath) -> tuple[dict[str, Any], Trained]:
    bundle = storage.load_bundle(folder, KIND, FORMAT_VERSION)
    config, arrays = bundle.config, bundle.arrays
    try:
        task = find_task(config.get("task", DEFAULT_TASK))
        packer = Packer("model", task.stored_types(config["named"]))
        return config["settings"], Trained(
            task.stored_kind(config),
            Schema.from_json(config["schema"]),
            Featurizer.from_state(config["features"], arrays),
            packer.unpack(config["model"], arrays),
            config["noise_rate"],
            packer.unpack(config["comparison"], arrays),
            reference=_REFERENCE.unpack(config.get("reference"), arrays),
        )
    except (KeyError, TypeError) as error:
        raise InputError(f"The model in {folder} is damaged ({error!r}). Train again.") from error


def load_ready(
    folder: StrPath, network: Callable[..., Any] | None = None
) -> tuple[dict[str, Any], Trained]:
    """With any networks built."""
    settings, trained = load_model(folder)
    if network is not None:
        if trained.comparison or not trained.model.custom:
            raise InputError(f"The model in {folder} has no network of yours. Remove network.")
        settings["network"] = network
    if trained.comparison is None:
        trained.model.restored(network)
    return settings, trained


def storable(setting: Any) -> Any:
    """A constructor argument for JSON. Generators and code are not kept."""
    if isinstance(setting, str | os.PathLike):
        return os.fspath(setting)
    if isinstance(setting, Mapping):
        return {key: storable(value) for key, value in setting.items()}
    if isinstance(setting, Iterable):
        return [storable(item) for item in setting]
    if isinstance(setting, np.generic):
        return setting.item()
    return setting if isinstance(setting, int | float) else None
