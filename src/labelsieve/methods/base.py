"""What a method is, and the record that describes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import torch
from torch import Tensor

from labelsieve._utils.options import Options, option
from labelsieve._utils.records import SystemRecord
from labelsieve.training import Batch, Context, Recipe, Run, Stage


class Family(StrEnum):
    """The survey's taxonomy."""

    DATA = "data"
    REGULARISATION = "regularisation"
    REWEIGHTING = "reweighting"
    LOSSES = "losses"
    LABEL_ENSEMBLES = "label ensembles"
    OPTIMISATION = "optimisation"
    INSTANCE_DEPENDENT = "instance-dependent"
    ADVERSARIAL = "adversarial"
    LATER = "later"


class Need(StrEnum):
    """What a method cannot run without, beyond inputs and labels."""

    TRUSTED = "trusted rows"
    CONFIDENCES = "confidences"
    MASK = "a mask on T"
    TWO_CLASSES = "two classes"
    IMAGES = "images"
    PRETRAINED = "a pretrained network"


@dataclass(frozen=True)
class Tables:
    """About how many arrays of float32 a method holds at its peak, of the two largest shapes."""

    rows_by_classes: int = 0
    classes_by_classes: int = 0
    in_numpy: int = 0  # of `rows_by_classes`: those that never go to a GPU


@dataclass(frozen=True)
class Method(Options):
    """A method's options, and its training: one call of `run.train` for each stage."""

    READS_TOKENS = True  # False if it computes on the inputs themselves, as by blending them

    def recipe(self, usual: Recipe, rows: int, device: torch.device) -> Recipe:
        """The defaults that the user's changes apply to. Published methods share the usual ones."""
        return usual

    def tables(self, recipe: Recipe) -> Tables:
        """So that a run that cannot fit in memory is refused before it starts."""
        return Tables()

    def fit(self, run: Run) -> Stage:
        """Returns the stage whose predictors are the model."""
        raise NotImplementedError


@dataclass(frozen=True)
class RateMethod(Method):
    """A method that is steered by the noise rate τ."""

    noise_rate: float | None = option(None, "τ; estimated if not given.", 0, 1)

    def rate(self, run: Context) -> float:
        return run.noise_rate if self.noise_rate is None else self.noise_rate


class LossStage(Stage):
    """One network under a loss of its logits and the given labels."""

    compilable = True

    def __init__(self, run: Run, criterion: Callable[[Tensor, Tensor], Tensor], *nets: Any) -> None:
        super().__init__(run, *nets)
        self.criterion = criterion

    def loss(self, batch: Batch) -> Tensor:
        return self.criterion(self.net(batch.x), batch.y)


@dataclass(frozen=True, kw_only=True)
class MethodRecord(SystemRecord):
    """One that trains a classifier on our trainer, and so also joins the common tests."""

    method: type[Method]
    family: Family
    passes: float  # network work relative to `ce`, counting a forward pass alone as a third
    needs: tuple[Need, ...] = ()
    judges_rows: bool = False  # its last stage has a verdict
    judges_held_out: bool = False  # that verdict comes from no model that trained on the row
    # The noise that the paper is about: symmetric, class-conditional, instance-dependent, real.
    designed_for: tuple[str, ...] = ("symmetric",)
    paper_recipe: Mapping[str, Any] = field(default_factory=dict)  # `Recipe` settings on CIFAR-10
    paper_options: Mapping[str, Any] = field(default_factory=dict)  # where our defaults differ
