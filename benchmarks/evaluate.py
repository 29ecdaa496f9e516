"""Coverage and width of `evaluate`'s intervals, with the true labels as the answers.

Four models are compared on each set. Two are cross-validated on the audit's sketches of the inputs:
one learns the given labels, and one the true ones. One is right on a random 85% of the rows, as a
model with outside knowledge may be, and one repeats 95% of the given labels, errors and all.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks import docs, sets
from benchmarks.calibrator.folds import leaving_out
from labelsieve import DROP, AuditResult, audit, evaluate

ANSWERS = (0, 20, 40, 160)
MOST_ROWS = 3000  # of a larger set, so many are predicted, as a test split would be


def models(first: AuditResult, y: np.ndarray, gold: np.ndarray) -> dict[str, np.ndarray]:
    rng, folds = np.random.default_rng(0), KFold(3, shuffle=True, random_state=0)
    X = np.hstack(first.review_model.first.sketches, dtype=float)

    def learnt(labels: np.ndarray) -> np.ndarray:
        codes, classes = pd.factorize(labels)
        return classes[cross_val_predict(RidgeClassifier(), X, codes, cv=folds)]

    def partly(labels: np.ndarray, share: float) -> np.ndarray:
        return np.where(rng.random(len(y)) < share, labels, rng.permutation(y))

    return {
        "noisy": learnt(y),
        "clean": learnt(gold),
        "outside": partly(gold, 0.85),
        "copier": partly(y, 0.95),
    }


def simulate(
    first: AuditResult, y: np.ndarray, gold: np.ndarray, rng: np.random.Generator
) -> Iterator[dict[str, object]]:
    """Each pair of models once, with samples drawn anew."""
    rows = np.sort(rng.permutation(len(y))[:MOST_ROWS])
    for pair in combinations(models(first, y, gold).items(), 2):
        files = {k: pd.DataFrame({"row": rows, "predicted": one[rows]}) for k, one in pair}
        truths = np.array([(one == gold)[rows].mean() for _, one in pair])
        start = {"first_draw": np.array(rng.random())}
        fresh = AuditResult(replace(first.record, evidence=first.evidence | start))
        before, most = evaluate(fresh, files), max(ANSWERS)
        queues = {"evaluate": before.next_to_review(most), "audit": fresh.next_to_review(most)}
        for queue, count in [*(("evaluate", n) for n in ANSWERS), ("audit", 40)]:
            answers = {
                r: gold[r] if gold[r] in first.classes else DROP for r in queues[queue][:count]
            }
            picked = answers if queue == "evaluate" else ()
            found = evaluate(fresh.with_reviews(answers, picked), files) if count else before
            own, gap, lead = found.models, found.differences.iloc[0], truths[0] - truths[1]
            yield {
                "queue": queue,
                "answers": count,
                "accuracy covered": truths_in(own["low"], own["high"], truths),
                "accuracy width": (own["high"] - own["low"]).mean(),
                "accuracy error": np.abs(own["accuracy"] - truths).mean(),
                "difference covered": truths_in(gap["low"], gap["high"], lead),
                "difference width": gap["high"] - gap["low"],
                "difference error": abs(gap["difference"] - lead),
            }


def truths_in(low: np.ndarray, high: np.ndarray, truths: np.ndarray) -> float:
    return float(np.mean((low - 1e-9 <= truths) & (truths <= high + 1e-9)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_data_option(parser)
    options, rng, lines = parser.parse_args(), np.random.default_rng(0), []
    for name in sets.NOISY:
        data = sets.load(name, options.data)
        with leaving_out(name):
            first = audit(data.X, data.y)
        lines += simulate(first, data.y, data.gold, rng)
    print(pd.DataFrame(lines).groupby(["queue", "answers"]).mean().map(docs.share).to_string())


if __name__ == "__main__":
    main()
