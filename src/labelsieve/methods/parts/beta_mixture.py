"""Two Betas on the rows' losses, of which the higher holds the wrong labels."""

from typing import NamedTuple

import torch
from torch import Tensor

_TRIMMED = 0.05
_EDGE = 1e-3
_GRID = 100


class BetaMixture(NamedTuple):
    """Each field has an entry for each component, the one with the lower mean first."""

    shares: Tensor
    a: Tensor
    b: Tensor

    def posterior(self, values: Tensor) -> Tensor:
        x, (shares, a, b) = values[:, None], self
        scale = shares.log() + (a + b).lgamma() - a.lgamma() - b.lgamma()
        return (scale + (a - 1) * x.log() + (b - 1) * (-x).log1p()).softmax(1)


def fit_betas(values: Tensor, iterations: int = 10) -> BetaMixture:
    """EM with matched moments, on values strictly between 0 and 1."""
    x, a = values[:, None], values.new_tensor([1.0, 2.0])
    mixture = BetaMixture(torch.full_like(a, 0.5), a, a.flip(0))
    for _ in range(iterations):
        parts = mixture.posterior(values) + 1e-12
        sizes = parts.sum(0)
        mean = (parts * x).sum(0) / sizes
        variance = (parts * (x - mean).square()).sum(0) / sizes
        total = (mean * (1 - mean) / variance).sub(1).clamp(1e-2, 1e4)  # a + b
        mixture = BetaMixture(sizes / sizes.sum(), mean * total, (1 - mean) * total)
    return BetaMixture(*(field[mean.argsort()] for field in mixture))


def high_loss_chances(losses: Tensor) -> Tensor:
    """Each row's posterior of the Beta with the higher mean; 0 if the losses have no spread."""
    cut = int(_TRIMMED * len(losses))
    middle = losses.float().sort().values[cut : len(losses) - cut]
    low, span = middle[0], middle[-1] - middle[0]

    def scaled(values: Tensor) -> Tensor:
        return ((values - low) / span.clamp(min=1e-12)).clamp(_EDGE, 1 - _EDGE)

    mixture = fit_betas(scaled(middle))
    # The lower Beta may have the longer tail, and a larger loss must not look cleaner.
    grid = torch.linspace(_EDGE, 1 - _EDGE, _GRID, device=losses.device)
    above_low = grid >= mixture.a[0] / (mixture.a[0] + mixture.b[0])
    peak = grid[(mixture.posterior(grid)[:, 1] * above_low).argmax()]
    return mixture.posterior(scaled(losses).minimum(peak))[:, 1] * (span > 0)
