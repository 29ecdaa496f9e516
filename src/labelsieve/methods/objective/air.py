"""The auxiliary image regulariser: a group lasso on a linear head, with one group for each row."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.transition import split_epochs
from labelsieve.networks import Network
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class AIR(Method):
    strength: float = option(1.0, "λ, on the mean penalty over rows and classes.", 0)
    warm_up: float = option(
        0.75, "The share of training that makes the features, unless they are pretrained.", 0, 1
    )

    def fit(self, run: Run) -> Stage:
        if run.factory.pretrained or run.factory.frozen:
            return run.train(AIRStage(run, run.network(), self.strength))
        first, rest = split_epochs(run, self.warm_up)
        network = run.train(Stage(run), epochs=first).net
        return run.train(AIRStage(run, network, self.strength), epochs=rest)


def group_norms(features: Tensor, weights: Tensor) -> Tensor:
    """‖h_i ⊙ w_c‖₂ over the root of the number of non-zeros in h_i, for each row and class."""
    active = (features != 0).sum(dim=1, keepdim=True).clamp(min=1)
    return (features.square() @ weights.square().T / active + 1e-12).sqrt()


class AIRStage(Stage):
    def __init__(self, run: Run, network: Network, strength: float) -> None:
        super().__init__(run, network)
        self.strength = strength
        network.frozen = True  # features that could train would shrink to dodge the penalty
        network.body.requires_grad_(False)

    def loss(self, batch: Batch) -> Tensor:
        features, head = self.net.features(batch.x), self.net.head
        penalty = group_norms(features, head.weight).mean()
        return cross_entropy(head(features), batch.y) + self.strength * penalty


RECORD = MethodRecord(
    name="air",
    method=AIR,
    family=Family.REGULARISATION,
    paper="Azadi, Feng, Jegelka and Darrell, Auxiliary Image Regularization for Deep CNNs with "
    "Noisy Labels, ICLR 2016",
    idea="A linear classifier on frozen features pays for each training row that it responds to, "
    "so that it comes to rest on few of them.",
    departures=(
        "Without a pretrained network, the frozen features are the last hidden layer of one "
        "trained plainly for three quarters of the epochs; the paper takes AlexNet's fc7.",
        "The recipe's optimiser replaces stochastic ADMM, so no group becomes exactly zero, and λ "
        "weighs a mean over rows and classes, not a sum.",
        "Every training row is an auxiliary row.",
    ),
    source="Checked against a description of the authors' code, azadis/AIR.",
    passes=0.85,
    designed_for=("class-conditional", "real"),
)
