"""What the labels say without any inputs: a tolerance, placeholders and a scale to model on."""

import re
from dataclasses import dataclass

import numpy as np

_POINTS = 1000
_FAR = 27  # small gaps from the median, which is about ten typical ones
_STAND_IN = re.compile(r"0|-1|-9|-?99+(\.9+)?")
_SPIKE = 4  # times as common as the values beside it
SHORT_SCALE = 21  # distinct values; on so few, any may be much commoner than the next
_HEAP, _MOST_PLACEHOLDERS = 0.1, 0.4  # shares of the labels


def default_tolerance(values: np.ndarray) -> float:
    """Half the median gap between two labels that differ; 0 if none do."""
    known = values[np.isfinite(values)]
    known = known[~np.isin(known, [value for value, apart in spikes(known).items() if apart])]
    return (typical_gap(_bulk(known)) or typical_gap(known)) / 2


def typical_gap(known: np.ndarray, share: float = 0.5) -> float:
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) < 2:
        return 0.0
    starts = np.arange(0, len(distinct), len(distinct) // _POINTS + 1)
    distinct, counts = distinct[starts], np.add.reduceat(counts, starts)
    low, high = np.triu_indices(len(distinct), 1)
    gaps, pairs = distinct[high] - distinct[low], counts[low] * counts[high]
    return float(np.quantile(gaps, share, weights=pairs, method="inverted_cdf"))


def typical_step(known: np.ndarray) -> float:
    """From a label to the nearest other value."""
    distinct, places = np.unique(known, return_inverse=True)
    steps = np.diff(distinct, prepend=-np.inf, append=np.inf)
    return float(np.median(np.minimum(steps[1:], steps[:-1])[places])) if len(distinct) > 1 else 0


def is_rating(known: np.ndarray) -> bool:
    return len(np.unique(_bulk(known))) <= SHORT_SCALE


def is_stand_in(value: float) -> bool:
    """Whether people write this number for "unknown"."""
    return bool(_STAND_IN.fullmatch(f"{value + 0:.12g}"))


def spikes(known: np.ndarray) -> dict[float, bool]:
    """Values too common for one smooth distribution, and whether each lies apart from the rest."""
    distinct, counts = np.unique(known, return_counts=True)
    repeated = np.flatnonzero(counts >= 3) if len(distinct) > 1 else np.zeros(0, int)
    written = [i for i in repeated if is_stand_in(distinct[i])]
    ends = [i for i in (0, len(distinct) - 1) if i in repeated and i not in written]
    nines = [i for i in written if abs(distinct[i]) >= 999]  # these are no values, however common
    median = np.median(known[~np.isin(known, distinct[nines])]) if len(nines) < len(distinct) else 0
    usual = known[~np.isin(known, distinct[written + ends]) | (known == median)]
    low, high = np.quantile(usual if len(usual) else known, [0.1, 0.9])
    width, rating, found = (high - low) or abs(low) + 1, is_rating(known), {}
    for i in {*written, *ends, *np.flatnonzero(counts > max(_HEAP * len(known), 3))}:
        value, beside = float(distinct[i]), np.r_[counts[max(i - 3, 0) : i], counts[i + 1 : i + 4]]
        margin = width * (1 if i in written and not rating else 3)
        apart = not low - margin <= value <= high + margin
        if i in written:
            apart |= not rating and value < 0 <= usual.min(initial=0)
        else:  # on a short scale, slips of units repeat too
            apart &= i in ends and not rating and counts[i] > _SPIKE * np.median(beside)
        crowd = np.median(beside) if i in written else beside.max(initial=0)
        if apart and (i in nines or counts[i] < _MOST_PLACEHOLDERS * len(known)):
            found[value] = True
        elif not rating and counts[i] > _SPIKE * crowd + 2:
            found[value] = False
    return found


def _bulk(known: np.ndarray) -> np.ndarray:
    """Judged by the smaller gaps, since with a third of gross errors most gaps span one."""
    return known[np.abs(known - np.median(known)) <= _FAR * typical_gap(known, 0.2)]


@dataclass(frozen=True)
class Warp:
    """Linear near 0 and logarithmic beyond `knee`."""

    knee: float

    @classmethod
    def of(cls, known: np.ndarray) -> "Warp":
        """The one that puts the median most nearly midway between the outer labels."""
        marks = np.quantile(known, [0.15, 0.5, 0.85])
        size = float(np.abs(marks).max()) or 1.0
        if marks[0] * marks[2] < 0 or marks[0] == marks[2] or is_rating(known):
            return cls(1e9 * size)
        warps = [cls(size * share) for share in (1e9, 1, 0.3, 0.1, 0.03, 0.01, 0.001)]
        steps = np.array([np.diff(warp(marks)) for warp in warps])
        skews = np.abs(steps[:, 1] - steps[:, 0]) / steps.sum(axis=1)
        return warps[int(np.argmax(skews <= skews.min() + 0.05))]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.knee * np.arcsinh(values / self.knee)

    def back(self, warped: np.ndarray) -> np.ndarray:
        return self.knee * np.sinh(warped / self.knee)

    def slope(self, values: np.ndarray) -> np.ndarray:
        return 1 / np.hypot(1, values / self.knee)


def corrupt(
    values: np.ndarray, rate: float, rng: np.random.Generator, tolerance: float
) -> np.ndarray:
    """A copy in which `rate` of the labels are wrong.

    Each takes another row's label. Where that is too near, it is moved by 1.5 to 3 tolerances.
    """
    labelled = np.flatnonzero(np.isfinite(values))
    known, noisy = values[labelled], values.astype(float)
    rows = rng.permutation(labelled)[: round(rate * len(labelled))]
    steps = rng.uniform(1.5, 3, len(rows)) * (tolerance or default_tolerance(known) or 1)
    if (known % 1 == 0).all():
        steps = np.ceil(steps)
    noisy[rows] += rng.choice([-1, 1], len(rows)) * steps
    for _ in range(20):
        others = rng.choice(known, len(rows))
        far = np.abs(others - values[rows]) > tolerance
        noisy[rows[far]], rows = others[far], rows[~far]
    return noisy
