"""How often an exported default model gives the class that `predict` does, on unseen rows.

It runs in a new environment that holds only onnxruntime, NumPy and tokenizers.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import labelsieve
from benchmarks import docs, sets
from benchmarks.install import PIP
from benchmarks.measure import measure

# The rows to train on, and those to compare.
SETS = {
    "clean_adult": (2000, 5000),
    "clean_cars": (1000, 300),
    "clean_letter": (2000, 4000),
    "triage_nurses": (600, 600),
    "clean_emotion": (400, 600),
    "clean_clinc": (900, 600),
    "clean_russian_topics": (200, 300),
    "hausa": (120, 200),
    "clean_japanese_nli": (200, 300),
    "cifar10n": (200, 400),
    "labelme_images": (200, 400),
    "large_jpegs": (200, 400),  # the same, enlarged
}


def rows_of(name: str, data: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """In a seeded order."""
    if name == "large_jpegs":
        X, y = rows_of("labelme_images", data)
        return X.map(enlarged), y
    if name == "cifar10n":
        X = pd.DataFrame({"image": list(sets.cifar_images(name, "test", data))})
        y = pd.read_parquet(data / name / "test.parquet")["gold"].to_numpy()
    else:
        found = sets.load(name, data)
        X, y = found.X, found.y
    order = np.random.default_rng(0).permutation(len(y))[: sum(SETS[name])]
    return X.iloc[order].reset_index(drop=True), y[order]


def decoded(image: np.ndarray | bytes) -> np.ndarray:
    if isinstance(image, np.ndarray):
        return image
    return np.asarray(Image.open(io.BytesIO(image)).convert("RGB"))


def enlarged(image: bytes) -> bytes:
    Image.fromarray(decoded(image)).resize((400, 300)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def compare(name: str, data: Path, python: Path, folder: Path) -> list[str]:
    (X, y), (seen, _) = rows_of(name, data), SETS[name]
    model, new = labelsieve.RobustClassifier().fit(X[:seen], y[:seen]), X[seen:]
    labelsieve.export(model, folder / "export")
    if "image" in new:
        np.save(folder / "pixels.npy", np.stack([decoded(image) for image in new["image"]]))
    columns = new.drop(columns="image", errors="ignore").to_dict("list")
    (folder / "rows.json").write_text(json.dumps(columns, default=str))
    run = measure([python, "-I", Path(__file__).with_name("export_runner.py"), folder])
    with np.load(folder / "served.npz") as served:
        same = served["labels"] == model.predict(new).astype(str)
        gap = np.abs(served["probabilities"] - model.predict_proba(new)).max()
    size = sum(file.stat().st_size for file in (folder / "export").iterdir())
    figures = f"{len(same):,}", f"{same.mean():.2%}", f"{gap:.0e}", f"{size / 1e6:.1f}"
    print(name, *figures, f"{run.seconds:.1f} s, {run.peak_bytes / 1e6:.0f} MB", file=sys.stderr)
    return [name, *figures]


def bare_python(folder: Path) -> Path:
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    packages = "onnxruntime", "numpy", "tokenizers"
    subprocess.run([*PIP, "--python", python, "install", *packages], check=True)
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--python", type=Path, help="of such an environment, if you have one")
    sets.add_data_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        python = options.python or bare_python(folder / "environment")
        rows = [compare(name, options.data, python, folder) for name in options.sets]
    print(docs.table(["Set", "Rows", "Same class", "Largest gap in probability", "MB"], rows))


if __name__ == "__main__":
    main()
