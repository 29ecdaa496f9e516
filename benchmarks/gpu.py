"""Everything that needs a GPU: its tests, the trainer's speed, and training on CIFAR."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import docs, sets
from labelsieve._utils.hardware import best_device
from labelsieve.bench.official import HUMAN_LABELS
from labelsieve.bench.store import Store
from labelsieve.bench.tables import results_frame

METHODS = "ce,co-teaching,reidvae"
GRIDS = {  # the set, the noise and the methods
    "cifar10": ("cifar10", "idn:0.4", METHODS),
    "cifar10n": ("cifar10n", "worst", METHODS),
    "auto-cifar10": ("cifar10", "idn:0.2,idn:0.5", "auto"),
    "auto-cifar100": ("cifar100", "idn:0.2,idn:0.5", "auto"),
    "auto-cifar10n": ("cifar10n", "aggregate,worst", "auto"),
}
PARTS = ("tests", "trainer", *GRIDS)


def commands(data_dir: Path, cifar_dir: Path, out: Path, device: str) -> dict[str, list[str]]:
    """For each part, the words after `python -m`."""
    workers = str(min(8, os.cpu_count() or 1))
    bench = ["labelsieve", "bench", "--data-dir", str(cifar_dir), "--out", str(out)]
    return {
        "tests": ["pytest", "-q", "-k", device],
        "trainer": ["benchmarks.trainer", "--data-dir", str(data_dir), "--workers", workers],
        **{
            part: [*bench, "--data", name, "--noise", noise, "--method", methods]
            for part, (name, noise, methods) in GRIDS.items()
        },
    }


def unpack_sheets(data: Path, out: Path) -> None:
    """CIFAR-10, CIFAR-10N and CIFAR-100 in their official format, from the copy in JPEG sheets."""
    import torch

    def records(name: str, split: str, label_bytes: int) -> np.ndarray:
        gold = pd.read_parquet(data / name / f"{split}.parquet")["gold"]
        codes = np.unique(gold, return_inverse=True)[1]  # the official order is alphabetical
        planes = sets.cifar_images(name, split, data).transpose(0, 3, 1, 2).reshape(len(gold), -1)
        return np.column_stack([*[codes.astype(np.uint8)] * label_bytes, planes])

    ten, hundred = out / "cifar-10-batches-bin", out / "cifar-100-binary"
    for folder in (ten, hundred):
        folder.mkdir(parents=True, exist_ok=True)
    for number, part in enumerate(np.array_split(records("cifar10n", "train", 1), 5), 1):
        part.tofile(ten / f"data_batch_{number}.bin")
    records("cifar10n", "test", 1).tofile(ten / "test_batch.bin")
    for split in ("train", "test"):  # the copy has no superclasses, so each class is its own
        records("cifar100", split, 2).tofile(hundred / f"{split}.bin")
    train = pd.read_parquet(data / "cifar10n" / "train.parquet")
    keys = HUMAN_LABELS["CIFAR-10_human.pt"] | {"gold": "clean_label"}
    classes = np.unique(train["gold"])
    human = {key: classes.searchsorted(train[column]) for column, key in keys.items()}
    torch.save(human, out / "CIFAR-10_human.pt")


def report(results: pd.DataFrame) -> str:
    rows = []
    for run in results.sort_values(["method", "data", "noise"]).itertuples():
        figures = [str(run.epochs), f"{100 * run.accuracy:.1f}", f"{run.seconds:.0f}"]
        rows.append([run.method, run.data, run.noise, run.network, *figures])
    header = ["Method", "Set", "Noise", "Network", "Epochs", "Accuracy", "Seconds"]
    return f"{docs.table(header, rows)}\n\nHardware: {'; '.join(results['hardware'].unique())}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, default=sets.CHECKOUT / "data")
    parser.add_argument(
        "--sheets",
        type=Path,
        nargs="?",
        const=sets.DATA,
        help="take CIFAR from the JPEG sheets among the benchmark sets, not official files",
    )
    parser.add_argument("--out", type=Path, default=sets.CHECKOUT / "benchmarks/results/gpu")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    options = parser.parse_args()
    if (device := best_device().type) == "cpu":
        parser.error("PyTorch finds no GPU on this machine. Run this on one that has one.")
    data_dir = cifar_dir = options.data_dir.resolve()
    grid = options.out.resolve() / ("sheets" if options.sheets else "official")
    if options.sheets:
        unpack_sheets(options.sheets, cifar_dir := grid / "data")
    failed = [
        part
        for part, words in commands(data_dir, cifar_dir, grid, device).items()
        if part in options.only
        and subprocess.run([sys.executable, "-m", *words], cwd=sets.CHECKOUT).returncode
    ]
    if not (results := results_frame(Store(grid).runs())).empty:
        note = " The images are a JPEG copy of the official ones." * bool(options.sheets)
        docs.write_section("gpu", report(results) + note)
    sys.exit(f"These parts failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
