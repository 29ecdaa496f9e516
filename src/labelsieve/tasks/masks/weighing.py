"""How much a dispute looks like a slip, learnt by making slips in the user's own masks."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from labelsieve.tasks.masks.disputes import GENERIC, NEAR_LOSS, SIZE, Disputes, Scene
from labelsieve.tasks.masks.scenes import VOID
from labelsieve.tasks.masks.slips import slipped

_FOLDS, _ROUNDS = 5, 4
_PENALTY = 4.0
_SUSPECT = (0.2, 0.45)  # rows that outscore this share of slips cease to count as right
_STARK, _LEAST_USUAL, _STEEPNESS = 1.8, 0.5, 8  # even odds at this many times the usual starkness
_GENERIC_WEIGHT = 0.2


@dataclass(frozen=True)
class Trial:
    """One row's disputes, and those that each of some slips would add."""

    own: Disputes
    slips: list[tuple[np.ndarray, np.ndarray]]  # their evidence, and each one's share of the slip
    counts: np.ndarray  # 3 × classes: the pixels that agree, are given, and are predicted


def try_slips(
    scene: Scene, mask: np.ndarray, count: int, confusion: np.ndarray, rng: np.random.Generator
) -> Trial:
    """Adds the row to `confusion`, which is given by predicted classes."""
    known, classes = mask != VOID, scene.classes
    pairs = mask[known].astype(int) * classes + scene.predicted[known]
    own = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
    confusion += own
    related, slips = (confusion + 1) ** 0.3, []
    for _ in range(count):
        new = slipped(mask, related, rng)
        if (changed := (new != mask).ravel()).any():
            disputes = scene.disputes(new)
            hits = disputes.overlap(changed)
            hits *= hits > disputes.overlap(known.ravel()) / 2
            found = hits > 0.3 * hits.max(initial=0)
            slips.append((disputes.evidence[found], hits[found] / max(hits[found].sum(), 1)))
    return Trial(scene.disputes(mask), slips, np.stack([own.diagonal(), own.sum(1), own.sum(0)]))


