"""Friendly adversarial training: the attack stops soon after it has fooled the network."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, Need
from labelsieve.methods.parts.attack import JITTER, SELECTION_DEPARTURE, AdversarialMethod, Attack
from labelsieve.networks.network import evaluating
from labelsieve.training import Batch, Run, Stage

RISES = (50 / 120, 90 / 120)  # the shares of training after which the allowance grows by one


@dataclass(frozen=True)
class Fat(AdversarialMethod):
    allowance: int | None = option(
        None, "Steps taken on a misclassified row; if not given, 0, then 1, then 2.", 0
    )

    def fit(self, run: Run) -> Stage:
        return run.train(FatStage(run, self.attack, self.allowance))


class FatStage(Stage):
    def __init__(self, run: Run, attack: Attack, fixed_allowance: int | None) -> None:
        super().__init__(run)
        self.attack, self.fixed_allowance = attack, fixed_allowance

    @property
    def allowance(self) -> int:
        rising = sum(self.clock.progress >= share for share in RISES)
        return rising if self.fixed_allowance is None else self.fixed_allowance

    def loss(self, batch: Batch) -> Tensor:
        x, y, start = batch.x, batch.y, self.attack.anywhere(batch.x)
        with evaluating(self.net):
            friendly = self.attack(self.net, x, y, start, self.allowance, JITTER)
        return cross_entropy(self.net(friendly), y)


RECORD = MethodRecord(
    name="fat",
    method=Fat,
    family=Family.ADVERSARIAL,
    paper="Zhang, Xu, Han, Niu, Cui, Sugiyama and Kankanhalli, Attacks Which Do Not Kill Training "
    "Make Adversarial Learning Stronger, ICML 2020",
    idea="Train on images attacked just far enough to fool the network, which costs less plain "
    "accuracy. It assumes right labels, and is no defence against wrong ones.",
    departures=(
        "Stopped rows stay in the batch under a mask, so stopping early saves no time.",
        SELECTION_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, "
    "zjfheart/Friendly-Adversarial-Training.",
    passes=7.7,
    needs=(Need.IMAGES,),
    designed_for=("adversarial input",),
    paper_recipe={
        "epochs": 120,
        "optimiser": "sgd",
        "learning_rate": 0.1,
        "weight_decay": 2e-4,
        "schedule": "step",
    },
)
