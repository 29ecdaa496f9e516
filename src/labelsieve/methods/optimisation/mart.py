"""MART: adversarial training that leans on the rows which the network already gets wrong."""

from dataclasses import dataclass

import torch
from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.losses.base import at_label
from labelsieve.methods.base import Family, MethodRecord, Need
from labelsieve.methods.parts.attack import JITTER, SELECTION_DEPARTURE, AdversarialMethod, Attack
from labelsieve.networks.network import evaluating
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class Mart(AdversarialMethod):
    weight: float = option(5.0, "λ, on the divergence between plain and attacked predictions.", 0)

    def fit(self, run: Run) -> Stage:
        return run.train(MartStage(run, self.attack, self.weight))


class MartStage(Stage):
    def __init__(self, run: Run, attack: Attack, weight: float) -> None:
        super().__init__(run)
        self.attack, self.weight = attack, weight

    def loss(self, batch: Batch) -> Tensor:
        x, y = batch.x, batch.y
        with evaluating(self.net):
            attacked = self.attack(self.net, x, y, x + JITTER * torch.randn_like(x))
        return mart_losses(self.net(x), self.net(attacked), y, self.weight).mean()


def mart_losses(plain: Tensor, attacked: Tensor, labels: Tensor, weight: float) -> Tensor:
    """−log p′_y − log(1 − max_{k≠y} p′_k) + λ(1 − p_y)·KL(p ‖ p′), from the two logits."""
    log_p, log_q, given = plain.log_softmax(dim=1), attacked.log_softmax(dim=1), labels[:, None]
    rival = log_q.scatter(1, given, -torch.inf).argmax(dim=1, keepdim=True)
    not_rival = log_q.scatter(1, rival, -torch.inf).logsumexp(dim=1)
    divergence = (log_p.exp() * (log_p - log_q)).sum(dim=1)
    doubt = 1 - at_label(log_p, labels).exp()
    return -at_label(log_q, labels) - not_rival + weight * doubt * divergence


RECORD = MethodRecord(
    name="mart",
    method=Mart,
    family=Family.ADVERSARIAL,
    paper="Wang, Zou, Yi, Bailey, Ma and Gu, Improving Adversarial Robustness Requires Revisiting "
    "Misclassified Examples, ICLR 2020",
    idea="Train on attacked images, and hold the prediction steadiest where the network is wrong. "
    "It assumes right labels, and is no defence against wrong ones.",
    departures=(
        "Logarithms are exact; the authors' code adds small constants inside them.",
        SELECTION_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, YisenWang/MART.",
    passes=8.7,
    needs=(Need.IMAGES,),
    designed_for=("adversarial input",),
    paper_recipe={
        "epochs": 120,
        "optimiser": "sgd",
        "learning_rate": 0.01,
        "weight_decay": 3.5e-3,
        "schedule": "step",
    },
)
