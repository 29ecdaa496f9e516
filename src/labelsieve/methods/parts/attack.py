"""Projected gradient descent (PGD): the worst small change to each image, in the L∞ norm."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Method

JITTER = 0.001

SELECTION_DEPARTURE = "The epoch is chosen by accuracy on validation images that are not attacked."


@dataclass(frozen=True)
class Attack:
    radius: float
    steps: int
    step: float  # as a share of the radius

    def __call__(
        self,
        model: Callable[[Tensor], Tensor],
        x: Tensor,
        y: Tensor,
        start: Tensor,
        allowance: int | None = None,
        jitter: float = 0.0,
    ) -> Tensor:
        """Sign-gradient ascent on cross entropy from `start`, within the ball and within [0, 1].

        With an `allowance`, a row stops once it has taken that many steps while misclassified.
        The caller puts the model in evaluation mode. Its parameters get no gradient.
        """
        low, high = (x - self.radius).clamp(min=0), (x + self.radius).clamp(max=1)
        point, mistakes = start.clamp(low, high), torch.zeros_like(y)
        for _ in range(self.steps):
            with torch.enable_grad():
                logits = model(probe := point.detach().requires_grad_())
                (slope,) = torch.autograd.grad(cross_entropy(logits, y, reduction="sum"), probe)
            move = self.step * self.radius * slope.sign()
            if jitter:
                move += jitter * torch.randn_like(x)
            if allowance is not None:
                mistakes += logits.argmax(dim=1) != y
                move *= (mistakes <= allowance).view(-1, 1, 1, 1)
            point = (point + move).clamp(low, high)
        return point

    def anywhere(self, x: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """A start drawn evenly from the ball."""
        return x + torch.empty_like(x).uniform_(-self.radius, self.radius, generator=generator)


@dataclass(frozen=True)
class AdversarialMethod(Method):
    radius: float = option(0.031, "The most that a pixel, from 0 to 1, may change.", 0, 1)
    steps: int = option(10, "The attack's steps.", 1)
    step: float = option(0.226, "Each step, as a share of the radius.", positive=True)

    @property
    def attack(self) -> Attack:
        return Attack(self.radius, self.steps, self.step)
