"""A projection and a learned link, u(w·x): the model that the Isotron fits."""

import math

import torch
from torch import Tensor, nn

SINGLE_INDEX = "single-index"
KNOTS = 512
_MIN_CHANCE = 1e-4


class SingleIndex(nn.Module):
    """Gives one feature, the log-odds of u(w·x). u is linear between knots and flat beyond them."""

    knots: Tensor
    chances: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.zeros(math.prod(shape)))
        self.register_buffer("knots", torch.linspace(-8, 8, KNOTS))
        self.register_buffer("chances", self.knots.sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        scores = x.flatten(1) @ self.direction
        right = torch.searchsorted(self.knots, scores.detach()).clamp(1, KNOTS - 1)
        start, end = self.knots[right - 1], self.knots[right]
        along = ((scores - start) / (end - start).clamp(min=1e-12)).clamp(0, 1)
        return self.chances[right - 1].lerp(self.chances[right], along).logit(_MIN_CHANCE)[:, None]
