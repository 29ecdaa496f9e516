"""JoCoR: two networks drawn towards each other, on the rows that both find easy."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import nll_loss

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, RateMethod
from labelsieve.methods.optimisation.co_teaching import PAPER_RECIPE, CoTeaching, CoTeachingStage
from labelsieve.methods.parts.selection import flag_highest, masked_mean, smallest
from labelsieve.training import Batch, Run, Stage, Verdict


@dataclass(frozen=True)
class JoCoR(RateMethod):
    ramp: float = option(
        CoTeaching.ramp, "The share of training over which the drop rate rises to τ.", 0, 1
    )
    agreement_weight: float = option(0.1, "λ, the share of the loss that is KL.", 0, 0.999)

    def fit(self, run: Run) -> Stage:
        return run.train(JoCoRStage(run, self.rate(run), self.ramp, self.agreement_weight))


def joint_losses(first: Tensor, second: Tensor, labels: Tensor, weight: float) -> Tensor:
    """Each row's (1 − λ) × both cross entropies + λ × the KL in both directions."""
    first, second = first.log_softmax(1), second.log_softmax(1)
    divergences = ((first.exp() - second.exp()) * (first - second)).sum(1)
    return nll_loss(first + second, labels, reduction="none").lerp(divergences, weight)


class JoCoRStage(CoTeachingStage):
    def __init__(self, run: Run, noise_rate: float, ramp: float, weight: float) -> None:
        super().__init__(run, noise_rate, ramp)
        self.weight = weight

    def loss(self, batch: Batch) -> Tensor:
        first, second = (net(batch.x) for net in self.nets)
        losses = joint_losses(first, second, batch.y, self.weight)
        return masked_mean(losses, smallest(losses, self.kept(len(batch)), batch.trusted))

    def judge(self) -> Verdict:
        def losses(batch: Batch) -> Tensor:
            first, second = (net(batch.plain) for net in self.nets)
            return joint_losses(first, second, batch.y, self.weight)

        return flag_highest(self.run.evaluate(self, losses), self.noise_rate)


RECORD = MethodRecord(
    name="jocor",
    method=JoCoR,
    family=Family.OPTIMISATION,
    paper="Wei, Feng, Chen and An, Combating Noisy Labels by Agreement, CVPR 2020",
    idea="Two networks share one loss: their cross entropies plus their divergence from each "
    "other. Both learn from the rows where it is smallest.",
    departures=(
        "The drop rate rises at every step over 40% of training, not over 10 epochs of 200.",
        "λ is the default of the authors' code; the paper tunes it on clean validation rows.",
        "The drop rate is always τ, the share of all labels that are wrong.",
    ),
    source="Checked against a description of the authors' code, hongxin001/JoCoR.",
    passes=2,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=PAPER_RECIPE,
    paper_options={"ramp": 0.05},
)
