"""Two Gaussians on the rows' losses, of which the lower holds the right labels."""

import torch
from torch import Tensor

_ITERATIONS = 10
_ADDED_VARIANCE = 5e-4


def low_loss_chances(losses: Tensor) -> Tensor:
    """Each row's posterior of the Gaussian with the lower mean; 1 if all losses are equal."""
    span = losses.max() - losses.min()
    scaled = ((losses - losses.min()) / span.clamp(min=1e-12)).float()[:, None]
    low = scaled <= scaled.mean()
    for _ in range(_ITERATIONS):  # k-means gives EM its start
        parts = torch.cat([low, ~low], dim=1).float()
        low = scaled <= _fit(scaled, parts)[1].mean()
    for _ in range(_ITERATIONS):
        sizes, means, variances = _fit(scaled, parts)
        parts = _posterior(scaled, sizes, means, variances)
    # The wider Gaussian would win both tails, and a larger loss could then look cleaner.
    parts = _posterior(scaled.clamp(means.min(), means.max()), sizes, means, variances)
    return torch.where(span > 0, torch.where(means[0] <= means[1], parts[:, 0], parts[:, 1]), 1.0)


def _fit(values: Tensor, parts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    sizes = parts.sum(0) + 1e-12
    means = (parts * values).sum(0) / sizes
    return sizes, means, (parts * (values - means).square()).sum(0) / sizes + _ADDED_VARIANCE


def _posterior(values: Tensor, sizes: Tensor, means: Tensor, variances: Tensor) -> Tensor:
    return (sizes.log() - (variances.log() + (values - means).square() / variances) / 2).softmax(1)
