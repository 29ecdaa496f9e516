"""Learning classes from pairs of rows that are marked, often wrongly, as same or different."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy

from labelsieve._utils.errors import InputError, refusing
from labelsieve._utils.options import checked
from labelsieve._utils.records import SystemRecord
from labelsieve._utils.seeds import RandomState
from labelsieve.beyond.estimator import (
    ON_FEATURES,
    FeatureClassifier,
    descend,
    invertible,
    outputs,
    read_labels,
    read_pairs,
    seeded,
)
from labelsieve.networks.network import evaluating
from labelsieve.noise import anchor_points, as_transition

PAIRS_AT_ONCE = 2048
HELD_OUT = 0.1  # of the rows
_STEPS_BETWEEN_CHECKS = 10
_FLOOR = 1e-6  # on probabilities


class NoisySimilarities(FeatureClassifier):
    """Finds classes from noisy marks of "same" and "different" alone.

    Args:
        steps: In each stage of training.
        restarts: Outputs can merge, so the first stage runs this often and the best is kept.
        random_state: A seed or a NumPy generator.

    Attributes:
        classes_: The clusters' numbers, or their names after `name_clusters`.
        transition_: T, from true to hidden classes, in the order of `classes_`.

    Examples:
        >>> import numpy as np
        >>> from sklearn.datasets import make_blobs
        >>> from labelsieve.beyond import NoisySimilarities
        >>> X, y = make_blobs(100, centers=[[-4, 0], [4, 0]], random_state=0)
        >>> pairs = np.random.default_rng(0).integers(100, size=(500, 2))
        >>> same = y[pairs[:, 0]] == y[pairs[:, 1]]
        >>> model = NoisySimilarities(steps=20, restarts=1).fit(X, pairs, same, classes=2)
        >>> model.name_clusters([[-4, 0], [4, 0]], ["left", "right"]).predict([[3, 1]]).tolist()
        ['right']
    """

    def __init__(
        self, *, steps: int = 200, restarts: int = 3, random_state: RandomState = 0
    ) -> None:
        self.steps, self.restarts, self.random_state = steps, restarts, random_state

    def fit(
        self,
        X: Any,
        pairs: Any,
        same: Any,
        classes: int,
        transition: Any = None,
        chances: tuple[float, float] | None = None,
    ) -> Self:
        """Train on the marks.

        Args:
            X: Rows of numbers.
            pairs: Two row numbers for each mark.
            same: True where a pair is marked as being of one class.
            classes: K, the number of classes.
            transition: T, by which each row got the hidden class that its marks follow; estimated
                if not given.
            chances: In place of T, for marks that were flipped pair by pair: the chances of
                "same" for a pair of one class, and of two.

        Returns:
            The estimator itself.
        """
        (x,) = self._read(X=X)
        classes = checked("classes", classes, int, ge=2, le=len(x))
        steps = checked("steps", self.steps, int, ge=1)
        restarts = checked("restarts", self.restarts, int, ge=1)
        ends = torch.from_numpy(read_pairs(pairs, "pairs", len(x)))
        marked = _read_same(same, len(ends))
        telling = ends[:, 0] != ends[:, 1]  # a row's hidden class agrees with itself, whatever T is
        if len(marked[telling].unique()) < 2:
            raise InputError(
                "same must be true for some pairs and false for others, not counting those that "
                "are one row twice."
            )
        if chances is not None and transition is not None:
            raise InputError("transition and chances are two models of the noise. Give only one.")
        matrix = np.eye(classes) if transition is None else transition
        matrix = invertible(as_transition(matrix, classes))
        with seeded(self.random_state):
            marks = _Marks(x, ends[telling], marked[telling], _read_chances(chances))
            starts = [_network(x.shape[1], classes) for _ in range(restarts)]
            network = min(starts, key=lambda start: marks.train(start, matrix, steps))
            if transition is None and chances is None:
                matrix = anchor_points(outputs(network, x).softmax(dim=1).numpy())
                marks.train(network, matrix, steps)  # the same one, so that T's order holds
        self.classes_, self.transition_, self.network_ = np.arange(classes), matrix, network
        return self

    def name_clusters(self, X: Any, y: Any) -> Self:
        """From now on predict the labels `y` of some trusted rows `X`, which cover every class."""
        probabilities = self.predict_proba(X)
        names, codes = read_labels(y, len(probabilities))
        if len(names) != len(self.classes_):
            raise InputError(f"y must have all {len(self.classes_)} classes; got {len(names)}.")
        votes = probabilities.T @ np.eye(len(names))[codes]
        self.classes_ = names[linear_sum_assignment(votes, maximize=True)[1]]
        return self


def chance_of_same(
    first: Tensor, second: Tensor, transition: Tensor, chances: tuple[float, float] = (1, 0)
) -> Tensor:
    """For each pair, from the probabilities p of its two rows."""
    agree = ((first @ transition) * (second @ transition)).sum(dim=1)
    return (chances[0] * agree + chances[1] * (1 - agree)).clamp(_FLOOR, 1 - _FLOOR)


class _Marks:
    """The pairs. A row's marks all share its hidden class, so whole rows are held out."""

    def __init__(self, x: Tensor, ends: Tensor, same: Tensor, chances: tuple[float, float]) -> None:
        self.x, self.ends, self.same, self.chances = x, ends, same, chances
        held = (torch.randperm(len(x)) < HELD_OUT * len(x))[ends].any(dim=1)
        order = torch.randperm(len(ends))
        self.training = self.checking = order
        if held.any() and not held.all():
            self.training, self.checking = order[~held[order]], order[held[order]]

    def loss(self, network: nn.Module, transition: Tensor, chosen: Tensor) -> Tensor:
        rows, places = self.ends[chosen].unique(return_inverse=True)
        first, second = network(self.x[rows]).softmax(dim=1)[places].unbind(dim=1)
        predicted = chance_of_same(first, second, transition, self.chances)
        return binary_cross_entropy(predicted, self.same[chosen])

    def train(self, network: nn.Module, matrix: np.ndarray, steps: int) -> float:
        """Leaves the weights that had the lowest held-out loss, and returns that loss."""
        transition = torch.from_numpy(matrix).float()
        optimiser = torch.optim.Adam(network.parameters(), 2e-3, fused=True)
        lowest, best = np.inf, network.state_dict()
        for left in reversed(range(steps)):
            batch = self.training[torch.randint(len(self.training), (PAIRS_AT_ONCE,))]
            descend(optimiser, self.loss(network, transition, batch))
            if left % _STEPS_BETWEEN_CHECKS == 0:
                with evaluating(network), torch.no_grad():
                    loss = self.loss(network, transition, self.checking[: 8 * PAIRS_AT_ONCE]).item()
                if loss < lowest:
                    lowest, best = loss, deepcopy(network.state_dict())
        network.load_state_dict(best)
        return lowest