class Weigher:
    """Logistic regressions that tell the slips' disputes from those of the masks as given.

    Some of these masks are wrong too, so each round leaves out those that the last one suspects.
    The first sees only size and loss, and so cannot take a common kind of error for normal.
    """

    def __init__(self, trials: list[Trial], folds: np.ndarray) -> None:
        own = [
            (row, one.own.evidence, [1] * len(one.own.evidence)) for row, one in enumerate(trials)
        ]
        slips = [(row, *slip) for row, trial in enumerate(trials) for slip in trial.slips]
        # An empty dispute in each mask keeps the odds finite where one side has no other.
        empty = np.zeros((1, own[0][1].shape[1]), np.float32)
        evidence = np.vstack([one for _, some, _ in own + slips for one in (empty, some)])
        masks = np.repeat(
            np.arange(len(own + slips)), [1 + len(some) for _, some, _ in own + slips]
        )
        rows, is_slip = np.array([row for row, *_ in own + slips])[masks], masks >= len(trials)
        real, shares = np.diff(masks, prepend=-1) == 0, np.where(is_slip, 0.01, 1)
        shares[real] = np.concatenate([some for *_, some in own + slips])
        self.unseen = max(1 - shares[is_slip].sum() / max(len(slips), 1), 0.02)  # of the slips
        self.wrong_scores = np.zeros(0)  # how far each lifts a mask above one without disputes
        counts, right = np.stack([trial.counts for trial in trials]), np.ones(len(trials))

        starkest = [_starkness(one.own.evidence).max(initial=0) for one in trials]
        self._usual = max(float(np.median(starkest)), _LEAST_USUAL)
        self._describe_classes(counts.sum(axis=0))
        self._units = self._measures(evidence).mean(axis=0) + np.float32(1e-9)
        self._mean, self._spread = np.zeros(1, np.float32), np.ones(1, np.float32)
        inputs = self._inputs(evidence)
        self._mean, self._spread = inputs.mean(axis=0), inputs.std(axis=0) + np.float32(0.05)
        self._mean[-1], self._spread[-1] = 0, 0.1  # the intercept, which is all but free
        generic = np.isin(np.arange(len(self._mean)) % len(self._units), GENERIC)
        generic[-1], folds = True, folds[rows] % _FOLDS
        self._slopes = np.zeros((2, _FOLDS, len(generic)), np.float32)  # generic, and full
        for turn in range(_ROUNDS if slips else 0):
            self._describe_classes(np.tensordot(right, counts, 1))
            inputs = self._inputs(evidence)
            weights = shares * np.where(is_slip, 1, right[rows] * len(slips) / right.sum())
            for slopes, columns in zip(self._slopes, (generic, generic | (turn > 0)), strict=True):
                some = inputs[:, columns]
                for fold, start in enumerate(slopes[:, columns]):
                    used = weights * (folds != fold)
                    slopes[fold, columns] = _fitted(some, is_slip, used, _PENALTY, start)
            ratios = np.exp(self.odds(evidence, folds).astype(float)) * real
            given, made = np.split(np.log1p(np.bincount(masks, ratios) / self.unseen), [len(own)])
            ranks = np.sort(made).searchsorted(given) / len(made)
            right = np.interp(ranks, _SUSPECT, (1, 0.01))
            # A wrong mask has the disputes of a right one as well.
            usual = np.quantile(given[right >= np.median(right)], np.linspace(0.1, 0.9, 5))
            self.wrong_scores = np.log(np.add.outer(np.exp(made), np.expm1(usual))).ravel()

    def odds(self, evidence: np.ndarray, folds: np.ndarray | int) -> np.ndarray:
        """The log of how much likelier each dispute is in a mask with a slip."""
        slopes = _GENERIC_WEIGHT * self._slopes[0] + (1 - _GENERIC_WEIGHT) * self._slopes[1]
        by_fold = self._inputs(evidence) @ slopes.T
        learnt = by_fold[np.arange(len(evidence)), folds % _FOLDS]
        # What the predictions rule out is an error, however unlike the slips it is.
        stark = _STEEPNESS * np.log(_starkness(evidence) / (_STARK * self._usual) + 1e-9)
        return np.logaddexp(learnt, stark - np.logaddexp(0, -stark)).clip(-30, 50)

    def _describe_classes(self, counts: np.ndarray) -> None:
        """By how predictable and how common they are, which holds for any number of them."""
        agreed, given, predicted = counts + 1
        traits = [agreed / given, agreed / predicted, given / given.sum()]
        self._classes = np.column_stack(traits).astype(np.float32)

    def _measures(self, evidence: np.ndarray) -> np.ndarray:
        given, predicted = evidence[:, -2:].astype(int).T
        return np.hstack([evidence[:, :-2], self._classes[given], self._classes[predicted]])

    def _inputs(self, evidence: np.ndarray) -> np.ndarray:
        measures = self._measures(evidence) / self._units
        inputs = [np.log(measures + 0.1), np.sqrt(measures), np.ones_like(measures[:, :1])]
        return (np.hstack(inputs) - self._mean) / self._spread


def _starkness(evidence: np.ndarray) -> np.ndarray:
    return evidence[:, NEAR_LOSS] * evidence[:, SIZE] ** 0.25


def _fitted(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float, slopes: np.ndarray
) -> np.ndarray:
    """Newton's method, from the last round's `slopes`: ten times as fast as scikit-learn's."""

    def loss(slopes: np.ndarray) -> float:
        odds = inputs @ slopes
        return float(
            weights @ (np.logaddexp(0, odds) - targets * odds) + penalty / 2 * slopes @ slopes
        )

    weights, best = weights.astype(np.float32), loss(slopes)
    for _ in range(30):
        chances = expit(inputs @ slopes)
        scaled = inputs * np.sqrt(weights * chances * (1 - chances))[:, None]
        gradient = (weights * (chances - targets)) @ inputs + penalty * slopes
        step = np.linalg.solve(scaled.T @ scaled + penalty * np.eye(len(slopes)), gradient)
        while (
            new := loss(tried := (slopes - step).astype(np.float32))
        ) > best + 1e-3 * penalty + 1e-4 * best:
            step /= 2
        slopes, gain, best = tried, best - new, new
        if gain < 0.003 * best:
            break
    return slopes
