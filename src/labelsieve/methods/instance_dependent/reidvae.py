"""ReIDVAE, reconstructed from its paper. docs/reidvae.md lists the choices that this took."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.instance_dependent.variational import (
    DEPARTURES,
    PAPER_OPTIONS,
    PAPER_RECIPE,
    Generated,
    VariationalMethod,
)
from labelsieve.methods.parts.generative import Encoder, Shape, decoder, gaussian, gaussian_kl

MIN_PRIOR_SCALE = 1e-3


@dataclass(frozen=True)
class ReIDVAE(VariationalMethod):
    style_size: int = option(25, "The dimensions of the style latent.", 1)

    def generative_model(self, shape: Shape, classes: int) -> ContentStyleModel:
        return ContentStyleModel(shape, classes, self.style_size, self.generative_width)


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
        scale = softplus(self.scale_off.lerp(self.scale_on, label)).clamp(min=MIN_PRIOR_SCALE)
        return self.mean_off.lerp(self.mean_on, label), scale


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
        "A reconstruction: the paper gives no settings, so they are CausalNL's and CCVAE's. "
        "docs/reidvae.md lists every choice.",
        "The objective is the bound for the paper's equation 4 with a prior on style, not the "
        "importance-weighted later lines of its equation 5, which contradict equation 4.",
        "The terms of the bound are weighted, and each branch has its own prior.",
        *DEPARTURES,
    ),
    source="From a description of the paper's text. No code is published to check it against.",
    passes=2.7,
    judges_rows=True,
    designed_for=("instance-dependent", "real"),
    paper_recipe=PAPER_RECIPE,
    paper_options=PAPER_OPTIONS,
)