def _network(inputs: int, classes: int) -> nn.Module:
    """With dropout, or it memorises the hidden classes before it has told the true ones apart."""
    return nn.Sequential(
        nn.Linear(inputs, 128), nn.ReLU(), nn.Dropout(0.5), nn.Linear(128, classes)
    )


def _read_same(same: Any, count: int) -> Tensor:
    rule = f"same must be true or false for each of {count:,} pairs"
    with refusing(rule):
        marks = np.asarray(same, dtype=np.float32)
    if marks.shape != (count,) or not np.isin(marks, (0, 1)).all():
        raise InputError(f"{rule}; got the values {np.unique(marks)[:5]} in shape {marks.shape}.")
    return torch.tensor(marks)


def _read_chances(chances: Any) -> tuple[float, float]:
    if chances is None:
        return 1, 0
    with refusing("chances must be two numbers"):
        alike, unlike = chances
    alike = checked("The first of chances", alike, gt=0, le=1)
    return alike, checked("The second of chances", unlike, ge=0, lt=alike)


RECORD = SystemRecord(
    name="noisy-similarities",
    method=NoisySimilarities,
    family="beyond labels",
    paper="Wu, Xia, Liu, Han, Gong, Wang, Liu and Niu, Multi-Class Classification from "
    "Noisy-Similarity-Labeled Data, arXiv 2002.06508",
    idea="A pair is marked \"same\" when its rows' hidden noisy classes agree. The network's "
    "output is passed through T before two rows are compared, so it learns the true classes.",
    departures=(
        ON_FEATURES,
        "A batch is a sample of the given pairs, not all pairs among some rows.",
        "A tenth of the rows is held out, to choose when each stage stops, and among restarts.",
        "`chances` gives the loss of the authors' later Class2Simi.",
    ),
    source="Recalled. The variant's loss was checked against a description of "
    "scifancier/Class2Simi.",
    needs=("pairs marked same or different", "the number of classes"),
)
