"""Memory, CPU time and F1 of audits of many rows, many classes and many images."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from time import process_time

import numpy as np

from benchmarks import docs
from benchmarks.measure import measure
from benchmarks.sets import CHECKOUT

WIDTH = 128
NOISE = 0.2
_GIB = 2**30
_BLOCK = 10_000
# Rows, classes, and the spread of the classes' centres, which leaves them overlapping a little.
CASES = {
    "rows": [(100_000, 20, 0.35), (1_000_000, 20, 0.35)],
    "classes": [(200_000, 5000, 0.55)],
    "images": [(10_000, 10, 0.0), (100_000, 10, 0.0)],
}

Figures = dict[str, float]


def noisy_labels(truth: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    """Half of the errors go to the next class, and half to any other."""
    steps = np.where(rng.random(len(truth)) < 0.5, 1, rng.integers(1, classes, len(truth)))
    return (truth + steps * (rng.random(len(truth)) < NOISE)) % classes


def vectors(rows: int, classes: int, spread: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gaussian classes, their noisy labels and their true ones."""
    rng = np.random.default_rng(0)
    centres = spread * rng.standard_normal((classes, WIDTH), np.float32)
    truth = rng.integers(classes, size=rows)
    X = rng.standard_normal((rows, WIDTH), np.float32)
    for start in range(0, rows, _BLOCK):
        X[start : start + _BLOCK] += centres[truth[start : start + _BLOCK]]
    return X, noisy_labels(truth, classes, rng), truth


def write_images(folder: Path, rows: int, classes: int) -> None:
    """Speckled squares of 32 pixels in a colour for each class. A name ends in the true class."""
    from PIL import Image

    rng = np.random.default_rng(0)
    colours, truth = rng.integers(0, 192, (classes, 3)), rng.integers(classes, size=rows)
    for label in range(classes):
        (folder / str(label)).mkdir(parents=True)
    for row, label in enumerate(noisy_labels(truth, classes, rng)):
        pixels = (colours[truth[row]] + rng.integers(0, 64, (32, 32, 3))).astype(np.uint8)
        Image.fromarray(pixels).save(folder / str(label) / f"{row}-{truth[row]}.jpg")


def write_encoder(folder: Path) -> None:
    """An untrained vision transformer of one layer, 24 wide, for images of 16 pixels."""
    import timm
    import torch
    from safetensors.torch import save_file

    architecture = "vit_tiny_patch16_224"
    shape = {"img_size": 16, "patch_size": 4, "embed_dim": 24, "depth": 1, "global_pool": "avg"}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = timm.create_model(architecture, num_classes=0, **shape)
    folder.mkdir()
    save_file(network.state_dict(), folder / "model.safetensors")
    pretrained = network.pretrained_cfg | {"input_size": [3, 16, 16], "num_classes": 0}
    config = {"architecture": architecture, "model_args": shape, "pretrained_cfg": pretrained}
    (folder / "config.json").write_text(json.dumps(config))


def run_case(case: str, rows: int, classes: int, spread: float, folder: Path) -> Figures:
    """Audit and save. The time leaves out making the data."""
    from labelsieve import audit
    from labelsieve.api.auditing import audit_dataset
    from labelsieve.api.datasets import dataset_from_table
    from labelsieve.io.reading import read_table

    if case == "images":
        write_images(folder / "images", rows, classes)
        write_encoder(folder / "encoder")
        started = process_time()
        dataset = dataset_from_table(read_table(folder / "images"))
        result = audit_dataset(dataset, image_encoder=str(folder / "encoder"))
        wrong = np.array([not Path(i).stem.endswith(f"-{Path(i).parent}") for i in result.ids])
    else:
        X, y, truth = vectors(rows, classes, spread)
        started = process_time()
        result, wrong = audit(X, y), y != truth
    result.save(folder / "audit")
    flagged = result.rows["flagged"].to_numpy()
    return {
        "seconds": process_time() - started,
        "f1": float(2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())),
        "rate": result.noise_rate,
    }


def _measured(case: str, position: int) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        command = ["env", f"LABELSIEVE_CACHE={folder}/cache", sys.executable, "-m", __spec__.name]
        run = measure([*command, "--child", case, str(position), folder], CHECKOUT)
    return json.loads(run.output) | {"gib": run.peak_bytes / _GIB}


def section(case: str, runs: list[Figures]) -> str:
    unit = "images" if case == "images" else "rows"
    lines = (
        f"{rows:,} {unit}, {classes:,} classes: {run['seconds']:.0f} CPU s, {run['gib']:.2f} GiB, "
        f"F1 {docs.share(run['f1'])}."
        for (rows, classes, _), run in zip(CASES[case], runs, strict=True)
    )
    return f"{' '.join(lines)} {docs.machine()}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        case, position, folder = options.child
        print(json.dumps(run_case(case, *CASES[case][int(position)], Path(folder))))
        return
    for case in options.cases:
        body = section(case, [_measured(case, i) for i in range(len(CASES[case]))])
        print(body, flush=True)
        docs.write_section(f"scale-{case}", body)


if __name__ == "__main__":
    main()
