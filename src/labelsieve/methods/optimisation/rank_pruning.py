"""Rank pruning: estimate two flip rates, drop that many of the least likely rows, and refit."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, LossStage, Method, MethodRecord, Need
from labelsieve.methods.parts.transition import cross_fit
from labelsieve.training import Run, Stage, Verdict

MIN_KEPT = 10


@dataclass(frozen=True)
class RankPruning(Method):
    folds: int = option(3, "Of the cross-validation.", 2)
    fold_share: float = option(0.5, "Each fold's epochs, as a share of the last fit's.", 0, 1)

    def fit(self, run: Run) -> Stage:
        labels = run.rows.labels
        positive = cross_fit(run, run.epochs(self.fold_share), self.folds)[1][:, 1]
        rates = flip_rates(positive, labels)
        suspicion = (labels - positive).abs()
        pruned = prune(suspicion, labels, run.rows.trusted, rates)
        weights = 1 / (1 - torch.tensor(rates, device=run.device))
        stage = LossStage(run, lambda logits, given: cross_entropy(logits, given, weights))
        stage.verdict = Verdict(suspicion, pruned)
        return run.train(stage, rows=(~pruned).nonzero()[:, 0])


def flip_rates(positive: Tensor, labels: Tensor) -> tuple[float, float]:
    """ρ₀ and ρ₁, out of classes 0 and 1; none if the scores do not tell the classes apart."""
    ones = labels == 1
    surely_zero = positive <= positive[~ones].mean()
    surely_one = positive >= positive[ones].mean()
    rates = ones[surely_zero].float().mean().item(), (~ones)[surely_one].float().mean().item()
    return rates if sum(rates) < 0.9999 else (0.0, 0.0)


def prune(suspicion: Tensor, labels: Tensor, trusted: Tensor, rates: tuple[float, float]) -> Tensor:
    """In each class, as many of the most suspect rows as came from the other class."""
    prior = min(1.0, max(0.0, (labels.float().mean().item() - rates[0]) / (1 - sum(rates))))
    pruned = torch.zeros_like(trusted)
    for label, share in enumerate((rates[1] * prior, rates[0] * (1 - prior))):
        members = labels == label
        candidates = (members & ~trusted).nonzero()[:, 0]
        count = min(round(share * len(labels)), int(members.sum()) - MIN_KEPT, len(candidates))
        pruned[candidates[suspicion[candidates].topk(max(0, count)).indices]] = True
    return pruned


RECORD = MethodRecord(
    name="rank-pruning",
    method=RankPruning,
    family=Family.OPTIMISATION,
    paper="Northcutt, Wu and Chuang, Learning with Confident Examples: Rank Pruning for Robust "
    "Classification with Noisy Labels, UAI 2017",
    idea="Confidently predicted rows reveal the two flip rates. That many of the least likely "
    "rows are dropped from each class, and a weighted model is fitted to the rest.",
    departures=(
        "Each fold's network gets half the epochs, and folds keep copies and groups whole.",
        "If the two rates add up to 1 or more, nothing is pruned.",
    ),
    source="Checked against a description of the authors' code, cgnorthcutt/rankpruning; the "
    "class weights are as recalled.",
    passes=2,
    needs=(Need.TWO_CLASSES,),
    judges_rows=True,
    judges_held_out=True,
    designed_for=("symmetric", "class-conditional"),
    paper_options={"fold_share": 1.0},
)
