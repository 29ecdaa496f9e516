"""`python -m benchmarks.experiments MODULE [NAME...]` runs them, and rewrites their results."""

import argparse
from importlib import import_module

import pandas as pd

from benchmarks.experiments import FOLDER, SEEDS
from labelsieve.io.storage import atomic_file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", choices=sorted(f.stem for f in FOLDER.glob("[!_]*.py")))
    parser.add_argument("names", nargs="*", help="by default all of the module's systems")
    options = parser.parse_args()
    experiments = import_module(f"benchmarks.experiments.{options.module}").EXPERIMENTS
    file = FOLDER / f"{options.module}.csv"
    for name in options.names or experiments:
        lines = [(name, seed, *experiments[name].run(seed)) for seed in SEEDS]
        table = pd.DataFrame(lines, columns=["name", "seed", "score", "baseline"]).round(4)
        print(table.to_string(header=False, index=False), flush=True)
        if file.exists():
            table = pd.concat([pd.read_csv(file).query("name != @name"), table])
        with atomic_file(file) as draft:
            table.sort_values(["name", "seed"]).to_csv(draft, index=False)


if __name__ == "__main__":
    main()
