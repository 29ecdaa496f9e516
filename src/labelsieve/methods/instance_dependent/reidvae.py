"""ReIDVAE, reconstructed from its paper. docs/reidvae.md lists the choices that this took."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad, softplus, threshold
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.instance_dependent.variational import (
    PAPER_OPTIONS,
    PAPER_RECIPE,
    Generated,
    VariationalMethod,
    VariationalStage,
)
from labelsieve.methods.parts.balance import prior_kl
from labelsieve.methods.parts.generative import Encoder, Shape, decoder, gaussian, gaussian_kl
from labelsieve.training import Batch, Recipe, Run, Stage
from labelsieve.training.augmentation import AUGMENTATIONS
from labelsieve.training.muon import with_muon

MIN_PRIOR_SCALE = 1e-3
MAX_MODELLED_SIDE = 32
FEATURE_DEFAULTS = {"ramp": 0.4, "noisy_label_weight": 0.1, "balance_weight": 0.0}
IMAGE_DEFAULTS = {"ramp": 0.15, "noisy_label_weight": 1.0, "balance_weight": 1.0}


@dataclass(frozen=True)
class ReIDVAE(VariationalMethod):
    ramp: float | None = option(  # type: ignore[assignment]
        None, "The share of training for the drop rate to reach τ; 0.4, or 0.15 on images.", 0, 1
    )
    noisy_label_weight: float | None = option(  # type: ignore[assignment]
        None, "λ_n, on the label decoder's cross entropy; 0.1, or 1 on images.", 0
    )
    style_size: int = option(25, "The dimensions of the style latent.", 1)
    balance_weight: float | None = option(
        None, "On KL(p(y) ‖ the batch's mean prediction); 0, or 1 on images.", 0
    )
    convolutional: bool = option(False, "Model images with convolutions, not with MLPs.")
    muon_rate: float = option(0.04, "Of hidden layers that train from scratch; 0 for none.", 0, 1)

    def recipe(self, usual: Recipe, rows: int, device: torch.device) -> Recipe:
        """Near 50% noise, an epoch that predicts the errors validates as well as a right one."""
        fine_tuning = usual.learning_rate < Recipe.learning_rate
        if fine_tuning or not AUGMENTATIONS[usual.augmentation].needs_images:
            return usual
        epochs = max(usual.epochs, min(40, round(720_000 / rows)))
        batch_size = max(usual.batch_size, 128) if rows >= 5000 else usual.batch_size
        return replace(usual, epochs=epochs, batch_size=batch_size, validation=0.0)

    def modelled(self, x: Tensor) -> Tensor:
        if self.convolutional or x.ndim == 2:
            return x
        down, across = (math.ceil(side / MAX_MODELLED_SIDE) for side in x.shape[2:])
        return avg_pool2d(x, (down, across)).flatten(1)

    def generative_model(self, shape: Shape, classes: int) -> ContentStyleModel:
        modelled = tuple(self.modelled(torch.zeros(1, *shape)).shape[1:])
        width = self.generative_width * (1 if modelled == shape else 2)
        return ContentStyleModel(modelled, classes, self.style_size, width)

    def fit(self, run: Run) -> Stage:
        return run.train(ReIDVAEStage(run, self))


class ReIDVAEStage(VariationalStage):
    method: ReIDVAE
    class_prior: Tensor
    confusion: Tensor  # this epoch's counts of predicted class × given class

    def __init__(self, run: Run, method: ReIDVAE) -> None:
        defaults = IMAGE_DEFAULTS if run.rows.are_images else FEATURE_DEFAULTS
        unset = {name: value for name, value in defaults.items() if getattr(method, name) is None}
        super().__init__(run, method.updated(unset))
        given = run.rows.shares
        prior = evenest_shares(given, self.noise_rate, torch.zeros_like(given))
        self.register_buffer("class_prior", prior)
        self.register_buffer("confusion", torch.zeros(run.classes, run.classes))

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        rate = self.method.muon_rate * (not self.run.factory.pretrained)
        return with_muon(self.nets, self.parameters(), rate, recipe)

    def prior_loss(self, batch: Batch, logits: Tensor) -> Tensor:
        """Where a wrong label is as common as the right one, small losses can erase a class."""
        if not self.method.balance_weight:
            return super().prior_loss(batch, logits)
        self.confusion.index_add_(0, logits.argmax(1), batch.onehot)
        imbalance = prior_kl(logits, self.class_prior)
        return super().prior_loss(batch, logits) + self.method.balance_weight * imbalance

    def end_epoch(self) -> None:
        stray = stray_rates(self.confusion, self.noise_rate)
        self.class_prior.copy_(evenest_shares(self.run.rows.shares, self.noise_rate, stray))
        self.confusion.zero_()


def stray_rates(confusion: Tensor, noise_rate: float) -> Tensor:
    """How often each label lands on a typical other class; at most as under symmetric noise."""
    classes = len(confusion)
    most = noise_rate / (classes - 1)
    rates = (confusion + most) / (confusion.sum(1, keepdim=True) + 1)
    return rates.fill_diagonal_(1).sort(0).values[(classes - 2) // 2].clamp(max=most)


def evenest_shares(given: Tensor, noise_rate: float, stray: Tensor) -> Tensor:
    """p(y): as near uniform as the `given` shares allow.

    A class of share π has its label on at least π(1 − τ) + (1 − π)·stray of the rows.
    """
    limits = (given - stray).clamp(min=1e-9) / (1 - noise_rate - stray).clamp(min=1e-6)
    ordered = limits.sort().values
    left = 1 - (ordered.cumsum(0) - ordered)  # once all smaller classes are at their limits
    level = (left / torch.arange(len(given), 0, -1, device=given.device)).max()
    shares = limits.minimum(level)
    return shares / shares.sum()


class ConditionalPrior(nn.Module):
    """p(z_c | ŷ): coordinate k lies between a Gaussian for "not class k" and one for "class k"."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.mean_off = nn.Parameter(torch.full((classes,), -2.0))
        self.mean_on = nn.Parameter(torch.full((classes,), 2.0))
        self.scale_off = nn.Parameter(torch.ones(classes))
        self.scale_on = nn.Parameter(torch.ones(classes))

    def forward(self, label: Tensor) -> tuple[Tensor, Tensor]:
        """The means and the scales."""
        scale = softplus(self.scale_off.addcmul(label, self.scale_on - self.scale_off))
        mean = self.mean_off.addcmul(label, self.mean_on - self.mean_off)
        return mean, threshold(scale, MIN_PRIOR_SCALE, MIN_PRIOR_SCALE)


