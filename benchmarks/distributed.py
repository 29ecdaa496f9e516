"""Compare two torchrun processes with one, and write measured/distributed.csv."""

import argparse
import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.datasets import load_digits

from benchmarks import docs
from benchmarks.launching import torchrun
from labelsieve import RobustClassifier
from labelsieve._utils.hardware import torchrun_rank

METHODS = ("ce", "co-teaching", "dividemix")
NOISE, TRAINING_ROWS = 0.4, 1350


def train_on_digits(epochs: int | None = None) -> dict[str, dict[str, Any]]:
    """For each method, its test accuracy, its noise rate and a digest of its weights."""
    X, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    train, test = np.split(rng.permutation(len(y)), [TRAINING_ROWS])
    noisy = np.where(rng.random(len(y)) < NOISE, (y + rng.integers(1, 10, len(y))) % 10, y)
    results = {}
    for method in METHODS:
        model = RobustClassifier(method, epochs=epochs).fit(X[train], noisy[train])
        weights = (a for w in model.trained_.model.weights.values() for a in w.arrays.values())
        results[method] = {
            "accuracy": model.score(X[test], y[test]),
            "noise_rate": model.trained_.noise_rate,
            "weights": hashlib.sha256(b"".join(a.tobytes() for a in weights)).hexdigest(),
        }
    return results


def shared_and_alone(epochs: int | None = None) -> dict[str, dict[str, dict[str, Any]]]:
    """For a rank. It trains alone too, as the launcher may have another number of threads.

    Their rounding moves the estimated noise rate, and so the rows that Co-teaching keeps.
    """
    shared = train_on_digits(epochs)
    with patch.dict(os.environ, WORLD_SIZE="1"):
        return {"shared": shared, "alone": train_on_digits(epochs)}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks-out", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.ranks_out:
        (options.ranks_out / str(torchrun_rank())).write_text(json.dumps(shared_and_alone()))
        return
    with tempfile.TemporaryDirectory() as folder:
        torchrun("-m", "benchmarks.distributed", "--ranks-out", folder)
        first, second = (json.loads(Path(folder, rank).read_bytes()) for rank in "01")
    rows = []
    for method in METHODS:
        one, two = (first[way][method]["accuracy"] for way in ("alone", "shared"))
        same = first["shared"][method]["weights"] == second["shared"][method]["weights"]
        rows.append([method, docs.share(one), docs.share(two), "yes" if same else "no"])
    header = ["Method", "One process", "Two", "Same weights on both ranks"]
    print(docs.table(header, rows))
    docs.write_csv("distributed", [header, *rows])


if __name__ == "__main__":
    main()
