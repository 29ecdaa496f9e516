"""What CausalNL and ReIDVAE share: Co-teaching, with a generative model behind each classifier."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, l1_loss

from labelsieve._utils.options import option
from labelsieve.methods.base import RateMethod
from labelsieve.methods.optimisation.co_teaching import CoTeaching, CoTeachingStage
from labelsieve.methods.parts.generative import Shape, relaxed_label, uniform_kl
from labelsieve.training import Batch, Run, Stage

PAPER_RECIPE = {
    "epochs": 150,
    "batch_size": 128,
    "optimiser": "adam",
    "learning_rate": 1e-3,
    "weight_decay": 0.0,
    "schedule": "constant",
}
PAPER_OPTIONS = {"ramp": 10 / 150, "generative_width": 32}


class Generated(NamedTuple):
    """What a generative model makes of inputs and their sampled labels ŷ."""

    reconstruction: Tensor
    noisy_logits: Tensor  # for the given label
    latent_kl: Tensor  # of each row


@dataclass(frozen=True)
class VariationalMethod(RateMethod):
    READS_TOKENS = False

    ramp: float = option(
        CoTeaching.ramp, "The share of training over which the drop rate rises to τ.", 0, 1
    )
    co_teaching_weight: float = option(1.0, "α, on the Co-teaching loss.", positive=True)
    reconstruction_weight: float = option(0.1, "λ_x, on the mean absolute error of x̂.", 0)
    noisy_label_weight: float = option(0.1, "λ_n, on the label decoder's cross entropy.", 0)
    latent_weight: float = option(0.02, "λ_z, on the latent's KL from its prior.", 0)
    label_prior_weight: float = option(1e-5, "λ_y, on the classifier's KL from uniform.", 0)
    generative_width: int = option(
        4, "Channels of the first generative convolution; MLPs have 8 times as many units.", 1
    )

    def generative_model(self, shape: Shape, classes: int) -> nn.Module:
        """A fresh module that maps (x, ŷ) to `Generated`."""
        raise NotImplementedError

    def modelled(self, x: Tensor) -> Tensor:
        """The inputs as the generative networks read and rebuild them."""
        return x

    def fit(self, run: Run) -> Stage:
        return run.train(VariationalStage(run, self))


class VariationalStage(CoTeachingStage):
    def __init__(self, run: Run, method: VariationalMethod) -> None:
        super().__init__(run, method.rate(run), method.ramp)
        self.method = method
        self.models = nn.ModuleList()
        weights = method.reconstruction_weight, method.noisy_label_weight, method.latent_weight
        self.weights = torch.tensor(weights, dtype=torch.float32, device=run.device)
        if any(weights):
            shape = run.rows.source.shape
            self.models.extend(method.generative_model(shape, run.classes) for _ in self.nets)

    def loss(self, batch: Batch) -> Tensor:
        logits = [net(batch.x) for net in self.nets]
        loss = self.method.co_teaching_weight * self.exchange(batch, *logits)
        loss = loss + torch.stack([self.prior_loss(batch, z) for z in logits]).sum()
        x = self.method.modelled(batch.x)
        for branch, model in enumerate(self.models):
            loss = loss + self.generative_loss(x, batch.y, model(x, relaxed_label(logits[branch])))
        return loss

    def prior_loss(self, batch: Batch, logits: Tensor) -> Tensor:
        return self.method.label_prior_weight * uniform_kl(logits).mean()

    def generative_loss(self, x: Tensor, given: Tensor, generated: Generated) -> Tensor:
        """Over the whole batch, including the rows that Co-teaching drops."""
        errors = l1_loss(generated.reconstruction, x), cross_entropy(generated.noisy_logits, given)
        return torch.stack([*errors, generated.latent_kl.mean()]) @ self.weights
