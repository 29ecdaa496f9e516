"""Which calibrator scores which set: one fitted without that set and its simulated variants."""

from contextlib import AbstractContextManager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import sets
from labelsieve._utils.errors import InputError
from labelsieve.tasks.classification.scoring import calibrator

CACHE = sets.RESULTS / "calibrator"
FOLDS = 10
_SOURCES = (*sets.NOISY, *sets.CLEAN, "cifar10n")


def file_without(name: str) -> Path | None:
    """None for a source that is never scored, and so never left out."""
    name = "cifar10n" if name in sets.CIFAR10N else name
    return CACHE / f"fold-{_SOURCES.index(name) % FOLDS}.npz" if name in _SOURCES else None


def leaving_out(name: str) -> AbstractContextManager[object]:
    file = file_without(name)
    if file is None or not file.exists():
        raise InputError(f"No calibrator leaves out {name}. Run python -m benchmarks.calibrator.")
    parameters = dict(np.load(file))
    return patch.object(calibrator, "shipped", lambda: parameters)
