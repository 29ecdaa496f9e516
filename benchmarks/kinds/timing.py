"""What the kinds' timings share."""

import os
import tempfile
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch


def cold_cpu_seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    """With an empty cache of embeddings."""
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, LABELSIEVE_CACHE=cache):
        start = time.process_time()
        work(*arguments, **options)
        return time.process_time() - start
