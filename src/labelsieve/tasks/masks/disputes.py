"""The regions in which a mask and the predictions disagree, and the evidence about each.

Disputed pixels are grouped twice: by the region that is predicted there, which finds what was
missed, and by the region that was drawn, which finds what is of a wrong class or has spilled.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse

from labelsieve.tasks.masks.scenes import VOID, regions

# Columns of the evidence: a dispute's share of its drawn region, its predicted region and the
# image; its mean loss, and that within a pixel; and all that mean the same for any kind of error.
OF_DRAWN, OF_PREDICTED, SIZE, LOSS, NEAR_LOSS = 3, 4, 5, 10, 11
GENERIC = (5, 6, 7, 8, 10, 11, 12, 13)
_SMALLEST = 0.0008  # of the image
_MOST = 40  # disputes of each grouping
_DEPTHS = (1, 2, 4)  # in pixels, the ends of a drawn region's rings


@dataclass(frozen=True)
class Disputes:
    numbers: np.ndarray  # 2 × pixels: in each grouping the dispute's position, or -1
    evidence: np.ndarray  # disputes × measures; last, the commonest given and predicted class

    def overlap(self, pixels: np.ndarray) -> np.ndarray:
        """How many of the marked pixels each dispute holds."""
        held = self.numbers[:, pixels]
        return np.bincount(held[held >= 0], minlength=len(self.evidence))


class Scene:
    """All that is known of an image without its mask."""

    def __init__(self, probabilities: np.ndarray, colours: np.ndarray) -> None:
        self.shape, self.classes = probabilities.shape[:2], probabilities.shape[2]
        self.predicted = probabilities.argmax(axis=2).astype(np.uint8)
        logs = np.log(probabilities + np.float32(1e-4))
        near = _widened(logs, 1)
        # The best within 0, 1 and 3 pixels, since a border is never predicted exactly.
        self._logs = [one.ravel() for one in (logs, near, _widened(near, 2))]
        self._starts = self.classes * np.arange(self.predicted.size)
        self._best = self._logs[0][self._starts + self.predicted.ravel()]
        self._regions = regions(self.predicted).ravel()
        self._edges = [_contrast(colours), _contrast(probabilities)]

    def disputes(self, mask: np.ndarray) -> Disputes:
        given, predicted, known = mask.ravel(), self.predicted.ravel(), mask.ravel() != VOID
        places, disputed = self._starts + given * known, known & (given != predicted)
        loss, near, far = (np.maximum(self._best - one[places], 0) * known for one in self._logs)
        depth = _depth(mask)
        border, sure = depth == 1, np.exp(self._best)
        edges = [border * one for one in self._edges]
        maps = np.stack([known, disputed, loss, near, far, near > 2, sure, border, *edges], axis=1)
        maps = maps.astype(np.float32)

        drawn = regions(mask).ravel()
        clear = disputed & (loss > 0.5)
        blobs = regions(np.where(clear, predicted, VOID).reshape(self.shape)).ravel()
        groupings = [self._largest(blobs, loss), self._largest(drawn * clear, loss)]
        groupings[1][groupings[1] >= 0] += groupings[0].max() + 1
        numbers = np.stack(groupings)
        grouping, pixels = np.nonzero(numbers >= 0)
        owners, count = numbers[grouping, pixels], numbers.max() + 1

        def commonest(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Each dispute's, and the share of its pixels that have it."""
            width = int(values[pixels].max(initial=0)) + 1
            table = np.bincount(owners * width + values[pixels], minlength=count * width)
            table = table.reshape(count, width)
            return table.argmax(axis=1), table.max(axis=1) / table.sum(axis=1)

        (home, at_home), (seen, _) = commonest(drawn), commonest(self._regions)
        (was, _), (seems, agreed) = commonest(given), commonest(predicted)
        shapes = [_depth(one.reshape(self.shape)) for one in numbers]
        inner = np.concatenate([one[pixels[grouping == k]] for k, one in enumerate(shapes)])
        rim = inner == 1
        own = _sums(owners, maps[pixels], count)
        traits = [rim, inner, depth[pixels], rim * border[pixels]]
        traits += [rim * one[pixels] for one in self._edges]
        outline = _sums(owners, np.stack(traits, axis=1), count)
        rings = 4 * drawn + np.searchsorted(_DEPTHS, np.arange(8))[depth]
        rings = _sums(rings, maps, 4 * drawn.max() + 4).reshape(-1, 4, maps.shape[1])[home]
        whole = _sums(self._regions, maps, self._regions.max() + 1)[seen]
        evidence = [
            np.bincount(owners, grouping, count) > 0,
            at_home,
            agreed,
            own[:, :1] / np.column_stack([rings[:, :, 0].sum(axis=1), whole[:, 0]]),
            *(_profile(one, given.size) for one in (own, rings.sum(axis=1), whole)),
            outline[:, :3] / own[:, :1],
            outline[:, 3:] / outline[:, :1].clip(1),
            *(rings[:, :, k] / rings[:, :, 0].clip(1) for k in (1, 2, 3)),
            was,
            seems,
        ]
        return Disputes(numbers.astype(np.int8), np.column_stack(evidence).astype("f4"))

    def _largest(self, numbers: np.ndarray, loss: np.ndarray) -> np.ndarray:
        """Numbered afresh from 0, with -1 for the rest and for 0."""
        weights = np.bincount(numbers, loss)
        weights[np.bincount(numbers) < max(_SMALLEST * numbers.size, 3)] = weights[0] = 0
        kept = np.argsort(-weights, kind="stable")[: min(np.count_nonzero(weights), _MOST)]
        fresh = np.full(len(weights), -1)
        fresh[kept] = np.arange(len(kept))
        return fresh[numbers]


def _profile(sums: np.ndarray, area: int) -> np.ndarray:
    """Of a region: its size and its losses in all and by pixel, and the contrast at its borders."""
    totals, means = sums[:, [0, 2, 3, 4]] / area, sums[:, 1:8] / sums[:, :1].clip(1)
    return np.column_stack([totals, means, sums[:, 8:] / sums[:, 7:8].clip(1)])


def _sums(numbers: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    members = (np.ones(len(numbers), np.float32), numbers, np.arange(len(numbers) + 1))
    return sparse.csc_array(members, (count, len(numbers))) @ values


def _depth(mask: np.ndarray) -> np.ndarray:
    """1 at a border between classes, and more further from any, up to 7."""
    inside = np.ones(mask.shape, bool)
    for view, classes in ((inside, mask), (inside.T, mask.T)):
        same = classes[1:] == classes[:-1]
        view[1:] &= same
        view[:-1] &= same
    return (ndimage.distance_transform_cdt(inside, "taxicab").ravel() % 2**15).clip(0, 6) + 1


def _widened(maps: np.ndarray, step: int) -> np.ndarray:
    for _ in range(2):
        wider = maps.copy(order="K")
        np.maximum(wider[step:], maps[:-step], out=wider[step:])
        np.maximum(wider[:-step], maps[step:], out=wider[:-step])
        maps = wider.swapaxes(0, 1)
    return maps


def _contrast(maps: np.ndarray) -> np.ndarray:
    """How much each pixel differs from its neighbours, against the image's usual."""
    contrast, ones = np.zeros(maps.shape[:2], np.float32), np.ones(maps.shape[2], np.float32)
    for view, values in ((contrast, maps), (contrast.T, maps.swapaxes(0, 1))):
        step = np.abs(values[1:] - values[:-1]) @ ones
        view[1:] += step
        view[:-1] += step
    return np.sqrt(contrast / (contrast.mean() + 1e-6)).ravel()
