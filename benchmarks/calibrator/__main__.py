"""Fit the calibrator that ships, and those that score each set without having seen it."""

import argparse
import sys

import numpy as np

from benchmarks import sets
from benchmarks.calibrator import folds, sources
from benchmarks.calibrator.examples import examples
from benchmarks.calibrator.fitting import case_of, fit
from labelsieve.tasks.classification.scoring import calibrator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", type=int, default=48, help="examples from each source")
    sets.add_data_option(parser)
    options, cases = parser.parse_args(), []
    for name in sources.ALL:
        print(f"Auditing variants of {name}", file=sys.stderr)
        cases += filter(
            None, map(case_of, examples(name, options.variants, options.data, folds.CACHE))
        )
    print(f"Fitting to {len(cases):,} examples", file=sys.stderr)
    np.savez_compressed(calibrator.FILE, **fit(cases))
    for file in sorted(set(map(folds.file_without, sets.ALL))):
        np.savez(file, **fit([case for case in cases if folds.file_without(case.source) != file]))


if __name__ == "__main__":
    main()
