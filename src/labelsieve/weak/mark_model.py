"""h(x), the chance that a row is marked: a scorer, and a curve that calibrates it."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from scipy.special import expit, log_expit, xlogy

from labelsieve._utils.errors import InputError
from labelsieve._utils.seeds import stream
from labelsieve.data import Inputs
from labelsieve.features import Features, Featurizer
from labelsieve.learners import Ensemble, assign_folds
from labelsieve.learners.ensemble import Stacker
from labelsieve.learners.terms import Predictor
from labelsieve.weak.marks import POSITIVE, UNLABELLED

_SLOPE_DECAY = 0.003  # on standardised scores; or separate classes would give an infinite slope
_LEAST_GAIN = 5.0  # in log-likelihood over a constant h; scores of pure noise seldom reach it


@dataclass
class MarkModel:
    """h = ceiling · σ(slope · score + intercept). It predicts min(1, h/c)."""

    predictor: Predictor
    slope: float
    intercept: float
    ceiling: float  # the chance that a certain positive is marked
    c: float = 1.0  # the estimate of that chance which predictions use

    def probabilities(self, inputs: Inputs, featurizer: Featurizer) -> np.ndarray:
        scores = np.diff(self.predictor.logits(featurizer.transform(inputs)))[:, 0]
        h = self.ceiling * expit(self.slope * scores.astype(float) + self.intercept)
        positive = np.minimum(1, h / self.c)
        return np.column_stack([1 - positive, positive])

    def likeliest(self, inputs: Inputs, featurizer: Featurizer) -> np.ndarray:
        return self.probabilities(inputs, featurizer).argmax(axis=1)


@dataclass(frozen=True)
class MarkScores:
    """Every row's values come from learners that did not train on it."""

    model: MarkModel
    log_odds: np.ndarray  # of being positive, before the row's mark is seen
    marked: np.ndarray
    unlabelled: np.ndarray
    gain: float

    @classmethod
    def fit(
        cls, features: Features, codes: np.ndarray, groups: np.ndarray, seed: int
    ) -> "MarkScores":
        rng, used = stream(seed, "marks"), codes >= 0
        marked, unlabelled = codes == POSITIVE, codes == UNLABELLED
        targets = np.column_stack([unlabelled, marked]).astype(np.float32)
        ensemble = Ensemble(features, assign_folds(codes, groups, rng), targets, rng)
        stacked = Stacker(codes, rng).plain(ensemble.fit(targets), targets)
        scores = np.diff(stacked.held_out())[:, 0].astype(float)
        slope, intercept, ceiling, gain = fit_curve(scores[used], marked[used])
        log_odds = slope * scores + intercept
        model = MarkModel(stacked.predictor(), slope, intercept, ceiling)
        return cls(model, log_odds, marked, unlabelled, gain)

    @property
    def h(self) -> np.ndarray:
        return self.model.ceiling * expit(self.log_odds)

    @property
    def top(self) -> float:
        """h near the highest scores. The ceiling itself may lie far beyond any row."""
        return float(np.quantile(self.h[self.marked], 0.95))

    def unlabelled_log_odds(self, hidden: float) -> np.ndarray:
        """Of each unlabelled row being positive, if `hidden` of them are."""
        used, c = self.marked | self.unlabelled, self.marked.sum() / (self.marked.sum() + hidden)
        slope, intercept, *_ = fit_curve(self.log_odds[used], self.marked[used], c)
        return slope * self.log_odds[self.unlabelled] + intercept + np.log1p(-c)

    def check_informative(self) -> None:
        if self.gain < _LEAST_GAIN:
            raise InputError(
                f"The inputs do not tell the {self.marked.sum():,} marked rows from the unlabelled "
                "ones, so the share of positives cannot be estimated. Mark more rows or add "
                "inputs; or give nnpu the share, as --set prior=0.1 (prior=0.1 in Python)."
            )


def fit_curve(
    scores: np.ndarray, marked: np.ndarray, known: float | None = None
) -> tuple[float, float, float, float]:
    """The likeliest slope, intercept and ceiling (unless `known`), and their gain."""
    centre, spread, share = scores.mean(), scores.std() or 1.0, marked.mean()
    standard = (scores - centre) / spread

    def cost(parameters: np.ndarray) -> float:
        slope, intercept, ceiling = parameters
        log_h = np.log(ceiling) + log_expit(slope * standard + intercept)
        likelihood = log_h[marked].sum() + np.log1p(-np.exp(log_h[~marked])).sum()
        return (_SLOPE_DECAY * slope**2 - likelihood) / len(scores)

    bounds = [(0, None), (None, None), (known or share, known or 1 - 1e-6)]
    start = [2, 0, known or min(2 * share, (1 + share) / 2)]
    found = optimize.minimize(cost, start, bounds=bounds, method="L-BFGS-B", tol=1e-12)
    slope, intercept, ceiling = found.x.tolist()
    gain = -len(scores) * (found.fun + xlogy(share, share) + xlogy(1 - share, 1 - share))
    return float(slope / spread), float(intercept - slope * centre / spread), ceiling, float(gain)
