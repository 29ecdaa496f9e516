"""DCIC: features that, within each true class, look the same in the source and the target."""

from typing import Any, Self

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn
from torch.nn.utils.parametrizations import orthogonal

from labelsieve._utils.options import checked
from labelsieve._utils.records import SystemRecord
from labelsieve._utils.seeds import RandomState
from labelsieve.api.auditing import audit
from labelsieve.beyond.estimator import (
    ON_FEATURES,
    FeatureClassifier,
    descend,
    invertible,
    outputs,
    read_labels,
    sample,
    seeded,
)
from labelsieve.losses.correction import forward_losses
from labelsieve.methods.supplied import read_matrix
from labelsieve.networks.bodies import mlp
from labelsieve.noise import as_transition

BATCH = 128
KERNEL_ROWS = 2000  # of each domain, when α is solved
_LEAST_SHARE = 1e-3


class DCIC(FeatureClassifier):
    """Classifies a target domain whose class shares may differ from a noisy source's.

    Args:
        transition: T of the source's labels, with a row for each true class, named or in sorted
            order; an audit's estimate if not given.
        components: For the linear version: the number of orthonormal directions to keep.
        penalty: λ, the weight of the distance between the domains.
        epochs: Passes over the source.
        random_state: A seed or a NumPy generator.

    Attributes:
        classes_: The labels, in sorted order.
        alpha_: α, the estimated share of each class in the target.
        transition_: The T that was used.
        components_: In the linear version, Wᵀ: a row for each direction of the scaled inputs.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> from labelsieve.beyond import DCIC
        >>> X, y = make_blobs([100, 100], centers=[[-4], [4]], shuffle=False, random_state=0)
        >>> model = DCIC([[1, 0], [0, 1]], epochs=3).fit(X, y, target=X[20:120])
        >>> model.alpha_.round(1)
        array([0.8, 0.2])
    """

    def __init__(
        self,
        transition: Any = None,
        *,
        components: int | None = None,
        penalty: float = 1.0,
        epochs: int = 20,
        random_state: RandomState = 0,
    ) -> None:
        self.transition, self.components, self.penalty = transition, components, penalty
        self.epochs, self.random_state = epochs, random_state

    def fit(self, X: Any, y: Any, target: Any) -> Self:
        """Train on the source's rows `X` and labels `y`, and the `target`'s rows."""
        source, unlabelled = self._read(X=X, target=target)
        self.classes_, labels = read_labels(y, len(source))
        penalty = checked("penalty", self.penalty, ge=0)
        epochs = checked("epochs", self.epochs, int, ge=1)
        if linear := self.components is not None:
            checked("components", self.components, int, ge=1, le=source.shape[1])
        self.transition_ = self._transition(source, labels)
        transition = torch.from_numpy(self.transition_).float()
        given = torch.bincount(labels) / len(labels)
        alpha, weighting = source_shares(transition, given)

        with seeded(self.random_state):
            body, head = self._networks(source, labels)
            rate = 0.02 if linear else 2e-3  # a rotation needs longer steps than a hidden layer
            groups = [{"params": body.parameters(), "lr": rate}, {"params": head.parameters()}]
            optimiser = torch.optim.Adam(groups, 2e-3, fused=True)
            for epoch in range(epochs):
                weight = penalty if epoch >= epochs // 4 else 0
                beta, gamma = weighting @ alpha, transition.T @ alpha / given
                for rows in torch.randperm(len(source)).tensor_split(1 + len(source) // BATCH):
                    own, other = body(source[rows]), body(_rows(unlabelled))
                    logits, seen = head(own.detach() if linear else own), labels[rows]
                    loss = (gamma[seen] * forward_losses(logits, seen, transition)).mean()
                    descend(optimiser, loss + weight * distance(own, other, beta[seen]))
                rows, others = (sample(len(x), KERNEL_ROWS) for x in (source, unlabelled))
                own, other = outputs(body, source[rows]), outputs(body, unlabelled[others])
                alpha = target_shares(own, other, weighting[labels[rows]], alpha)
        self.alpha_ = alpha.double().numpy()
        if linear:
            self.components_ = body.weight.detach().numpy()
            body = nn.utils.parametrize.remove_parametrizations(body, "weight")  # to be pickled
        self.network_ = nn.Sequential(body, head)
        return self

    def _transition(self, source: Tensor, labels: Tensor) -> np.ndarray:
        if self.transition is None:
            found = audit(source.numpy(), labels.numpy(), random_state=self.random_state)
            matrix = found.transition
        else:
            matrix = read_matrix("transition", self.transition, self.classes_.tolist())
        return invertible(as_transition(matrix))

    def _networks(self, source: Tensor, labels: Tensor) -> tuple[Any, nn.Module]:
        """The features that D compares, and the classifier that reads them."""
        hidden, width = mlp((self.components or source.shape[1],))
        last = nn.Linear(width, len(self.classes_))
        if self.components is None:
            return hidden, last
        means = torch.stack([source[labels == k].mean(dim=0) for k in range(len(self.classes_))])
        projection = nn.Linear(source.shape[1], self.components, bias=False)
        directions = torch.linalg.svd(means - means.mean(dim=0)).Vh[: self.components]
        projection.weight = nn.Parameter(directions.contiguous())
        return orthogonal(projection), nn.Sequential(hidden, last)


def source_shares(transition: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
    """π, from the shares of the given labels; and the matrix that turns α into each label's β."""
    inverse = torch.linalg.inv(transition)
    shares = (inverse.T @ given).clamp(min=_LEAST_SHARE)
    shares /= shares.sum()
    return shares, inverse / shares


def distance(source: Tensor, target: Tensor, beta: Tensor) -> Tensor:
    """D: the squared maximum mean discrepancy between the weighted source and the target."""
    weights = torch.cat([beta / len(source), torch.full((len(target),), -1 / len(target))])
    return weights @ _kernel(source, target) @ weights


def target_shares(source: Tensor, target: Tensor, weighting: Tensor, start: Tensor) -> Tensor:
    """The α on the simplex that minimises D, where β = `weighting` α for each source row."""
    kernel, weights = _kernel(source, target)[: len(source)], weighting / len(source)
    square = (weights.T @ kernel[:, : len(source)] @ weights).double().numpy()
    cross = (kernel[:, len(source) :].mean(dim=1) @ weights).double().numpy()
    found = minimize(
        lambda alpha: (alpha @ square @ alpha - 2 * cross @ alpha, 2 * (square @ alpha - cross)),
        start.double().numpy(),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(start),
        constraints={"type": "eq", "fun": lambda alpha: alpha.sum() - 1},
        tol=1e-12,
    )
    return torch.from_numpy(found.x).float()


def _kernel(source: Tensor, target: Tensor) -> Tensor:
    """Gaussian, over the rows of both. Its width is the median distance of a sample of them."""
    rows = torch.cat([source, target])
    rows = rows - rows.mean(dim=0)
    apart = torch.pdist(rows.detach()[:: 1 + len(rows) // 100])
    width = apart[apart > 0].median().nan_to_num(1)  # so that copies cannot make it 0
    rows = rows / width
    halves = rows.square().sum(dim=1) / 2
    return torch.addmm(-halves, rows, rows.T).sub_(halves[:, None]).exp_()


def _rows(x: Tensor) -> Tensor:
    return x[torch.randint(len(x), (BATCH,))]


RECORD = SystemRecord(
    name="dcic",
    method=DCIC,
    family="beyond labels",
    paper="Yu, Liu, Gong, Zhang, Batmanghelich and Tao, Label-Noise Robust Domain Adaptation, "
    "ICML 2020",
    idea="Source rows are weighted through T⁻¹ to stand for the target's true classes. The "
    "features and the target's class shares are fitted in turn, to make the two domains alike.",
    departures=(
        ON_FEATURES,
        "The kernel's width is the median distance, and α is solved once an epoch on at most "
        "2,000 rows of each domain.",
        "D is left out for the first quarter of the epochs. Features that are aligned under the "
        "source's shares would only confirm those shares.",
        "The linear version trains W with Adam, from the directions in which the labels' means "
        "differ most. From a random start it can match one class with another.",
        "A T that is not given comes from an audit of the source.",
    ),
    source="Recalled. The formulas agree with a reader's notes on the paper; no code was found.",
    needs=("unlabelled rows of the target domain",),
)
