"""A weakly supervised model as a folder of JSON and arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.packing import Packer
from labelsieve._utils.paths import StrPath
from labelsieve.api.model_store import WEAK_KIND, storable
from labelsieve.data import Schema
from labelsieve.features import Featurizer
from labelsieve.io import storage
from labelsieve.io.label_json import labels_from_json, labels_to_json
from labelsieve.io.writing import write_results
from labelsieve.learners import terms
from labelsieve.tasks.base import Trained
from labelsieve.tasks.classification import network_model
from labelsieve.tasks.classification.kind import Classes
from labelsieve.weak.mark_model import MarkModel

FORMAT_VERSION = 1
UNLABELLED = "unlabelled.csv"
_PACKER = Packer("model", network_model.STORED_TYPES | terms.STORED_TYPES | {"marks": MarkModel})
_LABELS = ("positive", "negative")  # settings that keep their type


def save_weak_model(
    folder: StrPath,
    name: str,
    settings: dict[str, Any],
    trained: Trained,
    learned: dict[str, Any],
    unlabelled: pd.DataFrame | None,
) -> None:
    features, arrays = trained.featurizer.state()
    settings = {key: value for key, value in settings.items() if not callable(value)}
    if settings.get("transition") is not None:  # it may be a table or a file
        settings["transition"] = learned["transition"]
    if settings.get("shares") is not None:
        settings["shares"] = {str(key): share for key, share in settings["shares"].items()}
    labels = {key: labels_to_json([settings.pop(key)]) for key in _LABELS if key in settings}
    config = {
        "method": name,
        "settings": storable(settings) | labels,
        "classes": labels_to_json(trained.kind.classes),
        "schema": trained.schema.to_json(),
        "features": features,
        "model": _PACKER.pack(trained.model, arrays),
        "learned": _PACKER.pack(learned, arrays),
    }
    with storage.atomic_folder(folder, WEAK_KIND, FORMAT_VERSION) as staging:
        storage.write_bundle(staging, config, arrays)
        if unlabelled is not None:
            write_results(unlabelled, staging / UNLABELLED)


def load_weak_model(
    folder: StrPath,
    network: Callable[..., Any] | None,
    estimators: Mapping[str, Callable[..., Any]],
) -> Any:
    """`estimators`, by name, are the only classes that a stored model can name."""
    bundle = storage.load_bundle(folder, WEAK_KIND, FORMAT_VERSION)
    config, arrays = bundle.config, bundle.arrays
    try:
        model, settings = _PACKER.unpack(config["model"], arrays), config["settings"]
        settings |= {key: labels_from_json(settings[key])[0] for key in _LABELS if key in settings}
        kind = Classes(tuple(labels_from_json(config["classes"])))
        featurizer = Featurizer.from_state(config["features"], arrays)
        trained = Trained(kind, Schema.from_json(config["schema"]), featurizer, model, 0.0, None)
        estimator = estimators[config["method"]](**settings)
        learned = _PACKER.unpack(config["learned"], arrays)
    except (KeyError, TypeError) as error:
        raise InputError(f"The model in {folder} is damaged ({error!r}). Train again.") from error
    if network is not None:
        if not getattr(model, "custom", False):
            raise InputError(f"The model in {folder} has no network of yours. Remove network.")
        estimator.network = network
    if isinstance(model, network_model.NetworkModel):
        model.restored(network)
    return estimator.adopt(trained, learned)
