"""T(x) as a blend of one matrix for each part of the features."""

import torch
from torch import Tensor

UPDATES = 20
FIT_STEPS = 300
_TINY = 1e-12


def find_parts(features: Tensor, count: int) -> Tensor:
    """Non-negative parts (count × width) of which each row of features is nearly a blend."""
    blends = torch.rand(len(features), count, device=features.device)
    parts = torch.rand(count, features.shape[1], device=features.device)
    for _ in range(UPDATES):
        parts = parts * (blends.T @ features) / (blends.T @ blends @ parts + _TINY)
        blends = _update(blends, features @ parts.T, parts @ parts.T)
    return parts


def blends_of(features: Tensor, parts: Tensor) -> Tensor:
    """h(x): each row's share of each part. The shares sum to 1."""
    matches, gram = features @ parts.T, parts @ parts.T
    blends = torch.ones_like(matches)
    for _ in range(UPDATES):
        blends = _update(blends, matches, gram)
    return blends


def fit_part_matrices(blends: Tensor, targets: Tensor, start: Tensor) -> Tensor:
    """P (parts × K × K) such that row i of T(x) matches the targets at the anchors of class i.

    `blends` is K × anchors × parts and `targets` K × anchors × K. This is least squares by
    projected gradient steps, so whatever the anchors leave open stays as in the matrix `start`.
    """
    rows = start[:, None].expand(-1, blends.shape[2], -1)
    gram, matches = blends.mT @ blends, blends.mT @ targets
    step = 1 / gram.sum(dim=2).amax(dim=1)[:, None, None]  # bounds the largest eigenvalue
    for _ in range(FIT_STEPS):
        rows = onto_simplex(rows - step * (gram @ rows - matches))
    return rows.transpose(0, 1).contiguous()


def blend_matrices(blends: Tensor, matrices: Tensor) -> Tensor:
    return torch.einsum("bm,mij->bij", blends, matrices)


def _update(blends: Tensor, matches: Tensor, gram: Tensor) -> Tensor:
    blends = blends * matches / (blends @ gram + _TINY) + _TINY
    return blends / blends.sum(dim=1, keepdim=True)


def onto_simplex(points: Tensor) -> Tensor:
    """The nearest chances that sum to 1, along the last axis."""
    totals = points.sort(dim=-1, descending=True).values.cumsum(dim=-1)
    sizes = torch.arange(1, points.shape[-1] + 1, device=points.device)
    return (points - ((totals - 1) / sizes).amax(dim=-1, keepdim=True)).clamp(min=0)
