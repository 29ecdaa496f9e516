"""Methods that need T: their options, the warm-up, and the estimate that follows it."""

import copy
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import option
from labelsieve.methods.base import Method, Tables
from labelsieve.methods.parts.anchors import find_anchors, predictions_at
from labelsieve.methods.supplied import read_matrix
from labelsieve.networks import Network
from labelsieve.noise import ESTIMATORS, as_transition, estimate_transition
from labelsieve.noise.consensus import check_hoc
from labelsieve.noise.estimators import PERCENTILE
from labelsieve.noise.matrices import realised_matrix
from labelsieve.training import Context, Recipe, Run, Stage

SMALL_CLASS_DEPARTURE = (
    "An anchor is never taken from below the top half of the rows predicted as its class, since "
    "in a small class the percentile would reach another class. Beyond ten classes the default "
    "percentile rises from 97 towards the maximum."
)


@dataclass(frozen=True)
class WarmUp:
    network: Network  # trained with cross entropy
    transition: Tensor


@dataclass(frozen=True)
class TransitionMethod(Method):
    """A method that is steered by T, given or estimated after a warm-up."""

    transition: Sequence[Sequence[float]] | None = option(
        None, "T, with a row for each true class, named or in sorted order; estimated if not given."
    )
    estimator: str = option("anchors", "How T is estimated.", choices=ESTIMATORS)
    percentile: float | None = option(
        None,
        "Where anchors are taken; if not given 97, nearing the maximum beyond ten classes.",
        0,
        100,
    )
    warm_up: float = option(0.25, "The share of training with plain cross entropy.", 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.transition is None:
            return
        if awaits_classes(self.transition):
            object.__setattr__(self, "transition", copy.deepcopy(self.transition))
            return
        matrix = as_transition(self.transition)
        if np.linalg.matrix_rank(matrix, tol=1e-6) < len(matrix):
            raise InputError(
                "The transition matrix is singular, so the labels cannot tell some classes apart. "
                "Check it, or leave it out to have it estimated."
            )
        object.__setattr__(self, "transition", plain_numbers(self.transition))

    def tables(self, recipe: Recipe) -> Tables:
        held_out = self.estimator == "confident-joint" and self.transition is None
        return Tables(rows_by_classes=4 * held_out, classes_by_classes=3, in_numpy=3 * held_out)

    def given(self, run: Run) -> Tensor | None:
        if self.transition is None:
            return None
        if awaits_classes(self.transition):  # no plan has read it, so the classes are their codes
            matrix = read_matrix("transition", self.transition, range(run.classes))
            return replace(self, transition=matrix).given(run)
        return on_device(run, as_transition(self.transition, run.classes))

    def warmed_up(self, run: Run, epochs: int) -> WarmUp:
        """Train with cross entropy, and estimate T unless it is given."""
        if (given := self.given(run)) is not None:
            return WarmUp(run.train(Stage(run), epochs=epochs).net, given)
        if self.estimator == "confident-joint":
            network, held_out = cross_fit(run, epochs)
            return WarmUp(network, self._estimate(run, probabilities=held_out))
        if self.estimator == "hoc":
            check_hoc(run.classes)
        network = run.train(Stage(run), epochs=epochs).net
        if self.estimator == "hoc":
            return WarmUp(network, self._estimate(run, features=neighbour_space(run, network)))
        anchors = find_anchors(run, network, [self.anchor_percentile(run.classes)])[:, 0]
        transition = predictions_at(run, network, anchors)
        if self.estimator == "dual-t":
            transition = transition @ confusion(run, network)
        return WarmUp(network, transition)

    def anchor_percentile(self, classes: int) -> float:
        """Joins the two published choices: 97 on ten classes, and the maximum on a hundred."""
        if self.percentile is not None:
            return self.percentile
        return 100 - (100 - PERCENTILE) * min(1.0, 10 / classes) ** 2

    def _estimate(self, run: Run, **evidence: Tensor) -> Tensor:
        arrays: dict[str, Any] = {name: values.cpu().numpy() for name, values in evidence.items()}
        transition = estimate_transition(
            self.estimator,
            run.rows.labels.cpu().numpy(),
            run.classes,
            random_state=run.rng,
            **arrays,
        )
        return on_device(run, transition)


def awaits_classes(matrix: Any) -> bool:
    """Whether it may carry class names, which only `Plan.for_classes` can put in order."""
    return isinstance(matrix, pd.DataFrame | Mapping | str | os.PathLike)


def plain_numbers(matrix: Any) -> tuple[tuple[float, ...], ...]:
    """These compare, print in full and go into JSON, which arrays do not."""
    return tuple(map(tuple, np.asarray(matrix, dtype=float).tolist()))


def step_count(run: Context, epochs: int) -> int:
    return epochs * math.ceil(len(run.rows) / run.recipe.batch_size)


def split_epochs(run: Run, *shares: float) -> list[int]:
    """Epochs for stages of these shares, then for one with the rest. Each has at least one."""
    if sum(shares) > 1:
        raise InputError(f"The stages' shares add up to {sum(shares):g}. Keep them within 1.")
    epochs = [run.epochs(share) for share in shares]
    return [*epochs, max(1, run.recipe.epochs - sum(epochs))]


def cross_fit(run: Run, epochs: int, folds: int = 2) -> tuple[Network, Tensor]:
    """The last fold's network, and out-of-sample probabilities. Two folds cost one warm-up."""
    groups, group_of = run.rows.groups.unique(return_inverse=True)
    fold_of = (torch.randperm(len(groups)) % folds).to(run.device)[group_of]
    held_out = torch.empty(len(run.rows), run.classes, device=run.device)
    for fold in range(folds):
        network = run.train(Stage(run), rows=(fold_of != fold).nonzero()[:, 0], epochs=epochs).net
        if (unseen := fold_of == fold).any():
            held_out[unseen] = run.probabilities(network, run.rows.take(unseen))
    return network, held_out


def neighbour_space(run: Run, network: Network) -> Tensor:
    """Features fitted to noisy labels hide noise, so they serve only for pixels and tokens."""
    embed = torch.clone if run.rows.are_features else network.features
    return run.evaluate(network, lambda batch: embed(batch.plain))


def confusion(run: Run, network: Network) -> Tensor:
    """C[i, j]: the share labelled j among the rows predicted as i."""
    predicted, given = run.likeliest(network).cpu().numpy(), run.rows.labels.cpu().numpy()
    return on_device(run, realised_matrix(predicted, given, run.classes))


def on_device(run: Run, matrix: np.ndarray) -> Tensor:
    return torch.tensor(matrix, dtype=torch.float32, device=run.device)
