"""Memory, CPU time and F1 of `check` and of votes on many classes: measured/many-classes.csv."""

import argparse
import json
import sys
from time import process_time

import numpy as np
import pandas as pd

from benchmarks import docs
from benchmarks.measure import measure
from benchmarks.scale import noisy_labels, vectors
from benchmarks.sets import CHECKOUT

ROWS, CLASSES, SPREAD = 100_000, 5000, 0.55
TRAINING_ROWS = 50_000  # of the model that checks the batch
CASES = ("check", "votes")


def run_case(case: str) -> list[str]:
    """CPU seconds and F1. The votes are three for each row, of which the first is its label."""
    from labelsieve import RobustClassifier, audit, check

    X, y, truth = vectors(ROWS + TRAINING_ROWS * (case == "check"), CLASSES, SPREAD)
    if case == "check":
        model = RobustClassifier("plain").fit(X[ROWS:], truth[ROWS:])
        started = process_time()
        result = check(model, X[:ROWS], y[:ROWS])
    else:
        rng = np.random.default_rng(1)
        votes = pd.DataFrame({"a": y} | {name: noisy_labels(truth, CLASSES, rng) for name in "bc"})
        started = process_time()
        result = audit(X, y, annotations=votes)
    flagged, wrong = result.rows["flagged"].to_numpy(), (y != truth)[:ROWS]
    f1 = 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())
    return [f"{process_time() - started:.0f}", docs.share(f1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--child", choices=CASES, help=argparse.SUPPRESS)
    if case := parser.parse_args().child:
        print(json.dumps(run_case(case)))
        return
    header, rows = ["Call", "Rows", "Classes", "CPU s", "F1", "Process's peak GiB", "Hardware"], []
    for case in CASES:
        run = measure([sys.executable, "-m", __spec__.name, "--child", case], CHECKOUT)
        figures = [*json.loads(run.output.splitlines()[-1]), f"{run.peak_bytes / 2**30:.2f}"]
        rows.append([case, str(ROWS), str(CLASSES), *figures, docs.machine()])
    print(docs.table(header, rows))
    docs.write_csv("many-classes", [header, *rows])


if __name__ == "__main__":
    main()
