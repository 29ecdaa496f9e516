"""Each pixel's class probabilities, from models that never saw its image's mask.

Kernel ridge on patch features scores each quarter of a patch. Guided filters move the scores to
the image's own edges, and a small network turns them into probabilities.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import linalg
from torch.nn import functional

from labelsieve.features.patches import Patches
from labelsieve.learners.folds import FOLDS
from labelsieve.tasks.masks.scenes import VOID, picture, resized, working_shape

_PATCHES, _PENALTY, _SHARPNESS = 150_000, 1.0, 2.0
_CUES, _HIDDEN, _STEPS, _BATCH = 10_000_000, 96, 500, 512  # _CUES are numbers held for training


class Segmenter:
    """`folds` is negative for the rows that have no mask to learn from."""

    def __init__(
        self,
        patches: Patches,
        mask: Callable[[int], np.ndarray],
        classes: int,
        folds: np.ndarray,
        landmarks: int,
        rng: np.random.Generator,
    ) -> None:
        self._patches, self._mask, self._classes = patches, mask, classes
        self._folds = folds.clip(0)
        rows = rng.permutation(np.flatnonzero(folds >= 0))
        sizes = np.cumsum([np.prod(patches.grid(row)) for row in rows])
        rows = rows[: max(sizes.searchsorted(_PATCHES), FOLDS)]
        self._place_landmarks(rows, min(landmarks, 2 * patches.width, 20 * len(rows)), rng)
        self._fit_heads(rows)
        self._fit_networks(rows, rng)

    def __call__(self, row: int, colours: np.ndarray) -> np.ndarray:
        """Height × width × classes, for the row's image at the size of `colours`."""
        logits = _logits(self._networks[self._folds[row] % 2], self._cues(row, colours))
        return logits.softmax(1).numpy().reshape(*colours.shape[:2], -1)

    def _shares(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Patches × 4 × classes: each class's share of each quarter; and the patches that count."""
        down, across = self._patches.grid(row)
        cells = resized(self._mask(row), (6 * down, 6 * across)).reshape(down, 2, 3, across, 2, 3)
        cells = cells.transpose(0, 3, 1, 4, 2, 5).reshape(-1, 4, 9)
        counts = (cells[..., None] == np.arange(self._classes)).sum(axis=2, dtype=np.float32)
        counts += 0.01 * counts.sum(axis=1, keepdims=True) + 1e-6
        return counts / counts.sum(axis=2, keepdims=True), (cells == VOID).mean(axis=(1, 2)) < 0.7

    def _place_landmarks(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> None:
        """Small classes get more than their share of them."""
        picked = []
        for row in rows:
            shares, vectors = self._shares(row)[0].mean(axis=1), self._vectors(row)
            weights = shares @ (shares.sum(axis=0) + 1) ** -0.6
            picked.append(
                vectors[rng.choice(len(vectors), 1 + count // len(rows), p=weights / weights.sum())]
            )
        sample = np.concatenate(picked)[:count]
        self._mean, self._scale = sample.mean(axis=0), sample.std(axis=0) + 1e-3
        self._landmarks = self._standard(sample)

    def _vectors(self, row: int) -> np.ndarray:
        return torch.from_numpy(self._patches[row]).flatten(0, 1).float().numpy()

    def _standard(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self._mean) / (self._scale * np.float32(vectors.shape[1] ** 0.5))

    def _expanded(self, row: int) -> np.ndarray:
        vectors = self._standard(self._vectors(row))
        near = 2 * vectors @ self._landmarks.T - (self._landmarks**2).sum(axis=1)
        near = np.exp(_SHARPNESS / 2 * (near - (vectors**2).sum(axis=1, keepdims=True)))
        return np.hstack([vectors, 2 * near, np.ones_like(vectors[:, :1])])

    def _fit_heads(self, rows: np.ndarray) -> None:
        """Each fold's sums are taken from the total, so ten heads cost as much as one."""
        width = self._patches.width + len(self._landmarks) + 1
        grams = np.zeros((FOLDS, width, width), np.float32)
        moments = np.zeros((FOLDS, width, 4 * self._classes))
        for fold in range(FOLDS):
            own = rows[self._folds[rows] == fold]
            for start in range(0, len(own), 10):
                shares, known = zip(*map(self._shares, own[start : start + 10]), strict=True)
                counted = np.concatenate(known)
                inputs = np.concatenate([*map(self._expanded, own[start : start + 10])])[counted]
                grams[fold] += inputs.T @ inputs
                moments[fold] += (
                    inputs.T @ np.concatenate(shares).reshape(len(counted), -1)[counted]
                )
        gram = grams.sum(axis=0, dtype=float) + _PENALTY * np.eye(width)
        self._heads = [
            linalg.cho_solve(linalg.cho_factor(gram - own), others).astype(np.float32)
            for own, others in zip(grams, moments.sum(axis=0) - moments, strict=True)
        ]

    def _cues(self, row: int, colours: np.ndarray) -> torch.Tensor:
        """For each pixel: the scores, plain and filtered twice, and its colour and texture."""
        (down, across), shape = self._patches.grid(row), colours.shape[:2]
        scores = torch.from_numpy(self._expanded(row) @ self._heads[self._folds[row]])
        scores = scores.reshape(down, across, 2, 2, -1).permute(4, 0, 2, 1, 3)
        scores = scores.reshape(-1, 2 * down, 2 * across)
        guide = torch.from_numpy(colours).permute(2, 0, 1)
        texture = _blurred((guide - _blurred(guide, 1)).abs().mean(0, keepdim=True), 1).sqrt()
        guide = torch.cat([guide, texture])
        filtered = [_guided(scores, guide, radius) for radius in (1, 3)]
        maps = [_scaled(scores, shape), *filtered, guide - 0.5, 4 * (guide - _blurred(guide, 3))]
        return torch.cat(maps).flatten(1).T

    def _fit_networks(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        """Two, each of which learns from the folds that the other one scores."""
        count, samples = _CUES // (3 * self._classes + 8) // len(rows), []
        for row in rows:
            shape = working_shape(*(mask := self._mask(row)).shape)
            colours = picture(self._patches.images, row, shape)
            classes = resized(mask, shape).ravel()
            known = rng.permutation(np.flatnonzero(classes != VOID))[: min(count, 2000)]
            half = torch.full([len(known)], self._folds[row] % 2)
            samples.append((self._cues(row, colours)[known], torch.tensor(classes[known]), half))
        cues, targets, halves = (torch.cat(some) for some in zip(*samples, strict=True))
        self._networks = [
            _trained(cues[halves != half], targets[halves != half].long(), self._classes, rng)
            for half in (0, 1)
        ]


def _logits(network: list[torch.Tensor], cues: torch.Tensor) -> torch.Tensor:
    inner, bias, outer, direct, prior = network
    return torch.addmm(bias, cues, inner).relu_() @ outer + torch.addmm(prior, cues, direct)


def _trained(
    cues: torch.Tensor, targets: torch.Tensor, classes: int, rng: np.random.Generator
) -> list[torch.Tensor]:
    """It starts by believing the scores, and so stays if there are no `cues` to learn from."""
    inner = torch.tensor(rng.normal(0, 0.5, (cues.shape[1], _HIDDEN)), dtype=torch.float32)
    direct = torch.cat([2 * torch.eye(classes)] * 3 + [torch.zeros(8, classes)])
    network = [inner, torch.zeros(_HIDDEN), torch.zeros(_HIDDEN, classes), direct, direct[-1] * 0]
    optimiser = torch.optim.Adam([weights.requires_grad_() for weights in network])
    with torch.enable_grad():
        for step in range(steps := min(_STEPS, 2 * len(cues) // _BATCH)):
            optimiser.param_groups[0]["lr"] = 0.02 * (1 - step / steps)
            batch = torch.from_numpy(rng.integers(len(cues), size=_BATCH))
            optimiser.zero_grad()
            functional.cross_entropy(_logits(network, cues[batch]), targets[batch]).backward()
            optimiser.step()
    return [weights.detach() for weights in network]


def _scaled(maps: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    return functional.interpolate(maps[None].contiguous(), shape, mode="bilinear")[0]


def _blurred(maps: torch.Tensor, radius: int) -> torch.Tensor:
    """The mean of a square, as two products with banded matrices, which is faster than pooling."""
    places = (torch.arange(side) for side in maps.shape[-2:])
    down, across = (((one - one[:, None]).abs() <= radius).float() for one in places)
    return (down / down.sum(1, keepdim=True)) @ maps @ (across / across.sum(0))


def _guided(scores: torch.Tensor, guide: torch.Tensor, radius: int) -> torch.Tensor:
    """He and Sun's fast guided filter: nearby, the coarse scores are linear in the fine guide."""
    small = functional.adaptive_avg_pool2d(guide, (scores.shape[1], scores.shape[2]))
    centre, mean = _blurred(small, radius), _blurred(scores, radius)
    spread = _blurred(small[:, None] * small, radius) - centre[:, None] * centre
    joint = _blurred(small[:, None] * scores, radius) - centre[:, None] * mean
    spread = spread.permute(2, 3, 0, 1) + 1e-3 * torch.eye(len(guide))
    slopes = (torch.linalg.inv(spread) @ joint.permute(2, 3, 0, 1)).permute(2, 3, 0, 1)
    filtered = _scaled(mean - (slopes * centre[:, None]).sum(0), guide.shape[1:])
    for slope, channel in zip(slopes, guide, strict=True):
        filtered.addcmul_(_scaled(slope, guide.shape[1:]), channel)
    return filtered
