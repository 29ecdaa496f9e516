"""What the report says of classes: their noise, the confused pairs and the transition matrix."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array

from labelsieve.results.report.content import MAX_NAME, shorten, suggestion
from labelsieve.tasks.classification.kind import Classes

MAX_CLASSES = 25
MAX_PAIRS = 10


def class_sections(
    issues: pd.DataFrame, kind: Classes, codes: np.ndarray, transition: csr_array
) -> dict[str, Any]:
    names = [shorten(label, MAX_NAME) for label in kind.classes]
    flagged = issues[issues["flagged"]]
    flagged_codes = codes[flagged["row"].to_numpy()]
    sizes = np.bincount(codes[codes >= 0], minlength=len(names))
    flags = np.bincount(flagged_codes, minlength=len(names))
    corrections = (suggestion(kind, label, MAX_NAME) for label in flagged["suggested"])
    pairs = Counter(zip(flagged_codes, corrections, strict=True))
    return {
        "classes": _noisiest_classes(names, sizes, flags, transition),
        "heat": _heat_map(names, sizes, transition),
        "pairs": [
            {"given": names[code], "suggested": suggested, "count": count}
            for (code, suggested), count in pairs.most_common(MAX_PAIRS)
        ],
    }


def _noisiest_classes(
    names: list[str], sizes: np.ndarray, flags: np.ndarray, transition: csr_array
) -> list[dict[str, Any]]:
    shares = flags / np.maximum(sizes, 1)
    lost = np.clip(1 - transition.diagonal(), 0, 1)
    return [
        {"name": names[k], "rows": sizes[k], "flagged": flags[k], "share": shares[k]}
        | {"lost": lost[k]}
        for k in np.lexsort((-lost, -shares))[:MAX_CLASSES]
    ]


def _heat_map(names: list[str], sizes: np.ndarray, transition: csr_array) -> dict[str, Any]:
    """Both classes of each of the largest confusions, so that the map shows whole pairs."""
    confused = csr_array((transition - diags_array(transition.diagonal())) * sizes[:, None])
    partners = confused.argmax(axis=1).ravel()
    order = np.argsort(-confused.max(axis=1).toarray().ravel(), kind="stable")
    in_pairs = pd.unique(np.column_stack([order, partners[order]]).ravel())
    chosen = np.sort(in_pairs[:MAX_CLASSES])
    shares = transition[chosen][:, chosen].toarray()
    on_diagonal = np.eye(len(chosen), dtype=bool)
    # The floor keeps a nearly clean set pale.
    darkest = max(float(shares[~on_diagonal].max(initial=0)), 0.1)
    shades = np.clip(np.round(6 * np.sqrt(np.clip(shares, 0, 1) / darkest)), 0, 6).astype(int)
    return {"names": [names[k] for k in chosen], "shares": shares, "shades": shades}
