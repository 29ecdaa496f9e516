"""Time the audit of CIFAR-10N's 50,000 × 384 features beside cleanlab's Datalab label check."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

from benchmarks import docs, sets
from benchmarks.measure import Measurement, measure
from labelsieve._utils.errors import InputError

Check = Callable[[np.ndarray, np.ndarray], np.ndarray]  # features and labels to flags


def _labelsieve() -> Check:
    from labelsieve import audit

    return lambda X, y: audit(X, y).rows["flagged"].to_numpy()


def _datalab() -> Check:
    from cleanlab import Datalab

    def check(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        lab = Datalab({"label": y.tolist()}, label_name="label", verbosity=0)
        lab.find_issues(features=X, issue_types={"label": {}})
        return lab.get_issues("label")["is_label_issue"].to_numpy()

    return check


# Each does its imports and returns the call to time.
CONTENDERS = {"labelsieve": _labelsieve, "Datalab": _datalab}


def contend(contender: str, data: sets.LabelledSet) -> dict[str, float | None]:
    from benchmarks import scores

    check = CONTENDERS[contender]()
    started = perf_counter()
    flagged = check(np.asarray(data.X), data.y)
    return {"seconds": perf_counter() - started, "f1": scores.f1(data.wrong, flagged)}


def compare(name: str, data: Path, repeats: int) -> str:
    runs: dict[str, list[Measurement]] = {contender: [] for contender in CONTENDERS}
    command = [sys.executable, "-m", "benchmarks.speed", "--set", name, "--data", str(data)]
    for _ in range(repeats):  # in turns, so that a busy spell hits both
        for contender in CONTENDERS:
            runs[contender].append(measure([*command, "--only", contender], cwd=sets.CHECKOUT))

    rows = []
    for contender, measured in runs.items():
        figures = [json.loads(run.output.splitlines()[-1]) for run in measured]
        rows.append(
            [
                contender,
                f"{median(figure['seconds'] for figure in figures):.1f}",
                f"{median(run.seconds for run in measured):.1f}",
                f"{max(run.peak_bytes for run in measured) / 2**30:.2f}",
                docs.share(median(figure["f1"] for figure in figures)),
            ]
        )
    return (
        f"{docs.table(['System', 'Call s', 'Process s', 'Peak GiB', 'F1'], rows)}\n\n"
        f"{name}, medians of {repeats}. {docs.machine()}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=sets.CIFAR10N, default="cifar10n_random1")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each contender")
    parser.add_argument("--only", choices=CONTENDERS, help="run one in this process; print JSON")
    sets.add_data_option(parser)
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more.")
    if options.only:
        try:
            print(json.dumps(contend(options.only, sets.load(options.set, options.data))))
        except InputError as error:
            parser.error(str(error))
    else:
        body = compare(options.set, options.data.resolve(), options.repeats)
        print(body)
        docs.write_section("speed", body)


if __name__ == "__main__":
    main()
