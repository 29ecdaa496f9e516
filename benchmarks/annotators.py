"""Score the consensus of several annotators, and rewrite its figures in docs/benchmarks.md."""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import labelsieve
from benchmarks import docs, sets

CROWDS = ("sentiment_polarity", "labelme_images", "music_genre", "income94_crowd")
COLUMNS = ("Majority", "Votes alone", "Consensus", "Noise", "Estimate", "AP", "From one vote")


def figures(data: sets.LabelledSet, majority: np.ndarray) -> list[float]:
    """In the order of COLUMNS. `data.y` is a single annotator's vote."""

    def accuracy(result: labelsieve.AuditResult) -> float:
        return float((result.rows["suggested"].to_numpy(object) == data.gold).mean())

    wrong = majority != data.gold
    result = labelsieve.audit(data.X, majority, annotations=data.annotations)
    return [
        1 - wrong.mean(),
        accuracy(labelsieve.audit(None, majority, annotations=data.annotations)),
        accuracy(result),
        wrong.mean(),
        result.noise_rate,
        average_precision_score(wrong, result.rows["error_probability"]),
        accuracy(labelsieve.audit(data.X, data.y, annotations=data.annotations)),
    ]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_data_option(parser)
    options = parser.parse_args(arguments)
    scores = {}
    for name in CROWDS:
        data = sets.load(name, options.data)
        majority = pd.read_parquet(options.data / name / "train.parquet", columns=["label"])
        scores[name] = figures(data, majority["label"].to_numpy(object))
    scores["Mean"] = np.mean(list(scores.values()), axis=0).tolist()
    rows = [[name, *map(docs.share, line)] for name, line in scores.items()]
    print(docs.table(["Set", *COLUMNS], rows))
    docs.write_csv("annotators", [["Set", *COLUMNS], *rows])
    body = "Shares of right labels: majority {}, votes alone {}, with the inputs {}."
    docs.write_section("annotators", body.format(*rows[-1][1:4]))


if __name__ == "__main__":
    main()
