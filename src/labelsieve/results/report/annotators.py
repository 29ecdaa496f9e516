"""What the page shows of several annotators."""

from collections.abc import Mapping
from typing import Any

import numpy as np

MAX_ANNOTATORS = 40
MAX_MATRIX_CLASSES = 12
MAX_WANTED = 20


def annotator_content(summary: Mapping[str, Any]) -> dict[str, Any] | None:
    """Those who cast the most wrong votes come first, since they matter most."""
    if "annotators" not in summary:
        return None
    ranked = sorted(summary["annotators"], key=lambda a: a["votes"] * (a["quality"] - 1))
    drawn = len(summary["classes"]) <= MAX_MATRIX_CLASSES
    return {
        "annotators": [
            annotator | {"matrix": _cells(annotator["confusion"]) if drawn else None}
            for annotator in ranked[:MAX_ANNOTATORS]
        ],
        "wanted": summary["next_to_vote"][:MAX_WANTED],
    }


def _cells(confusion: list[list[float]] | None) -> list[list[tuple[float, int]]] | None:
    """Each share with its shade, on one scale for all annotators."""
    if confusion is None:
        return None
    return [[(share, round(6 * np.sqrt(share))) for share in line] for line in confusion]
