"""How well each split's interval covers its rate: `python -m benchmarks.split_rates`.

A quarter of each set's rows are the test split. Labels are flipped at random, at each split's own
rate, and the queue's first rows are answered.
"""

import numpy as np
import pandas as pd

import labelsieve
from benchmarks import sets

NAMES = ("clean_vowels", "clean_penguins", "clean_letter", "clean_cars", "clean_credit")
RATES = ((0.2, 0.0), (0.2, 0.2), (0.05, 0.25), (0.3, 0.1))
ROWS = 1500


def measure(name, rates, rng):
    data = sets.load(name)
    X, truth = data.X[:ROWS], data.gold[:ROWS]
    is_test = rng.random(len(X)) < 0.25
    codes, classes = pd.factorize(truth)
    wrong = rng.random(len(X)) < np.take(rates, is_test)
    y = classes[(codes + wrong * rng.integers(1, len(classes), len(X))) % len(classes)]
    first = labelsieve.audit(X, y, splits=np.where(is_test, "test", "train"), effort="fast")
    for answers in (0, 40, 160):
        result = first.with_reviews({row: truth[row] for row in first.next_to_review(answers)})
        for split, rows in (("train", ~is_test), ("test", is_test)):
            found, rate = result.splits[split], wrong[rows].mean()
            low, high = found["noise_rate_interval"]
            scores = {"covered": low <= rate <= high, "width": high - low}
            yield {"answers": answers, **scores, "error": abs(found["noise_rate"] - rate)}


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    lines = [line for name in NAMES for rates in RATES for line in measure(name, rates, rng)]
    print(pd.DataFrame(lines).groupby("answers").mean().round(3))
