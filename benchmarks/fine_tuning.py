"""Named methods that fine-tune MiniLM on noisy labels, under one recipe.

The figures for injected noise come from `--set trec_weak --rows 1000 --noise symmetric:0.4
--methods 'ce[epochs=5]' 'co-teaching[epochs=5]'`, and those for people's from `--set noisyag_med
--rows 2000` with 4 epochs.
"""

import argparse

from benchmarks.sets import RESULTS, add_data_option, find_folder
from labelsieve.bench.jobs import Settings
from labelsieve.bench.planning import plan_grid
from labelsieve.bench.running import run_grid
from labelsieve.bench.sets import DataSpec
from labelsieve.bench.store import Store

NETWORK = "sentence-transformers/all-MiniLM-L6-v2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", default="banking_llm")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--methods", nargs="+", default=["ce", "elr"])
    parser.add_argument("--noise", nargs="*", default=[], help="injected, in place of the real")
    parser.add_argument("--seeds", type=int, default=1)
    add_data_option(parser)
    options = parser.parse_args()
    folder = find_folder(options.set, options.data)
    train, test = str(folder / "train.parquet"), folder / "test.parquet"
    spec = DataSpec(train, rows=options.rows, label="label", gold="gold", test=test)
    settings = Settings(network=NETWORK, pretrained=True, scores_curves=False)
    grid = plan_grid([spec], options.noise, options.methods, options.seeds, settings)
    store = Store(RESULTS / "fine-tuning")
    for job, stored in run_grid(grid, store):
        if "error" in stored:
            raise SystemExit(f"{job}: {stored['error']}")
    line = (
        "{method}, seed {seed}: {accuracy:.3f}, last epoch {accuracy_last:.3f}, {cpu_seconds:.0f} s"
    )
    for stored in filter(None, map(store.finished, grid.jobs)):
        print(line.format(**stored["row"]))


if __name__ == "__main__":
    main()
