"""Blending rows and their targets, as mixup does."""

import numpy as np
import torch
from torch import Tensor


def mixing_weight(rng: np.random.Generator, alpha: float, *, dominant: bool = False) -> float:
    """λ ~ Beta(α, α), or 1 at α = 0. With `dominant`, max(λ, 1 − λ): rows stay mostly their own."""
    weight = float(rng.beta(alpha, alpha)) if alpha > 0 else 1.0
    return max(weight, 1 - weight) if dominant else weight


def mix(x: Tensor, targets: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """`weight` of each row and its soft target, plus the rest from one random partner."""
    partners = torch.randperm(len(x), device=x.device)
    return x.lerp(x[partners], 1 - weight), targets.lerp(targets[partners], 1 - weight)
