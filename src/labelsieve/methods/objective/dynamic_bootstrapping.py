"""Dynamic bootstrapping: a label gives way to the prediction as far as its loss looks noisy."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.balance import class_prior, prior_kl
from labelsieve.methods.parts.beta_mixture import high_loss_chances
from labelsieve.methods.parts.mixing import mix, mixing_weight
from labelsieve.methods.parts.onset import EARLY_END, EARLY_END_DEPARTURE, Onset
from labelsieve.methods.parts.selection import row_losses
from labelsieve.networks.network import evaluating
from labelsieve.training import Batch, Run, Stage, Verdict


@dataclass(frozen=True)
class DynamicBootstrapping(Method):
    READS_TOKENS = False

    warm_up: float = option(0.35, "The share of training with mixup alone.", 0, 1)
    early_end: bool = option(True, EARLY_END)
    alpha: float = option(0.3, "α of mixup's Beta(α, α); 0 turns mixup off.", 0, 1e6)
    hard: bool = option(True, "Whether the prediction in a target is one-hot.")
    prior_weight: float = option(1.0, "On the KL of the mean prediction from the prior.", 0)
    uniform_prior: bool = option(False, "Equal classes as the prior, not the labels' shares.")

    def fit(self, run: Run) -> Stage:
        return run.train(DynamicBootstrappingStage(run, self))


class DynamicBootstrappingStage(Stage):
    compilable = True
    noisy: Tensor  # w: each row's chance of a wrong label

    def __init__(self, run: Run, method: DynamicBootstrapping) -> None:
        super().__init__(run)
        self.method = method
        self.onset = Onset(method.warm_up, method.early_end)
        self.prior = class_prior(run.rows, method.uniform_prior)
        self.register_buffer("noisy", torch.zeros(len(run.rows), device=run.device))

    def start_epoch(self) -> None:
        self.onset.watch(self)
        if self.onset.passed(self):
            self.noisy.copy_(high_loss_chances(row_losses(self)))

    def targets(self, batch: Batch) -> Tensor:
        with evaluating(self.net), torch.no_grad():
            guesses = self.net(batch.x).softmax(1)
        if self.method.hard:
            guesses = torch.zeros_like(guesses).scatter_(1, guesses.argmax(1, keepdim=True), 1)
        return batch.keep_trusted(batch.onehot.lerp(guesses, self.noisy[batch.index, None]))

    def loss(self, batch: Batch) -> Tensor:
        bootstraps = self.onset.passed(self)
        targets = self.targets(batch) if bootstraps else batch.onehot
        x, targets = mix(batch.x, targets, mixing_weight(self.run.rng, self.method.alpha))
        logits = self.net(x)
        loss = cross_entropy(logits, targets)
        return (
            loss + self.method.prior_weight * prior_kl(logits, self.prior) if bootstraps else loss
        )

    def judge(self) -> Verdict:
        # The chances level off at both ends, and the losses order the rows within each.
        losses = row_losses(self)
        noisy = high_loss_chances(losses)
        return Verdict(noisy + 1e-3 * losses, noisy > 0.5)


RECORD = MethodRecord(
    name="dynamic-bootstrapping",
    method=DynamicBootstrapping,
    family=Family.REWEIGHTING,
    paper="Arazo, Ortego, Albert, O'Connor and McGuinness, Unsupervised Label Noise Modeling and "
    "Loss Correction, ICML 2019",
    idea="Two Betas fitted to the losses give each label's chance of being wrong. The target moves "
    "that far from the label to the prediction, under mixup.",
    departures=(
        EARLY_END_DEPARTURE,
        "mixup's α is 0.3, not 32, since even blends of feature vectors underfit in a short run.",
        "The prior is the labels' class shares, which spares imbalanced data; uniform_prior=true "
        "gives the paper's.",
        "Each row's chance comes from the pass at the start of the epoch, not from its batch.",
        "The paper recipe divides the learning rate at a half and three quarters of training, not "
        "at epochs 100 and 250 of 300.",
    ),
    source="Checked against a description of the authors' code, PaulAlbert31/LabelNoiseCorrection.",
    passes=1.45,
    judges_rows=True,
    paper_recipe={
        "epochs": 300,
        "optimiser": "sgd",
        "learning_rate": 0.1,
        "weight_decay": 1e-4,
        "schedule": "step",
    },
    paper_options={"early_end": False, "alpha": 32.0, "uniform_prior": True},
)
