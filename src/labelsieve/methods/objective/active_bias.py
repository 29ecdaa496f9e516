"""Active bias: rows count for more the more the network has wavered about them."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.selection import flag_highest
from labelsieve.training import Batch, Run, Stage, Verdict


@dataclass(frozen=True)
class ActiveBias(Method):
    warm_up: float = option(0.2, "The share of training with equal weights.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(ActiveBiasStage(run, self.warm_up))


def variance_weights(variances: Tensor, visits: int) -> Tensor:
    """√(v + v²/(m − 1)) plus its own mean, scaled to average 1."""
    spread = (variances + variances.square() / (visits - 1)).sqrt() + 1e-12
    return (spread / spread.mean() + 1) / 2


class ActiveBiasStage(Stage):
    compilable = True
    means: Tensor  # of each row's recorded chances of its label, one an epoch
    squares: Tensor  # the sum of their squared distances from that mean
    weights: Tensor

    def __init__(self, run: Run, warm_up: float) -> None:
        super().__init__(run)
        self.warm_up = warm_up
        for name, start in {"means": 0.0, "squares": 0.0, "weights": 1.0}.items():
            self.register_buffer(name, torch.full((len(run.rows),), start, device=run.device))

    def start_epoch(self) -> None:
        if (visits := self.clock.epoch) >= 2 and self.clock.after(self.warm_up):
            self.weights.copy_(variance_weights(self.squares / visits, visits))

    def record(self, index: Tensor, chances: Tensor) -> None:
        """Welford's update."""
        gap, visits = chances - self.means[index], self.clock.epoch + 1
        self.means[index] += gap / visits
        self.squares[index] += gap.square() * (1 - 1 / visits)

    def loss(self, batch: Batch) -> Tensor:
        losses = cross_entropy(self.net(batch.x), batch.y, reduction="none")
        self.record(batch.index, (-losses.detach()).exp())
        return (self.weights[batch.index] * losses).mean()

    def judge(self) -> Verdict:
        return flag_highest(1 - self.means, self.run.noise_rate)


RECORD = MethodRecord(
    name="active-bias",
    method=ActiveBias,
    family=Family.REWEIGHTING,
    paper="Chang, Learned-Miller and McCallum, Active Bias, NeurIPS 2017",
    idea="Weight each row by how much the chance of its label has varied during training. Rows "
    "that are always right or always wrong count for little.",
    departures=(
        "Only the variant that weights by prediction variance is offered, not those that sample.",
        "Weights are renewed once an epoch, after a burn-in of a fifth of training.",
        "A low weight marks easy rows as well as wrong ones, so the score of a row is the mean "
        "of its recorded chances; the lowest share τ is flagged.",
    ),
    source="Checked against a description of a reimplementation, songhwanjun/ActiveBias; the "
    "smoothing constant is recalled, not checked.",
    passes=1,
    judges_rows=True,
)
