"""The better of a model of the given preferences and a model of the corrected ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse.linalg import lsqr
from scipy.special import expit

from labelsieve.tasks.common import HeldOut
from labelsieve.tasks.preference.content import Blocks, difference_matrix, fit_content
from labelsieve.tasks.preference.pairs import Pairs
from labelsieve.tasks.preference.scoring import fit_link

_CLEARLY = 2.0  # standard errors
_EFFECT_PENALTY = 3.0  # in comparisons


@dataclass(frozen=True)
class Model:
    """A score for each answer, so that swapping the two swaps their probabilities."""

    weights: dict[str, np.ndarray]
    keys: np.ndarray  # of the answers that recurred in training
    effects: np.ndarray  # what their comparisons add to their scores
    slope: float

    def first_wins(self, blocks: Blocks, pairs: Pairs) -> np.ndarray:
        effects = np.append(self.effects, 0)[pd.Index(self.keys).get_indexer(pairs.keys)]
        first, second = (_scores(blocks, self.weights) + effects)[pairs.ends]
        return expit(self.slope * (first - second))


def train(
    blocks: Blocks, pairs: Pairs, signs: np.ndarray, errors: np.ndarray, folds: np.ndarray
) -> tuple[Model, HeldOut]:
    used, targets = signs != 0, {"plain": signs, "robust": signs * (1 - 2 * errors)}
    fits = {"plain": fit_content(blocks, pairs.ends, signs, folds)}
    fits["robust"] = (
        fit_content(blocks, pairs.ends, targets["robust"], folds) if errors.any() else fits["plain"]
    )
    margins = {name: (fit.gaps(pairs.ends, folds) * signs)[used] for name, fit in fits.items()}
    # Corrected labels would flatter the robust model. Reversals lower both scores alike.
    plain, robust = ((np.sign(margins[name]) + 1) / 2 for name in targets)
    lead = robust - plain
    chosen = "robust" if lead.mean() > _CLEARLY * lead.std() / len(lead) ** 0.5 else "plain"
    accuracies = float(plain.mean()), float(robust.mean()), 0.5
    comparison = HeldOut(chosen, *accuracies, "accuracy", "the labels of held-out pairs")

    weights, ends = fits[chosen].weights, pairs.ends[:, used]
    differences = difference_matrix(ends, len(pairs.keys))
    recurring = np.bincount(ends.ravel(), minlength=len(pairs.keys)) > 2
    rest = targets["robust"][used] - differences @ _scores(blocks, weights)
    effects = lsqr(differences[:, recurring], rest, damp=_EFFECT_PENALTY**0.5)[0]
    slope = fit_link(margins[chosen], most=errors[used].mean()).slope
    return Model(weights, pairs.keys[recurring], effects, slope), comparison


def _scores(blocks: Blocks, weights: dict[str, np.ndarray]) -> np.ndarray:
    return np.sum([blocks[key] @ own for key, own in weights.items()], axis=0, dtype=float)
