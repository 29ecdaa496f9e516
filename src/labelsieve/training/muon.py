"""Muon (Jordan et al., 2024): momentum whose steps are orthogonalised, for hidden weights."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from labelsieve._utils.hardware import fast_dtype
from labelsieve.networks import Network
from labelsieve.training.recipe import Recipe

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4


class Muon(Optimizer):
    """torch's own takes no convolutions, and works in bfloat16, which many CPUs only emulate.

    Each step is scaled to its layer's norm, which suits layers that feed a normalisation.
    """

    def __init__(self, parameters: Iterable[Tensor], rate: float, momentum: float = 0.9) -> None:
        super().__init__(parameters, {"lr": rate, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (p for p in group["params"] if p.grad is not None):
                state = self.state[weight]
                if not state:
                    state.update(velocity=torch.zeros_like(weight), norm=weight.norm())
                state["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                ahead = weight.grad.lerp(state["velocity"], group["momentum"])
                if ahead.is_cuda and fast_dtype(ahead.device) == torch.bfloat16:
                    ahead = ahead.bfloat16()
                direction = orthogonalised(ahead.flatten(1)).view(weight.shape).float()
                weight.sub_(direction * (group["lr"] * state["norm"] / (direction.norm() + 1e-12)))
                weight.mul_(state["norm"] / weight.norm())


def orthogonalised(matrix: Tensor) -> Tensor:
    """With its singular values moved near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    a, b, c = _NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def with_muon(
    networks: Sequence[Network], parameters: Iterable[Tensor], rate: float, recipe: Recipe
) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers of batch-normed `networks`, then the recipe's for the rest."""
    rest = [p for p in parameters if p.requires_grad]
    if not (rate and any(isinstance(part, nn.BatchNorm2d) for part in networks[0].modules())):
        return [recipe.make_optimiser(rest)]
    hidden = {p: None for network in networks for p in network.body.parameters() if p.ndim > 1}
    faster = replace(recipe, learning_rate=3 * recipe.learning_rate)
    return [Muon(hidden, rate), faster.make_optimiser([p for p in rest if p not in hidden])]
