"""Train on Fashion-MNIST from scratch, and rewrite its table in docs/benchmarks.md."""

import argparse
import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks import docs, sets

OTHERS = "ce,co-teaching,decoupling,mixup,forward,reweight,t-revision,ptd,bltm,causalnl"
ORDER = [*OTHERS.split(","), "reidvae", "auto"]
RATES = "idn:0.5,idn:0.2,idn:0.4"
PARTS = {  # noises, methods and epochs; None leaves a method its own
    "reidvae": [(RATES, "reidvae", None)],
    "baselines": [("idn:0.5", "causalnl,co-teaching,ce", 12)],  # as many as reidvae's
    "short": [("idn:0.45", OTHERS, 3), ("idn:0.2,idn:0.5", "ce,co-teaching", 3)],
    "auto": [(RATES, "auto", 6), ("idn:0.2,idn:0.4", "auto", 12), (RATES, "auto", None)],
}
KEY = ["Method", "Epochs"]


def bench(folder: Path, noises: str, methods: str, epochs: int | None) -> None:
    words = ["--data", "fashion-mnist", "--noise", noises, "--method", methods, "--out", folder]
    words += ["--epochs", str(epochs)] if epochs else []
    subprocess.run([sys.executable, "-m", "labelsieve", "bench", *words], check=True)


def lines(results: pd.DataFrame, earlier: pd.DataFrame) -> list[list[str]]:
    """A line for each method and length. Those in `results` replace the `earlier` ones."""
    rows = earlier.set_index(KEY).to_dict("index")
    for (name, epochs), runs in results.groupby(["method", "epochs"]):
        rows[name, f"{epochs:.0f}"] = {"CPU s": f"{runs['cpu_seconds'].mean():.0f}"} | {
            f"IDN-{float(noise.partition(':')[2]):.0%}": f"{100 * accuracy:.1f}"
            for noise, accuracy in runs.groupby("noise")["accuracy"].mean().items()
        }
    titles = [*sorted({title for row in rows.values() for title in row} - {"CPU s"}), "CPU s"]
    keys = sorted(rows, key=lambda key: (ORDER.index(key[0]), int(key[1])))
    cells = ([*key, *(rows[key].get(title) or docs.ABSENT for title in titles)] for key in keys)
    return [[*KEY, *titles], *cells]


def brief(header: list[str], *rows: list[str]) -> str:
    """Each method's longest runs, if they reach the highest noise rate."""
    longest = {row[0]: row for row in rows}.values()
    columns = zip(header, *(row for row in longest if row[-2] != docs.ABSENT), strict=True)
    titles, *shown = zip(*(c for c in columns if set(c[1:]) != {docs.ABSENT}), strict=True)
    return docs.table(titles, shown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=list(PARTS), help="to train")
    parser.add_argument("--out", type=Path, default=sets.RESULTS / "fashion")
    options = parser.parse_args()
    for part in options.only:
        for grid in PARTS[part]:
            bench(options.out, *grid)
    earlier = pd.read_csv(docs.MEASURED / "fashion.csv", dtype=str, keep_default_na=False)
    table = lines(pd.read_csv(options.out / "results.csv"), earlier)
    print(docs.table(table[0], table[1:]))
    docs.write_csv("fashion", table)
    docs.write_section("fashion", brief(*table))


if __name__ == "__main__":
    main()
