"""What every task offers, and the settings that it is given."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

import numpy as np
import pandas as pd

from labelsieve._utils.effort import find_effort
from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath
from labelsieve._utils.seeds import RandomState, as_seed
from labelsieve.data import Dataset, Inputs, LabelKind, Labels, Schema
from labelsieve.data.dataset import LabelColumn
from labelsieve.data.frames import as_pandas
from labelsieve.estimation.drift import Reference
from labelsieve.features import Features, Featurizer
from labelsieve.io.label_json import labels_from_json
from labelsieve.results.label_model import Arrays, LabelModel, Scores
from labelsieve.results.record import Record

if TYPE_CHECKING:
    from labelsieve.exporting.graph import Graph

OWN_METHODS = ("auto", "plain")
_ALWAYS = (
    "random_state",
    "effort",
    "text_encoder",
    "image_encoder",
    "audio_encoder",
    "checkpoints",
    "pred_probs",
    "out_of_sample",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """Of an audit or a training. `audit` and the estimators describe them."""

    random_state: RandomState = 0
    effort: str = "normal"
    text_encoder: str | Sequence[str] | None = None
    image_encoder: str | None = None
    audio_encoder: str | None = None
    pred_probs: Any = None
    estimator: Any = None  # the user's; a task sees only the `pred_probs` made with it
    out_of_sample: bool = False  # they were made so, and need no checks
    tolerance: float | None = None
    outcome: bool = False
    method: Any = "auto"
    options: Mapping[str, Any] | None = None
    network: Any = None
    pretrained: bool = False
    frozen: bool = False
    epochs: int | None = None
    image_size: int | None = None
    checkpoints: StrPath | None = None
    confidences: Any = None

    @cached_property
    def seed(self) -> int:
        return as_seed(self.random_state)

    def featurizer(self, *, for_classes: bool = False) -> Featurizer:
        effort = find_effort(self.effort)
        effort = effort.for_classes() if for_classes else effort
        return Featurizer(self.text_encoder, self.image_encoder, effort, self.audio_encoder)


@dataclass(frozen=True, kw_only=True)
class Noise:
    """What `labelsieve corrupt` is asked for, which describes these."""

    noise: str
    class_map: str | None = None
    scale: float | None = None
    estimate: str | None = None


@dataclass(frozen=True)
class Corruption:
    labels: dict[int, Any]  # by row, those that were made wrong
    matrices: dict[str, np.ndarray] = field(default_factory=dict)  # T, realised and estimated


class Comparison(Protocol):
    """A dataclass with the held-out scores of plain and robust training."""

    @property
    def verdict(self) -> str: ...


@dataclass(frozen=True)
class Trained:
    """Everything that fitting produces."""

    kind: LabelKind
    schema: Schema
    featurizer: Featurizer
    model: Any  # a dataclass of the task's own
    noise_rate: float
    comparison: Comparison | None  # None for a published method
    reference: Reference | None = field(default=None, kw_only=True)  # for `check`
    # These are not stored.
    warnings: list[str] = field(default_factory=list)  # what its own audit could not judge
    label_scores: np.ndarray | None = None  # a published method's suspicion of each row
    features: Features | None = None  # of the rows, until `reference` is made from them


# Of a batch, or of the same batch with more rows marked blank.
BatchJudge = Callable[[Dataset], Scores]


class Task(ABC):
    """One kind of label, from reading it to predicting it."""

    kind: LabelKind  # before any labels are read
    estimator_type: ClassVar[Literal["classifier", "regressor"]] = "classifier"
    trains: ClassVar[bool] = True
    takes: ClassVar[tuple[str, ...]] = ()  # the settings that it has, and other tasks may lack
    noises: ClassVar[tuple[str, ...]] = ("symmetric",)
    targets_for: ClassVar[type]  # the `Targets` of a kind, if it takes an estimator

    def taking(self, **settings: Any) -> Self:
        """Refuses those that are set, and that this task does not have."""
        for name, value in settings.items():
            if value is not None and value is not False and name not in self.takes:
                raise InputError(f"The task {self.kind.task} takes no {name}. Leave it out.")
        return self

    def check_trains(self) -> None:
        if not self.trains:
            raise InputError(
                f"labelsieve trains no model of {self.kind.task}. Audit the labels, write the "
                "corrected copy with `labelsieve apply`, and train your own model on that."
            )

    def check(self, settings: Settings, methods: Sequence[str] = OWN_METHODS) -> Any:
        """Refuses wrong settings, at no cost. Returns the plan of a published method, or None."""
        find_effort(settings.effort)
        if settings.tolerance is not None and not (
            isinstance(settings.tolerance, Real) and 0 < float(settings.tolerance) < math.inf
        ):
            raise InputError(f"tolerance must be a number above 0; got {settings.tolerance!r}.")
        if hasattr(settings.method, "get_params"):
            raise InputError("Give a scikit-learn estimator as estimator=..., not as the method.")
        if settings.estimator is not None and settings.pred_probs is not None:
            raise InputError("The estimator makes pred_probs. Give it or pred_probs, not both.")
        given = {k: v for k, v in vars(settings).items() if k not in (*_ALWAYS, "seed")}
        self.taking(**given | {"method": None if settings.method in methods else settings.method})

    @abstractmethod
    def score(self, dataset: Dataset, settings: Settings) -> Scores:
        """Judge every label, with models that did not train on it or on its group."""

    @abstractmethod
    def train(self, dataset: Dataset, record: Record | None, settings: Settings) -> Trained:
        """An audit of the same rows is used, not repeated, and its reviews replace the labels."""

    @abstractmethod
    def predict(self, trained: Trained, inputs: Inputs) -> np.ndarray:
        """Labels, in the shape of those that were trained on."""

    @abstractmethod
    def outputs(self, trained: Trained, inputs: Inputs) -> np.ndarray:
        """The model's numbers: each class's probability, or the value."""

    @abstractmethod
    def read_batch(self, trained: Trained, column: LabelColumn, warnings: list[str]) -> Labels:
        """New rows' labels, however few. Classes that the model lacks come after its own."""

    @abstractmethod
    def batch_judge(
        self, trained: Trained, batch: Dataset, settings: Settings
    ) -> tuple[Features, BatchJudge]:
        """The features, made as `Trained.features` were, and a judge by the trained model."""

    def as_graph(self, trained: Trained) -> Graph:
        """From raw values to predictions, for `export`."""
        raise InputError(
            f"A model of {self.kind.task} cannot be exported. Serve it with labelsieve.load."
        )

    def targets(self, trained: Trained, y: Any) -> Any:
        """Labels as scikit-learn's metrics take them."""
        return as_pandas(y)

    @abstractmethod
    def predictions(self, trained: Trained, inputs: Inputs) -> pd.DataFrame:
        """The columns that `labelsieve predict` writes."""

    @abstractmethod
    def corrupt(self, dataset: Dataset, noise: Noise, settings: Settings) -> Corruption: ...

    @abstractmethod
    def unpack(self, config: dict[str, Any], arrays: Arrays, given: np.ndarray) -> LabelModel:
        """Reverses `LabelModel.pack`."""

    def stored_kind(self, config: dict[str, Any]) -> Any:
        """Of a stored audit or model, from its classes and its `form`."""
        classes = tuple(labels_from_json(config["classes"]))
        return type(self.kind)(classes, **config.get("labels", {}))  # type: ignore[call-arg]

    @abstractmethod
    def stored_types(self, named: bool) -> dict[str, type]:
        """All that a stored model can hold. `named` is for the model of a published method."""
