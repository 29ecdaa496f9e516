"""Virtual adversarial training: a prediction should survive the small move that shifts it most."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.consistency import ALL_LABELLED_DEPARTURE
from labelsieve.networks.network import evaluating
from labelsieve.training import Batch, Run, Stage

RADIUS = 0.1  # the default ε, as a share of the rows' distance from their mean
PROBE = 0.1  # ξ as a share of ε; the paper's 1e-6 is lost to rounding


@dataclass(frozen=True)
class VAT(Method):
    READS_TOKENS = False

    epsilon: float | None = option(
        None, "ε, the length of the move; by default a tenth of the rows' spread.", 0
    )
    weight: float = option(1.0, "α, on the penalty.", 0)
    iterations: int = option(1, "Power iterations in the search for the move.", 1)

    def fit(self, run: Run) -> Stage:
        return run.train(VATStage(run, self))


class VATStage(Stage):
    def __init__(self, run: Run, method: VAT) -> None:
        super().__init__(run)
        self.method = method

    def loss(self, batch: Batch) -> Tensor:
        x, method = batch.x, self.method
        supervised = cross_entropy(self.net(x), batch.y)
        spread = (x - x.mean(0)).norm() / len(x) ** 0.5
        epsilon = RADIUS * spread if method.epsilon is None else method.epsilon
        with evaluating(self.net):  # no dropout, and batch norm's statistics stand still
            with torch.no_grad():
                logs = self.net(x).log_softmax(1)
            move = adversarial_move(self.net, x, logs, epsilon, method.iterations)
            return supervised + method.weight * _divergence(logs, self.net(x + move))


def adversarial_move(
    forward: Callable[[Tensor], Tensor],
    x: Tensor,
    logs: Tensor,
    epsilon: Tensor | float,
    iterations: int,
) -> Tensor:
    """For each row, the move of length ε that shifts its log-probabilities `logs` most."""
    direction = torch.randn_like(x)
    direction = _unit(direction, direction)
    for _ in range(iterations):
        probe = (PROBE * epsilon * direction).requires_grad_()
        (gradient,) = torch.autograd.grad(_divergence(logs, forward(x + probe)), probe)
        direction = _unit(gradient, direction)
    return epsilon * direction


def _divergence(logs: Tensor, logits: Tensor) -> Tensor:
    return kl_div(logits.log_softmax(1), logs, reduction="batchmean", log_target=True)


def _unit(vectors: Tensor, otherwise: Tensor) -> Tensor:
    """Rows of length 1. A sure prediction has a gradient whose square underflows, or none."""
    dims = tuple(range(1, vectors.ndim))
    largest = vectors.abs().amax(dims, keepdim=True)
    scaled = torch.where(largest > 0, vectors / largest, otherwise)
    return scaled / torch.linalg.vector_norm(scaled, dim=dims, keepdim=True)


RECORD = MethodRecord(
    name="vat",
    method=VAT,
    family=Family.REGULARISATION,
    paper="Miyato, Maeda, Koyama and Ishii, Virtual Adversarial Training, TPAMI 2018",
    idea="Find the small change of each input that shifts its prediction most, and penalise that "
    "shift. A smooth network cannot fit lone wrong labels.",
    departures=(
        ALL_LABELLED_DEPARTURE,
        "ε is a tenth of the root-mean-square distance of a batch's rows from their mean, so that "
        "it suits any scale. The paper has 8 to 10 for whitened CIFAR-10; images here are not "
        "whitened.",
        "ξ is ε/10, since the paper's 1e-6 is lost in single or half precision.",
        "The penalty's passes run in evaluation mode, without dropout or batch statistics.",
    ),
    source="Checked against a description of the authors' code, takerum/vat_tf; α and ξ are "
    "recalled.",
    passes=3,
)
