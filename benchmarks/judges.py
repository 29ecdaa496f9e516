"""What a simulated judge's votes on 500 rows add to 40 true answers, on the noisy sets."""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from benchmarks import sets
from benchmarks.calibrator.folds import leaving_out
from benchmarks.reviews import answered
from labelsieve import AuditResult, audit

VOTES, ANSWERS, ACCURACY = 500, 40, 0.85
TUNED = sets.NOISY[::2]  # the others were in view only for the weight of reused answers
JUDGES = ("none", "85% right", "random", "repeats the label", "half repeats", "repeats the audit")


def votes_of(
    judge: str, first: AuditResult, y: np.ndarray, gold: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    classes = np.array(first.classes, object)
    truths = pd.Index(classes).get_indexer(pd.Index(gold))
    slips = (truths + rng.integers(1, len(classes), len(y))) % len(classes)
    good = classes[np.where((rng.random(len(y)) < ACCURACY) & (truths >= 0), truths, slips)]
    return {
        "85% right": good,
        "random": rng.choice(classes, len(y)),
        "repeats the label": y,
        "half repeats": np.where(rng.random(len(y)) < 0.5, y, good),
        "repeats the audit": classes[first.probabilities.argmax(axis=1)],
    }[judge]


def simulate(
    judge: str, first: AuditResult, y: np.ndarray, gold: np.ndarray, seed: list[int]
) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    start = {"first_draw": np.array(rng.random())}
    result = AuditResult(replace(first.record, evidence=first.evidence | start))
    if judge != "none":
        votes = votes_of(judge, first, y, gold, rng)
        result = result.with_votes({row: votes[row] for row in result.next_for_model(VOTES)})
    result = answered(result, gold, ANSWERS)
    (low, high), wrong, rest = result.noise_rate_interval, y != gold, ~result.trusted
    return {
        "width": high - low,
        "covered": low <= wrong.mean() <= high,
        "error": abs(result.noise_rate - wrong.mean()),
        "F1": f1_score(wrong[rest], result.rows["flagged"].to_numpy()[rest], zero_division=0),
    }


def runs(
    load: Callable[[str], tuple[AuditResult, np.ndarray, np.ndarray]],
    names: tuple[str, ...] = sets.NOISY,
    judges: tuple[str, ...] = JUDGES,
    seeds: int = 5,
) -> pd.DataFrame:
    lines = []
    for name in names:
        audited = load(name)
        lines += [
            {"set": name, "judge": judge, **simulate(judge, *audited, [sets.NOISY.index(name), s])}
            for judge in judges
            for s in range(seeds)
        ]
    return pd.DataFrame(lines)


def show(table: pd.DataFrame) -> None:
    tuned = table["set"].isin(TUNED)
    for title, part in {"all": table, "tuned on": table[tuned], "others": table[~tuned]}.items():
        print(title, part.groupby("judge", sort=False).mean(numeric_only=True).round(3), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_data_option(parser)
    options = parser.parse_args()

    def load(name: str) -> tuple[AuditResult, np.ndarray, np.ndarray]:
        data = sets.load(name, options.data)
        with leaving_out(name):
            return audit(data.X, data.y), data.y, data.gold

    show(runs(load))


if __name__ == "__main__":
    main()
