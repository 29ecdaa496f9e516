"""Noise-tolerant fairness: noise in the groups shrinks every gap, so the tolerance shrinks too."""

from typing import Any, Self

import numpy as np
import torch
from scipy.optimize import linprog
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from labelsieve._utils.errors import InputError, refusing
from labelsieve._utils.names import listing
from labelsieve._utils.options import checked
from labelsieve._utils.seeds import RandomState, as_seed, stream
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.optimisation.rank_pruning import flip_rates
from labelsieve.methods.parts.standalone import Standardised, coded

CONSTRAINTS = ("demographic-parity", "equal-opportunity")
BISECTIONS, FOLDS = 12, 3
MIN_AUC = 0.6  # below this, the inputs say too little of the groups to show their flip rates


class NoiseTolerantFairness(ClassifierMixin, BaseEstimator):
    """A fair classifier of two classes, for noisily recorded groups (Lamy et al., NeurIPS 2019).

    The labels are taken to be right, and flips of the group must not depend on the inputs. The
    model is a random choice among classifiers; the tolerance holds on average over that choice.

    Args:
        estimator: A classifier whose `fit` takes `sample_weight`; logistic regression if not given.
        tolerance: ε: how far the two *true* groups' rates of positive predictions may differ. The
            positive class is the second in sorted order.
        constraint: `"demographic-parity"` compares all rows; `"equal-opportunity"` positive ones.
        flip_rates: The chance that the first group in sorted order is recorded as the second, and
            the reverse. They are estimated by rank pruning if not given.
        random_state: A seed, a NumPy generator or None.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.methods import NoiseTolerantFairness
        >>> X, y, group = np.arange(8)[:, None], [0, 0, 0, 0, 1, 1, 1, 1], list("fffmfmmm")
        >>> fair = NoiseTolerantFairness(tolerance=0.1, flip_rates=(0.2, 0.2))
        >>> round(fair.fit(X, y, sensitive=group).scaled_tolerance_, 2)
        0.06
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        tolerance: float = 0.05,
        constraint: str = "demographic-parity",
        flip_rates: tuple[float, float] | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.estimator, self.tolerance, self.constraint = estimator, tolerance, constraint
        self.flip_rates, self.random_state = flip_rates, random_state

    def fit(self, X: Any, y: Any, *, sensitive: Any) -> Self:
        """Train on rows of numbers, their labels, and the group recorded for each."""
        tolerance = checked("tolerance", self.tolerance, ge=0, le=1)
        parity = checked("constraint", self.constraint, str, CONSTRAINTS) == CONSTRAINTS[0]
        learner = LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator
        can_fit = hasattr(learner, "fit") and not isinstance(learner, type | RegressorMixin)
        if not (can_fit and has_fit_parameter(learner, "sample_weight")):
            raise InputError(
                "estimator must be a classifier whose fit takes sample_weight, such as "
                f"LogisticRegression(); got {learner!r}."
            )
        columns = Standardised(X)
        X = columns.read(X)
        (y, classes), (group, _) = _binary(y, "y", len(X)), _binary(sensitive, "sensitive", len(X))
        compared = parity | (y == 1)
        if not 0 < (share := float(group[compared].mean())) < 1:
            raise InputError("For equal opportunity, both groups must have positive rows.")
        rates = self._rates(X, group)
        scaled = tolerance * shrinkage(share, *rates)
        contrast = compared * (group / share - (1 - group) / (1 - share)) / compared.sum()
        self.estimators_, self.weights_ = fair_mixture(learner, X, y, contrast, scaled)
        self.classes_, self.columns_ = classes, columns
        self.flip_rates_, self.scaled_tolerance_ = rates, scaled
        # Kept, or rows that are asked about one at a time would all get the same draw.
        self.rng_ = stream(as_seed(self.random_state), "predictions")
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The chances with which `predict` names each class. Their argmax is *not* fair."""
        check_is_fitted(self)
        X = self.columns_.read(X)
        positive = (self.weights_ @ [one.predict(X) for one in self.estimators_]).clip(0, 1)
        return np.column_stack([1 - positive, positive])

    def predict(self, X: Any) -> np.ndarray:
        """A class for each row, drawn afresh from `predict_proba` at every call."""
        positive = self.predict_proba(X)[:, 1]
        return self.classes_[(self.rng_.random(len(positive)) < positive).astype(int)]

    def _rates(self, X: np.ndarray, group: np.ndarray) -> tuple[float, float]:
        if self.flip_rates is not None:
            with refusing(f"flip_rates must be two chances; got {self.flip_rates!r}"):
                up, down = self.flip_rates
            return checked("flip_rates", up, ge=0, lt=1), checked("flip_rates", down, ge=0, lt=1)
        if np.bincount(group).min() >= FOLDS:
            folds = StratifiedKFold(FOLDS, shuffle=True, random_state=as_seed(self.random_state))
            model = LogisticRegression(max_iter=1000)
            scores = cross_val_predict(model, X, group, cv=folds, method="predict_proba")[:, 1]
            if roc_auc_score(group, scores) >= MIN_AUC:
                return flip_rates(torch.tensor(scores), torch.tensor(group))
        raise InputError("X says too little of the groups to estimate flip_rates. Give them.")


