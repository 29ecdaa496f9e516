"""Settings for a whole process, which only the command line may make."""

import atexit
import gc
import os
import sys
import warnings
from importlib import import_module
from types import ModuleType

# LightGBM imports scikit-learn if it can, for estimators that we do not use.
_NEEDLESS = {"lightgbm": "sklearn"}
_ALLOCATIONS_PER_COLLECTION = 500_000
_claimed = False


def claim_process() -> None:
    """Declare that the process runs one command, and is not a user's own program."""
    global _claimed
    _claimed = True
    # The libraries' objects live to the end, yet Python would search them for garbage many times.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    # Idle BLAS threads would spin for 2**28 cycles, on cores that the other threads need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # A line of our source tells a command's user nothing.
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"


def import_library(name: str) -> ModuleType:
    """In a claimed process, without the slow optional import that it would make."""
    needless = _NEEDLESS.get(name)
    if not _claimed or needless is None or needless in sys.modules or name in sys.modules:
        return import_module(name)
    sys.modules[needless] = None  # type: ignore[assignment]
    try:
        return import_module(name)
    finally:
        del sys.modules[needless]
