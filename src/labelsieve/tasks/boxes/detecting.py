"""Votes for every image, from a head that was not trained on it or on its group."""

from collections.abc import Iterator, Sequence

import numpy as np

from labelsieve._utils.effort import Effort
from labelsieve._utils.progress import progress
from labelsieve.features.patches import Patches
from labelsieve.features.shelf import Shelf
from labelsieve.learners.folds import assign_folds
from labelsieve.tasks.boxes import head
from labelsieve.tasks.boxes.geometry import Drawn, Votes, areas, inside

FOLDS = 3
_COMPONENTS, _SAMPLED_IMAGES, _SAMPLED_PATCHES = 208, 200, 128
_FEWEST_SHOWN, _MOST_SHOWN = 100, 3000  # images in one epoch


def out_of_sample(
    patches: Patches,
    labels: Sequence[Drawn | None],
    groups: np.ndarray,
    classes: int,
    effort: Effort,
    rng: np.random.Generator,
) -> Iterator[tuple[int, Votes]]:
    """For each readable row, one fold after another."""
    usable = patches.readable & [label is not None for label in labels]
    has_boxes = np.array([label is not None and len(label.codes) > 0 for label in labels])
    folds = assign_folds(np.where(usable, has_boxes, -1), groups, rng, len(labels)).clip(0) % FOLDS
    inputs = _reduced(patches, rng)

    def example(row: int) -> head.Example:
        features, size, (corners, codes, crowds) = inputs[row], patches.sizes[row], labels[row]  # type: ignore[misc]
        scale = np.tile(head.CELLS * np.array(features.shape[1::-1]) / size, 2)
        corners, crowds = (inside(one, size) * scale for one in (corners, crowds))
        return head.Example(
            features, Drawn(corners[kept := areas(corners) > 0], codes[kept], crowds)
        )

    shown = effort.patch_epochs * int(
        np.clip(usable.sum() * (1 - 1 / FOLDS), _FEWEST_SHOWN, _MOST_SHOWN)
    )
    with progress("Learning to find the objects", FOLDS * shown) as advance:
        for fold in np.unique(folds[patches.readable]):
            rows = np.flatnonzero(usable & (folds != fold))
            order = np.concatenate([rng.permutation(rows) for _ in range(shown // len(rows) + 1)])
            fitted = head.fit(example, order[:shown], classes, rng, advance)
            for row in np.flatnonzero(patches.readable & (folds == fold)).tolist():
                yield row, fitted.votes(inputs[row], patches.sizes[row])


def _reduced(patches: Patches, rng: np.random.Generator) -> Shelf:
    """Each patch's leading components, half whitened, and then its own pixels."""
    rows = np.flatnonzero(patches.readable)
    flat = (
        patches[row].reshape(-1, patches.width) for row in rng.permutation(rows)[:_SAMPLED_IMAGES]
    )
    sample = np.vstack([rng.choice(one, _SAMPLED_PATCHES) for one in flat], dtype=np.float32)
    mean, scale = sample.mean(0), sample.std(0) + 1e-3
    sample = (sample - mean) / scale
    variances, axes = (
        one[..., -_COMPONENTS:] for one in np.linalg.eigh(sample.T @ sample / len(sample))
    )
    spreads = np.sqrt(variances.clip(1e-3))
    projection = axes / np.sqrt(spreads * spreads.mean()) / scale[:, None]
    reduced = Shelf()
    for row in rows.tolist():
        components = (patches[row].astype(np.float32) - mean) @ projection
        colours = head.colours(patches.pixels(row, head.PIXELS))
        reduced[row] = np.concatenate([components, colours], axis=2).astype(np.float16)
    return reduced