class ContentStyleModel(nn.Module):
    """(x, ŷ) → content and style; (content, ŷ) → x̂; (x̂, content, style) → the given label."""

    def __init__(self, shape: Shape, classes: int, style_size: int, width: int) -> None:
        super().__init__()
        self.classes, self.style_size = classes, style_size
        self.encoder = Encoder(shape, classes, 2 * (classes + style_size), width)
        self.prior = ConditionalPrior(classes)
        self.input_decoder = decoder(2 * classes, shape, width)
        self.label_decoder = Encoder(shape, classes + style_size, classes, width)

    def forward(self, x: Tensor, label: Tensor) -> Generated:
        posterior = gaussian(self.encoder(x, label))
        mean, scale = self.prior(label)
        style = (0, self.style_size)  # whose prior is N(0, I)
        divergence = gaussian_kl(posterior, pad(mean, style), pad(scale, style, value=1.0))
        return Generated(*self.decode(posterior.rsample(), label), divergence)

    def decode(self, latent: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        """x̂, and logits for the given label. Content is the first K coordinates of `latent`."""
        reconstruction = self.input_decoder(torch.cat([latent[:, : self.classes], label], dim=1))
        return reconstruction, self.label_decoder(reconstruction, latent)


RECORD = MethodRecord(
    name="reidvae",
    method=ReIDVAE,
    family=Family.INSTANCE_DEPENDENT,
    paper="Deng, Zhang and Zhang, Rethinking the Value of Labels for Instance-Dependent Label "
    "Noise Learning, arXiv 2305.06247, 2023",
    idea="Co-teaching, with a variational autoencoder whose latent splits into content and style. "
    "Content follows the class and rebuilds the input; both explain the given label.",
    departures=(
        "A reconstruction: the paper gives no settings, so most are CausalNL's and CCVAE's. "
        "docs/reidvae.md lists every choice.",
        "The objective is the bound for the paper's equation 4 with a prior on style, not the "
        "importance-weighted later lines of its equation 5, which contradict equation 4.",
        "The terms of the bound are weighted, and each branch has its own prior.",
        "On images, a term that the paper lacks holds each batch's mean prediction near the "
        "evenest class shares that the labels and τ allow; balance_weight=0 removes it.",
        "The generative networks are MLPs with one hidden layer and a linear output. On images "
        "they are twice as wide, and read at most 32 × 32 pixels; convolutional=True and "
        "generative_width=32 give CausalNL's.",
        "The drop rate rises at every step over 40% of training, or 15% on images, not over "
        "CausalNL's 10 epochs of 150.",
        "A convolutional classifier with batch norm that starts from scratch trains its hidden "
        "layers with Muon, and the rest at three times the learning rate. The paper names no "
        "optimiser.",
    ),
    source="From a description of the paper's text. No code is published to check it against.",
    passes=2.2,
    judges_rows=True,
    designed_for=("instance-dependent", "real"),
    paper_recipe=PAPER_RECIPE,
    paper_options=PAPER_OPTIONS
    | {"noisy_label_weight": 0.1, "balance_weight": 0.0, "convolutional": True, "muon_rate": 0.0},
)
