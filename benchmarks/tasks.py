"""Regression and multilabel through the public API with defaults, on real and made-up noise."""

import argparse
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

from benchmarks import docs, sets, task_sets
from benchmarks.task_sets import TaskSet
from labelsieve import AuditResult, InputError, RobustClassifier, RobustRegressor, audit

BATCHES, BATCH = 5, 20
# cleanlab 2.9's AP and F1, and the test score of its linear model, as given with the sets.
PEER = {
    "regression_tweets": (0.384, 0.372, 0.882),
    "regression_air": (0.386, 0.102, 0.597),
    "multilabel_emotions": (0.794, 0.686, 0.608),
    "multilabel_intents": (0.534, 0.651, 0.717),
}


def audited(data: TaskSet, y: np.ndarray) -> AuditResult:
    return audit(data.X, y, task=data.task, tolerance=data.tolerance)


def first_scores(data: TaskSet, result: AuditResult) -> dict[str, float]:
    wrong, rows, (low, high) = data.wrong, result.rows, result.noise_rate_interval or (0, 1)
    scores = {"true": wrong.mean(), "estimate": result.noise_rate, "low": low, "high": high}
    scores |= {"covered": low <= wrong.mean() <= high, "flagged": rows["flagged"].mean()}
    if wrong.any():
        scores["AP"] = average_precision_score(wrong, rows["error_probability"])
        scores["F1"] = f1_score(wrong, rows["flagged"])
    return scores


def reviewed_scores(data: TaskSet, first: AuditResult, seed: int) -> dict[str, float]:
    """The true labels answer the queue, whose random sample is drawn anew."""
    start = {"first_draw": np.array(np.random.default_rng(seed).random())}
    result = AuditResult(replace(first.record, evidence=first.evidence | start))
    for _ in range(BATCHES):
        result = result.with_reviews({row: data.gold[row] for row in result.next_to_review(BATCH)})
    scores, rest = first_scores(data, result), ~result.trusted
    return {
        "F1 after": scores["F1"],
        "F1 unanswered": f1_score(data.wrong[rest], result.rows["flagged"][rest]),
        "covered after": scores["covered"],
    }


def trained_score(data: TaskSet) -> float:
    """Against the true test labels: RMSE for numbers, and micro-F1 for sets of classes."""
    if data.task == "regression":
        predicted = (
            RobustRegressor(tolerance=data.tolerance).fit(data.X, data.y).predict(data.X_test)
        )
        return float(np.sqrt(np.mean((predicted - data.gold_test) ** 2)))
    predicted = RobustClassifier(task=data.task).fit(data.X, data.y).predict(data.X_test)
    return float(f1_score(data.gold_test, predicted, average="micro"))


def real_scores(data: TaskSet, seeds: range) -> dict[str, float]:
    first = audited(data, data.y)
    runs = pd.DataFrame([reviewed_scores(data, first, seed) for seed in seeds])
    clean = audited(data, data.gold).rows["flagged"].mean()
    trained = trained_score(data)
    return first_scores(data, first) | dict(runs.mean()) | {"clean": clean, "trained": trained}


def real_table(by_set: dict[str, dict[str, float]]) -> str:
    share, columns = docs.share, []
    for name, scores in by_set.items():
        ap, f1, plain = map(share, PEER[name])
        shown = {key: share(value) for key, value in scores.items()}
        columns.append(
            {
                "AP (cleanlab)": f"{shown['AP']} ({ap})",
                "F1 (cleanlab)": f"{shown['F1']} ({f1})",
                "Wrong rows": shown["true"],
                "First interval": f"{shown['low']}–{shown['high']}",
                "F1 after 100 answers (unanswered)": "{F1 after} ({F1 unanswered})".format(**shown),
                "Intervals that then cover": shown["covered after"],
                "Flagged, given true labels": shown["clean"],
                "Test RMSE or micro-F1 (linear model)": f"{shown['trained']} ({plain})",
            }
        )
    lines = ([title, *(column[title] for column in columns)] for title in columns[0])
    return docs.table(["", *(name.split("_")[1] for name in by_set)], lines)


def held_out_table(runs: pd.DataFrame) -> str:
    """`runs` has a line of `first_scores` for each set, with its kind of `noise`."""
    titles = {"true": "Wrong", "estimate": "Estimate", "flagged": "Flagged", "AP": "AP", "F1": "F1"}
    means = runs.groupby("noise", sort=False)[list(titles)].mean()
    lines = (
        [str(noise), *(docs.share(None if np.isnan(mean) else mean) for mean in line)]
        for noise, line in means.iterrows()
    )
    return docs.table(["Noise", *titles.values()], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="reviews of each real set")
    sets.add_data_option(parser)
    options, runs = parser.parse_args(), []
    real: dict[str, dict[str, float]] = {}
    try:
        for name in PEER:
            print(f"Measuring {name}", file=sys.stderr)
            # Each set has seeds of its own, so that one lucky start does not flatter them all.
            seeds = range(len(real) * options.seeds, (len(real) + 1) * options.seeds)
            real[name] = real_scores(task_sets.load(name, options.data), seeds)
        for noise, data in task_sets.held_out(options.data):
            runs.append({"noise": noise} | first_scores(data, audited(data, data.y)))
    except InputError as error:
        parser.error(str(error))
    covered = np.mean([scores["covered after"] for scores in real.values()])
    body = (
        f"{real_table(real)}\n\n`tasks` reviews each set {options.seeds} times; pooled, "
        f"{covered:.0%} of the intervals cover. Below are means over clean tables with injected "
        "noise: four of numbers, three of classes. Constants were chosen on the four real sets and "
        "on about 45 made-up ones much like these, so all figures are optimistic.\n\n"
        f"{held_out_table(pd.DataFrame(runs))}"
    )
    print(body)
    docs.write_section("tasks", body)


if __name__ == "__main__":
    main()
