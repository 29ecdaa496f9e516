"""Latent class-conditional noise: Gibbs sampling of true labels, with a Dirichlet prior on T."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Tables
from labelsieve.methods.parts.anchors import class_sums
from labelsieve.methods.parts.confident import own_and_lead
from labelsieve.methods.parts.selection import AS_CHOSEN_DEPARTURE, judged_as_chosen
from labelsieve.methods.parts.transition import split_epochs
from labelsieve.methods.parts.transition_stages import through
from labelsieve.networks import Network
from labelsieve.training import Batch, Recipe, Run, Stage, Verdict


@dataclass(frozen=True)
class LCCN(Method):
    warm_up: float = option(0.25, "The share of training with plain cross entropy.", 0, 1)
    concentration: float = option(1.0, "α, of the Dirichlet prior on T's rows.", positive=True)
    fixed_share: float = option(0.43, "The share of the sampling that uses a fixed matrix.", 0, 1)
    fixed_matrix: str = option(
        "estimate", "That matrix: the first network's T, or I.", choices=("estimate", "identity")
    )
    refresh: int = option(200, "The steps after which φ is recomputed within an epoch.", 1)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(classes_by_classes=4)

    def fit(self, run: Run) -> Stage:
        first, rest = split_epochs(run, self.warm_up)
        network = run.train(Stage(run), epochs=first).net
        return judged_as_chosen(run.train(LCCNStage(run, network, self), epochs=rest))


def sampling_chances(logits: Tensor, labels: Tensor, transition: Tensor) -> Tensor:
    """In proportion to sg[p_k]·φ[k, ỹ]."""
    return (logits.detach() + transition.T[labels].log()).softmax(dim=1)


class LCCNStage(Stage):
    compilable = True

    def __init__(self, run: Run, network: Network, method: LCCN) -> None:
        super().__init__(run, network)
        self.method = method
        rows = run.rows
        self.latent = nn.Buffer(torch.where(rows.trusted, rows.labels, run.likeliest(network)))
        fixed = torch.eye(run.classes, device=run.device)
        if method.fixed_matrix == "estimate":
            fixed = class_sums(run, network, rows).T.contiguous() + 1e-8
        self.transition = nn.Buffer(fixed / fixed.sum(dim=1, keepdim=True))

    def counts(self) -> Tensor:
        """C[latent, given]. Counting afresh equals moving each row's count at every step."""
        classes = self.run.classes
        cells = self.latent * classes + self.run.rows.labels
        return cells.bincount(minlength=classes**2).view(classes, classes)

    def loss(self, batch: Batch) -> Tensor:
        method, clock = self.method, self.clock
        if clock.progress >= method.fixed_share and clock.step % method.refresh == 0:
            posterior = self.counts() + method.concentration
            self.transition.copy_(posterior / posterior.sum(dim=1, keepdim=True))
        logits = self.net(batch.x)
        chances = sampling_chances(logits, batch.y, self.transition)
        # Unlike `multinomial`, this draw lets a diverged network reach the loop's own message.
        drawn = (chances / torch.empty_like(chances).exponential_()).argmax(dim=1)
        self.latent[batch.index] = drawn = torch.where(batch.trusted, batch.y, drawn)
        return cross_entropy(logits, drawn)

    def validation_scores(self, x: Tensor) -> Tensor:
        return through(self.logits(x).softmax(dim=1), self.transition)

    def selected(self) -> list[nn.Module]:
        return [self]

    def judge(self) -> Verdict:
        def standing(logits: Tensor, labels: Tensor) -> Tensor:
            return own_and_lead(sampling_chances(logits, labels, self.transition), labels)

        own, lead = self.run.by_row(self, standing).T
        return Verdict(1 - own, lead < 0)


RECORD = MethodRecord(
    name="lccn",
    method=LCCN,
    family=Family.DATA,
    paper="Yao, Wu, Zhang, Tsang and Sun, Safeguarded Dynamic Label Regression for Noisy "
    "Supervision, AAAI 2019",
    idea="Each row's true label is sampled from the network's belief and the transition matrix, "
    "and the network learns the samples. The matrix is counted from them, so it moves slowly.",
    departures=(
        "The plain network gets a quarter of the epochs, and the fixed matrix a share of the rest "
        "instead of 20,000 steps.",
        "φ is also recomputed at the start of each epoch, since runs are short.",
        "As in the authors' code, a row's own count is not left out when its label is sampled.",
        AS_CHOSEN_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, "
    "Sunarker/Safeguarded-Dynamic-Label-Regression-for-Noisy-Supervision.",
    passes=1,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
)
