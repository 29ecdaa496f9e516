"""How often `check` raises drift: `python -m benchmarks.drift [SET...]`.

Each trial holds some classes out of training. Batches come from the set's test rows or, if those
are too few, from 40% of all its rows. In the others, a tenth of the rows are of the held-out
classes, without a label or with a random known one. Drift needs no model, so none is trained.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.sets import DATA, load
from labelsieve.api.batches import make_batch
from labelsieve.api.datasets import make_dataset
from labelsieve.data import Labels
from labelsieve.tasks.base import Settings, Trained
from labelsieve.tasks.references import with_reference

SETS = ("clean_letter", "clean_clinc", "clean_steel")
SIZES, BATCHES = (200, 300), 25


def trial(name: str, data: Path, seed: int, held_out: float) -> list[dict]:
    found, rng = load(name, data), np.random.default_rng(seed)
    has_test = found.X_test is not None and (found.y == found.gold).all()
    X = pd.concat([found.X, found.X_test], ignore_index=True) if has_test else found.X
    y = np.append(found.y, found.gold_test) if has_test else found.y
    later = np.arange(len(y)) >= len(found.y)
    later = later if later.sum() >= 3 * max(SIZES) else rng.random(len(y)) < 0.4
    classes = np.random.default_rng(0).permutation(np.unique(y))
    count = min(max(round(held_out * len(classes)), held_out > 0), len(classes) - 2)
    unseen = np.isin(y, np.roll(classes, -seed * count)[:count])

    dataset = make_dataset(X[~later & ~unseen], y[~later & ~unseen])
    featurizer = Settings().featurizer(for_classes=True)
    fitted = dataset.labels.kind, dataset.schema, featurizer, None, 0.0, None
    trained = Trained(*fitted, features=featurizer.fit_transform(dataset.inputs))
    trained = with_reference(trained, dataset, seed)
    y = np.where(unseen, rng.choice(y[~unseen], len(y)), y)
    pool = make_batch(X[later | unseen], y[later | unseen], trained, None, None)
    features, new = featurizer.for_drift(featurizer.transform(pool.inputs)), unseen[later | unseen]

    def drifts(rows: np.ndarray, labelled: bool) -> bool:
        codes = pool.labels.codes[rows] if labelled else np.full(len(rows), -1)
        labels = Labels(codes, pool.labels.given[rows], pool.labels.kind)
        batch = replace(pool, inputs=pool.inputs.take(rows), labels=labels, margins=())
        batch = replace(batch, groups=pool.groups[rows])
        return bool(trained.reference.compare(batch, features.take(rows))[0])

    lines = []
    for size in np.repeat(SIZES, BATCHES):
        same = rng.permutation(np.flatnonzero(~new))[:size]
        lines.append({"set": name, "rows": size, "same source": drifts(same, True)})
        if count:  # a class of under a tenth of a batch gives some rows twice
            added = np.resize(rng.permutation(np.flatnonzero(new)), len(same) // 10)
            mixed = np.append(same[len(added) :], added)
            lines[-1] |= {"unlabelled": drifts(mixed, False), "known labels": drifts(mixed, True)}
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--trials", type=int, default=12)
    parser.add_argument("--held-out", type=float, default=0.1, help="a share of the classes")
    given = parser.parse_args()
    for name in given.sets:
        trials = (trial(name, given.data, seed, given.held_out) for seed in range(given.trials))
        lines = pd.DataFrame([line for lines in trials for line in lines])
        print(lines.groupby(["set", "rows"]).mean().round(3), flush=True)


if __name__ == "__main__":
    main()
