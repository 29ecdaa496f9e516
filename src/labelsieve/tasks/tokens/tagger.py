"""A small network from a word's features to its tag."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from labelsieve.tasks.tokens.scheme import Scheme

_HIDDEN, _DROPOUT, _RATE, _DECAY = 192, 0.3, 3e-3, 0.05
_EPOCHS, _STEPS, _BATCH = 5, (150, 1500), (32, 256)  # more epochs learn the errors by heart
_AT_ONCE, _SCREENED = 8192, 50_000
_LEAST_DRAWN = 0.05


@dataclass(frozen=True)
class Tagger:
    inner: np.ndarray
    inner_bias: np.ndarray
    outer: np.ndarray
    outer_bias: np.ndarray

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        targets: np.ndarray,
        chances: np.ndarray,
        scheme: Scheme,
        rng: np.random.Generator,
    ) -> Self:
        """`targets` are words × tags. Words are drawn by `chances`, and weighed to undo that."""
        import torch
        from torch.nn.functional import cross_entropy

        from labelsieve.training.adam import Adam

        batch = int(np.clip(_EPOCHS * chances.sum() / _STEPS[0], *_BATCH))
        steps = int(np.clip(_EPOCHS * chances.sum() / batch, *_STEPS))
        shares = (chances > 0) @ targets + 0.1
        # Tags of one type share their weights, and so do tags of one prefix.
        codes = scheme.type_codes, scheme.prefix_codes
        tied = torch.tensor(np.hstack([np.eye(c.max() + 1)[c] for c in codes]).T).float()
        start = (
            rng.uniform(-1, 1, (features.shape[1], _HIDDEN)) / features.shape[1] ** 0.5,
            np.zeros(_HIDDEN),
            rng.uniform(-0.5, 0.5, (_HIDDEN, len(tied))) / _HIDDEN**0.5,
            np.log(shares / shares.sum()),
        )
        weights = [torch.tensor(one, dtype=torch.float32, requires_grad=True) for one in start]
        inner, inner_bias, outer, outer_bias = weights
        optimizer = Adam(weights, _RATE, weight_decay=_DECAY, decoupled_weight_decay=True)
        draws = rng.choice(len(chances), (steps, batch), p=chances / chances.sum())
        for step, words in enumerate(draws):
            optimizer.param_groups[0]["lr"] = _RATE * (1 - step / steps)
            kept = (rng.random((batch, _HIDDEN), np.float32) > _DROPOUT) / np.float32(1 - _DROPOUT)
            hidden = (torch.from_numpy(features[words]) @ inner + inner_bias).relu()
            logits = (hidden * torch.from_numpy(kept)) @ outer @ tied + outer_bias
            weighed = torch.from_numpy(targets[words] / chances[words, None]).float()
            optimizer.zero_grad()
            cross_entropy(logits, weighed).backward()
            optimizer.step()
        return cls(*(w.detach().numpy() for w in (inner, inner_bias, outer @ tied, outer_bias)))

    def logits(self, features: np.ndarray, words: np.ndarray) -> np.ndarray:
        chunks = np.array_split(words, len(words) // _AT_ONCE + 1)
        hidden = (np.maximum(features[chunk] @ self.inner + self.inner_bias, 0) for chunk in chunks)
        return np.vstack([one @ self.outer + self.outer_bias for one in hidden])


def drawing_chances(features: np.ndarray, inside: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Most words are plainly outside all spans, as a linear model can tell, and teach little."""
    some = np.flatnonzero(known)[:: known.sum() // _SCREENED + 1]
    seen, share = features[some], inside[some].mean(dtype=np.float32)
    gram = seen.T @ seen + 100 * np.eye(seen.shape[1], dtype=np.float32)
    guesses = features @ np.linalg.solve(gram, seen.T @ (inside[some] - share)) + share
    least = max(_LEAST_DRAWN, float(share))
    return np.where(inside, 1, np.clip(6 * guesses, least, 1)).astype(float) * known


def out_of_sample(
    features: np.ndarray,
    targets: np.ndarray,
    chances: np.ndarray,
    folds: np.ndarray,
    scheme: Scheme,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each word's logits, from a tagger that did not train on its fold."""
    logits = np.zeros(targets.shape, np.float32)
    for fold in np.unique(folds):
        if (others := chances * (folds != fold)).any():
            own = np.flatnonzero(folds == fold)
            logits[own] = Tagger.fit(features, targets, others, scheme, rng).logits(features, own)
    return logits
