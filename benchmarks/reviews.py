"""Let the true labels answer the review queue, and score what the audit learns from them."""

import argparse
import sys
from dataclasses import replace
from time import process_time

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks import docs, sets
from benchmarks.calibrator.folds import leaving_out
from labelsieve import DROP, AuditResult, InputError, audit

BATCHES, BATCH = 5, 20
TIMED_SET = "cifar10n_worst"
TIMED_REVIEWS = (100, 1000, 5000)
_COLUMNS = {
    "noise": "Noise",
    "error before": "Rate error before",
    "error": "Rate error",
    "covered": "Covered",
    "width": "Width",
    "found": "Errors found",
    "AP before": "AP before",
    "AP": "AP",
    "accuracy covered": "Accuracy covered",
    "accuracy width": "Accuracy width",
}


def answered(result: AuditResult, gold: np.ndarray, count: int) -> AuditResult:
    answers = {row: gold[row] for row in result.next_to_review(count)}
    return result.with_reviews(
        {row: label if label in result.classes else DROP for row, label in answers.items()}
    )


def reviewed(
    first: AuditResult, gold: np.ndarray, rounds: int, batch: int, rng: np.random.Generator
) -> AuditResult:
    """One person's work, with the queue's random sample drawn anew."""
    start = {"first_draw": np.array(rng.random())}
    result = AuditResult(replace(first.record, evidence=first.evidence | start))
    for _ in range(rounds):
        result = answered(result, gold, batch)
    return result


def simulate(first: AuditResult, y: np.ndarray, gold: np.ndarray, seed: int) -> dict[str, float]:
    result = reviewed(first, gold, BATCHES, BATCH, np.random.default_rng(seed))
    wrong, rest = y != gold, ~result.trusted
    assert result.noise_rate_interval is not None
    low, high = result.noise_rate_interval
    predictions = np.array(first.classes, object)[first.probabilities.argmax(axis=1)]
    accuracy = result.true_accuracy(predictions)
    before, after = (r.rows["error_probability"].to_numpy()[rest] for r in (first, result))
    return {
        "noise": wrong.mean(),
        "error before": abs(first.noise_rate - wrong.mean()),
        "error": abs(result.noise_rate - wrong.mean()),
        "covered": low <= wrong.mean() <= high,
        "width": high - low,
        "found": wrong[~rest].mean(),
        "AP before": average_precision_score(wrong[rest], before),
        "AP": average_precision_score(wrong[rest], after),
        "accuracy covered": accuracy.low <= (predictions == gold).mean() <= accuracy.high,
        "accuracy width": accuracy.high - accuracy.low,
    }


def quality(by_set: pd.DataFrame) -> str:
    """`by_set` has a row for each set, with the means of `simulate` over its seeds."""
    mean = by_set.mean()
    shown = mean.map(docs.share)
    return (
        f"The rate's error falls from {shown['error before']} to {shown['error']}; "
        f"{shown['covered']} of intervals cover it, at a width of {shown['width']}. The queue "
        f"finds {mean['found'] / mean['noise']:.2f}× the errors of random rows. AP on the other "
        f"rows goes from {shown['AP before']} to {shown['AP']}. `true_accuracy` covers in "
        f"{shown['accuracy covered']} of runs."
    )


def timing_lines(data: sets.LabelledSet) -> list[list[str]]:
    """Of one more batch, with its queue."""
    started = process_time()
    result = audit(data.X, data.y)
    audit_seconds = process_time() - started
    lines = [["Reviews", "CPU seconds", "Share of the audit"]]
    for reviews in TIMED_REVIEWS:
        result = answered(result, data.gold, reviews - BATCH - len(result.reviews))
        started = process_time()
        result = answered(result, data.gold, BATCH)
        seconds = process_time() - started
        lines.append([str(reviews), f"{seconds:.2f}", docs.share(seconds / audit_seconds)])
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="sessions for each set")
    sets.add_data_option(parser)
    options = parser.parse_args()
    means: dict[str, pd.Series] = {}
    try:
        for name in sets.SUITE:
            print(f"Reviewing {name}", file=sys.stderr)
            data = sets.load(name, options.data)
            with leaving_out(name):
                first = audit(data.X, data.y)
            # Each set has seeds of its own, so that one lucky start does not flatter them all.
            seeds = range(len(means) * options.seeds, (len(means) + 1) * options.seeds)
            runs = [simulate(first, data.y, data.gold, seed) for seed in seeds]
            means[name] = pd.DataFrame(runs).mean()
        timing = timing_lines(sets.load(TIMED_SET, options.data))
    except InputError as error:
        parser.error(str(error))
    lines = [[name, *(docs.share(one[key]) for key in _COLUMNS)] for name, one in means.items()]
    docs.write_csv("reviews", [["Set", *_COLUMNS.values()], *lines])
    docs.write_csv("reviews-speed", timing)
    print(body := quality(pd.DataFrame(means).T))
    docs.write_section("reviews", body)


if __name__ == "__main__":
    main()
