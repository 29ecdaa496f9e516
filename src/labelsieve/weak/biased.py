"""Forward correction, for complementary labels that favour some classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.supplied import read_matrix
from labelsieve.training import Run, Stage
from labelsieve.weak.base import FAMILY, OUR_RECIPE, WeakClassifier
from labelsieve.weak.complementary import check_not_all_trusted
from labelsieve.weak.job import Fit, Job
from labelsieve.weak.objective import Objective, Sample


@dataclass(kw_only=True, eq=False, repr=False)
class BiasedComplementary(WeakClassifier):
    """Learn from labels that each name a class that the row is not, chosen unevenly.

    The settings of `WeakClassifier` apply too.

    Args:
        transition: For each true class, the chance of each complementary label, with a zero
            diagonal; in the order of `classes_`, unless it names the classes. By default it is
            estimated from the trusted rows or, without any, taken as even.

    Attributes:
        transition_ (ndarray): As given, estimated or assumed.

    Examples:
        >>> from labelsieve.weak import BiasedComplementary
        >>> from sklearn.datasets import make_blobs
        >>> X, truth = make_blobs(300, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
        >>> model = BiasedComplementary(transition=[[0, 1, 0], [0, 0, 1], [1, 0, 0]], epochs=5)
        >>> model.fit(X, (truth + 1) % 3).score(X, truth) > 0.9
        True
    """

    name = "complementary-forward"
    transition: Any = None

    def fit(self, X: Any, y: Any, groups: Any = None, trusted: Any = None) -> Self:
        """As `WeakClassifier.fit`. Where `trusted` is true, `y` is the row's true class."""
        return self.fit_dataset(self._read(X, y, groups, trusted))

    def _train(self, job: Job) -> Fit:
        check_not_all_trusted(job)
        codes, classes = job.codes, job.dataset.labels.classes
        trusted = job.dataset.trusted & (codes >= 0)
        kinds, learned = [(codes >= 0) & ~trusted], {"transition": self._known(job, trusted)}

        def stages(run: Run) -> Stage:
            if trusted.any():
                first = Objective(kinds, _cross_entropy, _cross_entropy, codes, len(classes))
                predicted = softmax(first.train(run).logits_by_row()[trusted], axis=1)
                learned["transition"] = estimate_transition(predicted, codes[trusted])
            matrix = torch.tensor(learned["transition"], dtype=torch.float32, device=run.device)

            def loss(rows: Sample) -> Tensor:
                return forward_loss(rows, matrix)

            return Objective(kinds, loss, loss, codes, len(classes)).train(run)

        return Fit(job.train(stages, len(classes), int(kinds[0].sum())), classes, learned)

    def _known(self, job: Job, trusted: np.ndarray) -> np.ndarray:
        classes = job.dataset.labels.classes
        absent = np.setdiff1d(np.arange(len(classes)), job.codes[trusted])
        if trusted.any() and self.transition is not None:
            raise InputError("Trusted rows serve to estimate transition. Give one, not both.")
        if trusted.any() and len(absent):
            raise InputError(
                "To estimate transition, every class needs trusted rows. These have none: "
                f"{listing(classes[k] for k in absent)}."
            )
        if self.transition is None:
            return (1 - np.eye(len(classes))) / (len(classes) - 1)
        matrix = np.array(read_matrix("transition", self.transition, classes))
        if matrix.diagonal().any() or not np.allclose(matrix.sum(axis=1), 1, atol=0.02):
            raise InputError(
                "transition must have a zero diagonal, since a complementary label is never the "
                "true class, and each of its rows must add up to 1."
            )
        return matrix


def forward_loss(rows: Sample, transition: Tensor) -> Tensor:
    named = (rows.logits.softmax(dim=1) @ transition).gather(1, rows.targets[:, None])
    return -(named + 1e-6).log().mean()


def estimate_transition(predicted: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """From trusted rows' probabilities of each complementary label."""
    identity = np.eye(predicted.shape[1])
    sums = (identity[truths].T @ predicted + 1e-12) * (1 - identity)
    return sums / sums.sum(axis=1, keepdims=True)


def _cross_entropy(rows: Sample) -> Tensor:
    return cross_entropy(rows.logits, rows.targets)


RECORD = SystemRecord(
    name=BiasedComplementary.name,
    method=BiasedComplementary,
    family=FAMILY,
    paper="Yu, Liu, Gong and Tao, Learning with Biased Complementary Labels, ECCV 2018",
    idea="The network's probabilities of the true class pass through T, and are fitted to the "
    "complementary labels. A few trusted rows of each class give T.",
    departures=(
        "An estimated T has its diagonal set to zero, and its rows scaled to add up to 1 again.",
        "The epoch is chosen by the held-out loss, since a biased T may have no stable inverse "
        "with which to estimate the error.",
        OUR_RECIPE,
    ),
    source="The loss was checked against descriptions of two reimplementations, takashiishida/comp "
    "and ntucllab/libcll; the estimate of T is recalled.",
    needs=("complementary labels", "T or trusted rows"),
)