def _binary(values: Any, name: str, rows: int) -> tuple[np.ndarray, np.ndarray]:
    codes, distinct = coded(values, name, rows)
    if len(distinct) != 2:
        raise InputError(f"{name} must hold two different values; got {listing(distinct)}.")
    return codes, distinct


def shrinkage(share: float, up: float, down: float) -> float:
    """1 − α − β, given the share π̃ recorded as 1, ρ₋ (0 to 1) and ρ₊ (1 to 0)."""
    if not up < share < 1 - down:
        raise InputError(
            f"flip_rates of {up:.3g} and {down:.3g} cannot leave {share:.1%} of the compared rows "
            f"in the second group. Give rates below {share:.3g} and {1 - share:.3g}."
        )
    true_share = (share - up) / (1 - up - down)
    return 1 - (1 - true_share) * up / share - true_share * down / (1 - share)


def fair_mixture(
    learner: Any, X: np.ndarray, y: np.ndarray, contrast: np.ndarray, tolerance: float
) -> tuple[list[Any], np.ndarray]:
    """Classifiers and their chances, with the least error at |contrast · h| ≤ tolerance.

    This is the reduction of Agarwal et al.: error + λ·gap is a weighted classification.
    """

    def best_response(multiplier: float) -> Any:
        costs = 1 - 2 * y + multiplier * len(y) * contrast  # of predicting 1 rather than 0
        labels = (costs < 0).astype(int)
        model = clone(learner) if labels.min() < labels.max() else DummyClassifier()
        return model.fit(X, labels, sample_weight=abs(costs) / max(abs(costs).mean(), 1e-12))

    # A constant has no gap, so some mixture always meets the tolerance.
    models = [DummyClassifier().fit(X[:1], [label]) for label in (0, 1)] + [best_response(0)]
    gap, low, high = contrast @ models[-1].predict(X), 0.0, 1.0
    for _ in range(BISECTIONS if abs(gap) > tolerance else 0):
        middle = (low + high) / 2
        models.append(best_response(np.sign(gap) * middle / (1 - middle)))
        too_wide = np.sign(gap) * contrast @ models[-1].predict(X) > tolerance
        low, high = (middle, high) if too_wide else (low, middle)
    predicted = np.array([model.predict(X) for model in models])
    errors, gaps = (predicted != y).mean(axis=1), predicted @ contrast
    weights = linprog(errors, [gaps, -gaps], [tolerance] * 2, [np.ones(len(models))], [1]).x
    return [models[i] for i in np.flatnonzero(weights > 0)], weights[weights > 0]


RECORD = SystemRecord(
    name="noise-tolerant-fairness",
    method=NoiseTolerantFairness,
    family="related",
    paper="Lamy, Zhong, Menon and Verma, Noise-tolerant Fair Classification, NeurIPS 2019",
    idea="Noise in a sensitive attribute shrinks the gap between groups by a known factor. An "
    "ordinary fair learner is therefore run with its tolerance shrunk by as much.",
    departures=(
        "The fair learner is the same reduction to weighted classification, but its one multiplier "
        "is found by bisection instead of exponentiated gradients, and a linear program mixes the "
        "classifiers. The tolerance bounds the gap between the two groups on the training rows.",
        "Of equalised odds, only the half for positive rows is offered.",
    ),
    source="Checked against a description of the authors' code, AIasd/noise_fairlearn.",
    needs=("two classes", "a noisy sensitive attribute"),
)
