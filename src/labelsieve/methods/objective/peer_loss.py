"""Peer loss: the loss on the given labels, less the loss on labels paired at random."""

from dataclasses import dataclass

from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.losses import PeerLoss
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class Peer(Method):
    alpha: float = option(1.0, "The peer term's final weight; lower it for unequal classes.", 0)
    ramp: float = option(0.5, "The share of training over which that weight rises.", 0, 1)
    floor: float = option(0.1, "Added to each probability, as a share of 1/K.", 0, 1, positive=True)

    def fit(self, run: Run) -> Stage:
        return run.train(PeerStage(run, self))


class PeerStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: Peer) -> None:
        super().__init__(run)
        self.method, self.criterion = method, PeerLoss(floor=method.floor / run.classes)

    def loss(self, batch: Batch) -> Tensor:
        self.criterion.alpha = self.method.alpha * self.clock.ramp(self.method.ramp)
        return self.criterion(self.net(batch.x), batch.y)


RECORD = MethodRecord(
    name="peer-loss",
    method=Peer,
    family=Family.LOSSES,
    paper="Liu and Guo, Peer Loss Functions: Learning from Noisy Labels without Knowing "
    "Noise Rates, ICML 2020",
    idea="Subtract the loss of one random row's prediction on another's label, so that "
    "agreeing with the labels by chance earns nothing. It needs no noise rates.",
    departures=(
        "The base loss is −log(p + 0.1/K), since with plain cross entropy the peer loss "
        "falls without end.",
        "α rises from 0 over the first half of training.",
        "Peers are drawn within the batch, and may by chance be the row itself.",
        "The paper's main guarantee is for two classes; any number is accepted.",
    ),
    source="Checked against a description of the authors' code, gohsyi/PeerLoss.",
    passes=1,
    designed_for=("symmetric", "class-conditional"),
)
