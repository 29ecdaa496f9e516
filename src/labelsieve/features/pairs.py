"""How two texts of a row relate. Whether they match or contradict shows in neither alone."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix

from labelsieve.features.scaling import Scaling
from labelsieve.features.tfidf import TOKEN, Tfidf

CHARACTERS_COMPARED = 2000

Blocks = dict[str, np.ndarray | csr_matrix]


@dataclass
class Pair:
    columns: list[str]
    steps: dict[str, Scaling | Tfidf]  # by the block that each feeds

    @classmethod
    def fit_transform(
        cls, texts: dict[str, np.ndarray], dense: dict[str, np.ndarray]
    ) -> tuple[Pair, Blocks]:
        """Of the two longest of the columns in `texts`, whose embeddings are in `dense`."""
        longest = sorted(texts, key=lambda name: -sum(map(len, texts[name])))
        pair, blocks = cls(sorted(longest[:2]), {}), {}
        for key, values in pair._compared(texts, dense).items():
            if values.dtype != object:
                pair.steps[key] = scaling = Scaling.fit(values, per_dimension=True)
                blocks[key] = scaling.apply(values)
            elif fitted := Tfidf.fit_transform("words", values):
                pair.steps[key], blocks[key] = fitted
        return pair, blocks

    def transform(self, texts: dict[str, np.ndarray], dense: dict[str, np.ndarray]) -> Blocks:
        compared = self._compared(texts, dense)
        return {
            key: (step.apply if isinstance(step, Scaling) else step.transform)(compared[key])
            for key, step in self.steps.items()
        }

    def _compared(
        self, texts: dict[str, np.ndarray], dense: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        measures, unshared = [], []
        for both in zip(*(texts[name] for name in self.columns), strict=True):
            words = [re.findall(TOKEN, text[:CHARACTERS_COMPARED].lower()) for text in both]
            singles, doubles = list(map(set, words)), [set(pairwise(side)) for side in words]
            measures.append([*_contained(*singles), *_contained(*doubles), *map(len, words)])
            shared = singles[0] & singles[1]
            unshared.append([" ".join(w for w in side if w not in shared) for side in words])
        overlap, (first, second) = np.log1p(measures), np.array(unshared, object).T
        compared = {"pair:first": first, "pair:second": second}
        u, v = (dense.get(f"text:{name}:0") for name in self.columns)
        if u is not None and v is not None:
            lengths = np.linalg.norm(u, axis=1) * np.linalg.norm(v, axis=1) + 1e-9
            overlap = np.column_stack([overlap, np.einsum("ij,ij->i", u, v) / lengths])
            compared["pair:distance"] = np.abs(u - v)
        return compared | {"pair:overlap": overlap}


def _contained(first: set, second: set) -> list[float]:
    return [len(first & second) / (len(side) + 1) for side in (first, second)]
