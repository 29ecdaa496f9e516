"""Train on Fashion-MNIST from scratch, and rewrite its table in docs/benchmarks.md."""

import argparse
import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks import docs, sets

PAPER_METHODS = (
    "ce,co-teaching,decoupling,mixup,forward,reweight,t-revision,ptd,bltm,causalnl,reidvae"
)
NAMED_GRIDS = (
    ("idn:0.45", PAPER_METHODS),
    ("idn:0.2,idn:0.5", "ce,co-teaching,reidvae"),
)
AUTO_NOISES = "idn:0.2,idn:0.4,idn:0.5"


def bench(folder: Path, noises: str, methods: str, epochs: int | None) -> None:
    words = ["--data", "fashion-mnist", "--noise", noises, "--method", methods, "--out", folder]
    words += ["--epochs", str(epochs)] if epochs else []
    subprocess.run([sys.executable, "-m", "labelsieve", "bench", *words], check=True)


def lines(results: pd.DataFrame) -> list[list[str]]:
    rates = sorted(results["noise"].unique(), key=lambda noise: float(noise.partition(":")[2]))
    rows = []
    for name in [*PAPER_METHODS.split(","), "auto"]:
        for epochs, runs in results[results["method"] == name].groupby("epochs"):
            accuracy = runs.groupby("noise")["accuracy"].mean()
            cells = [f"{100 * accuracy[r]:.1f}" if r in accuracy else docs.ABSENT for r in rates]
            rows.append([name, f"{epochs:.0f}", *cells, f"{runs['cpu_seconds'].mean():.0f}"])
    titles = [f"IDN-{float(noise.partition(':')[2]):.0%}" for noise in rates]
    return [["Method", "Epochs", *titles, "CPU s"], *rows]


def brief(header: list[str], *rows: list[str]) -> str:
    """Each method's longest runs, if they cover three noise rates."""
    longest = {row[0]: row for row in rows}.values()
    covering = [row for row in longest if sum(cell != docs.ABSENT for cell in row[2:-1]) >= 3]
    return docs.table(header, covering)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3, help="of the published methods")
    parser.add_argument("--auto-epochs", type=int, help="of auto; by default its own")
    parser.add_argument("--table-only", action="store_true", help="train nothing")
    parser.add_argument("--out", type=Path, default=sets.CHECKOUT / "benchmarks/results/fashion")
    options = parser.parse_args()
    if not options.table_only:
        for noises, methods in NAMED_GRIDS:
            bench(options.out, noises, methods, options.epochs)
        bench(options.out, AUTO_NOISES, "auto", options.auto_epochs)
    table = lines(pd.read_csv(options.out / "results.csv"))
    print(docs.table(table[0], table[1:]))
    docs.write_csv("fashion", table)
    docs.write_section("fashion", brief(*table))


if __name__ == "__main__":
    main()
