"""What a detector's votes say about each box of an image, and about the objects without one."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from labelsieve.tasks.boxes import slips
from labelsieve.tasks.boxes.geometry import (
    SAME,
    Drawn,
    Votes,
    areas,
    intersections,
    overlaps,
    partners,
    sides,
)

_MOST_VOTES, _MOST_OBJECTS, _FAINTEST = 1500, 300, 0.02
_MERGED, _TOUCHING = 0.45, 0.1  # overlaps
_SLIPS = 4  # of each sort, that are tried on an image


class Given(NamedTuple):
    """An entry for each given box."""

    place: np.ndarray  # measures of whether it marks an object
    naming: np.ndarray  # and of whether its class is the object's
    target: np.ndarray  # the corners of the object that it seems meant for; NaN if there is none
    rival: np.ndarray  # the likeliest other class


class Objects(NamedTuple):
    """An entry for each object that the detector sees."""

    measures: np.ndarray  # of whether it is one, as if it had no box
    likenesses: np.ndarray
    corners: np.ndarray
    codes: np.ndarray
    fits: np.ndarray  # its overlap with its given box; 0 if it has none

    @property
    def boxed(self) -> np.ndarray:
        return self.fits > 0


def as_if_unseen(measures: np.ndarray) -> np.ndarray:
    """Those of objects, had the detector barely voted for them."""
    return np.column_stack([np.full((len(measures), 2), logit(_FAINTEST)), measures[:, 2:]])


class Seen:
    """One image's votes, merged into objects."""

    def __init__(self, votes: Votes, size: np.ndarray) -> None:
        self.size, strength = size, np.sqrt(votes.scores * votes.likenesses)
        strength = np.maximum(strength, votes.likenesses / 2) * (areas(votes.corners) > 0)
        order = np.argsort(-strength, kind="stable")[:_MOST_VOTES]
        self.votes = votes = Votes(*(one[order] for one in votes))
        self.strength = strength = strength[order]
        strong = int((strength > _FAINTEST).sum())
        alike = overlaps(votes.corners[:strong], votes.corners[:strong])
        is_open = np.ones(strong, bool)
        heads: list[int] = []
        while is_open.any() and len(heads) < _MOST_OBJECTS:
            heads.append(int(is_open.argmax()))
            is_open &= alike[heads[-1]] < _MERGED
        weights = (alike[heads] > 0.7) * strength[:strong] ** 2
        corners = weights @ votes.corners[:strong] / weights.sum(1, keepdims=True)
        self.objects = Votes(corners, *(one[heads] for one in votes[1:]))
        self.heads = np.array(heads, int)

    def given(self, corners: np.ndarray, codes: np.ndarray) -> Given:
        objects, count = self.objects, len(corners)
        pairs, fits = self._pairs(corners)
        support, classes = self._support(corners)
        score = np.append(self.strength[self.heads], 0)[pairs]
        spread = np.append(objects.spreads, 0.3)[pairs]
        own = classes[np.arange(count), codes]
        classes[np.arange(count), codes] = -1
        crowding = (overlaps(corners, corners) * ~np.eye(count, dtype=bool)).max(1, initial=0)
        place = [
            -fits,
            score * (fits < SAME),
            -score * (fits >= SAME),
            *-support.T,
            *-np.log(support.T + 0.02),
            spread,
            crowding,
            *self._shape(corners),
        ]
        doubt = np.log(classes.max(1).clip(1e-6) / own.clip(1e-6))
        naming = [doubt, doubt * support[:, 1], np.tanh(doubt / 2), support[:, 1], fits]
        target = np.vstack([objects.corners, np.zeros(4)])[pairs]
        target[(score <= 0.25) | (overlaps(target, corners) >= SAME).any(1)] = np.nan
        return Given(np.column_stack(place), np.column_stack(naming), target, classes.argmax(1))

    def found(self, drawn: Drawn) -> Objects:
        objects, (pairs, fits) = self.objects, self._pairs(drawn.corners)
        boxed, claimed = np.zeros(len(self.heads)), np.zeros(len(self.heads), bool)
        boxed[pairs[fits >= SAME]] = fits[fits >= SAME]
        claimed[pairs[pairs >= 0]] = self.strength[self.heads][pairs[pairs >= 0]] > 0.25
        near = overlaps(objects.corners, drawn.corners)
        shared = intersections(objects.corners, drawn.corners) / areas(objects.corners)[:, None]
        own = pairs[fits >= SAME], np.flatnonzero(fits >= SAME)
        near[own] = shared[own] = 0
        crowded = intersections(objects.corners, drawn.crowds).sum(1) > areas(objects.corners) / 2
        support = self._support(objects.corners)[0]
        measures = [
            logit(objects.scores.clip(1e-4, 1 - 1e-4)),
            logit(objects.likenesses.clip(1e-4, 1 - 1e-4)),
            -np.log(objects.spreads),
            support[:, -1],
            -near.max(1, initial=0),
            -shared.max(1, initial=0),
            -shared.sum(1).clip(max=1.5),
            *self._shape(objects.corners),
        ]
        kept = (boxed > 0) | ~(claimed | crowded | (near.max(1, initial=0) >= SAME))
        every = (
            np.column_stack(measures),
            objects.likenesses,
            objects.corners,
            objects.classes.argmax(1),
            boxed,
        )
        return Objects(*(one[kept] for one in every))

    def slipped(
        self, drawn: Drawn, shares: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The measures of `place` and of `naming` that boxes would have, were they wrong."""
        corners, codes, _ = drawn
        others = rng.gumbel(size=(len(codes), len(shares))) + np.log(shares)
        others[np.arange(len(codes)), codes] = -np.inf
        renamed = self.given(corners, others.argmax(1))
        chosen = rng.permutation(len(codes))[:_SLIPS]
        places = [renamed.place[:0]]
        for few in filter(len, (chosen[::2], chosen[1::2])):
            tried = [
                slip(corners[box], corners, self.size, rng)
                for box in few
                for slip in (slips.misplaced, slips.invented)
            ]
            changed = np.vstack(
                [np.delete(corners, few, 0), *(box for box in tried if box is not None)]
            )
            places.append(
                self.given(changed, np.zeros(len(changed), int)).place[len(corners) - len(few) :]
            )
        return np.vstack(places), renamed.naming[chosen]

    def _pairs(self, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each box's object or -1, and their overlap. Close fits are settled first."""
        fits = overlaps(corners, self.objects.corners)
        worth = (
            fits**2 * np.sqrt(self.strength[self.heads]) * (fits > _TOUCHING)
            + (fits >= SAME) * self.strength[self.heads]
        )
        pairs = partners(worth, 1e-6)
        return pairs, np.pad(fits, [(0, 0), (0, 1)])[np.arange(len(pairs)), pairs]

    def _support(self, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How strongly the votes back each box, from loosely to exactly; and its classes."""
        fits, strength = overlaps(corners, self.votes.corners), self.strength
        support = [((fits > least) * strength).max(1, initial=0) for least in (0.35, 0.55, 0.75)]
        weights = fits**4 * (strength + 1e-3)
        classes = (weights @ self.votes.classes + 1e-9) / (weights.sum(1, keepdims=True) + 1e-9)
        return np.column_stack([*support, np.log1p(((fits > 0.6) * strength).sum(1))]), classes

    def _shape(self, corners: np.ndarray) -> list[np.ndarray]:
        extents = np.log(sides(corners) / np.sqrt(self.size.prod()) + 1e-3)
        gaps = np.hstack([corners[:, :2], self.size - corners[:, 2:]]).min(1)
        return [extents.min(1), extents.max(1), gaps < 0.01 * self.size.max()]
