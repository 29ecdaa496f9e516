"""CausalNL: Co-teaching, with a variational model of the input and of its noisy label."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.instance_dependent.variational import (
    PAPER_OPTIONS,
    PAPER_RECIPE,
    Generated,
    VariationalMethod,
)
from labelsieve.methods.parts.generative import Encoder, Shape, decoder, gaussian, gaussian_kl


@dataclass(frozen=True)
class CausalNL(VariationalMethod):
    latent_size: int = option(25, "The dimensions of z.", 1)

    def generative_model(self, shape: Shape, classes: int) -> CausalModel:
        return CausalModel(shape, classes, self.latent_size, self.generative_width)


class CausalModel(nn.Module):
    """(x, ŷ) → z; (z, ŷ) → x̂; (x̂, ŷ) → the given label."""

    def __init__(self, shape: Shape, classes: int, latent_size: int, width: int) -> None:
        super().__init__()
        self.encoder = Encoder(shape, classes, 2 * latent_size, width)
        self.input_decoder = decoder(latent_size + classes, shape, width)
        self.label_decoder = Encoder(shape, classes, classes, width)

    def forward(self, x: Tensor, label: Tensor) -> Generated:
        posterior = gaussian(self.encoder(x, label))
        reconstruction = self.input_decoder(torch.cat([posterior.rsample(), label], dim=1))
        divergence = gaussian_kl(posterior, x.new_zeros(()), x.new_ones(()))
        return Generated(reconstruction, self.label_decoder(reconstruction, label), divergence)


RECORD = MethodRecord(
    name="causalnl",
    method=CausalNL,
    family=Family.INSTANCE_DEPENDENT,
    paper="Yao, Liu, Gong, Han, Niu and Zhang, Instance-dependent Label-noise Learning under a "
    "Structural Causal Model, NeurIPS 2021",
    idea="Co-teaching, where each classifier's label must also help a variational autoencoder to "
    "rebuild the input and to predict the given label.",
    departures=(
        "The generative networks are narrower, for speed; generative_width=32 gives CausalNL's.",
        "The drop rate rises at every step over 40% of training, not over 10 epochs of 150.",
        "On features the generative networks are MLPs with one hidden layer and a linear output.",
        "The weights are the published ones, on batch means. The authors' code divides the "
        "Co-teaching loss twice and sums the latent's KL, so its generative terms weigh far more.",
        "Where text and code differ the text is followed: absolute error, normal noise in the "
        "latent, and a label prior that has a gradient.",
    ),
    source="Checked against a description of the authors' code, a5507203/IDLN.",
    passes=2.7,
    judges_rows=True,
    designed_for=("instance-dependent", "real"),
    paper_recipe=PAPER_RECIPE,
    paper_options=PAPER_OPTIONS,
)
