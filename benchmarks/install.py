"""Install from a wheel and from a git URL, and audit a CSV and an image folder with each.

To be quick, each install is `--no-deps`, into a new environment that borrows this one's
dependencies. So it checks the package's own files and command, and not its list of dependencies.
"""

import argparse
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from benchmarks import docs, scores
from benchmarks.measure import measure
from benchmarks.sets import CHECKOUT, write_image_folder
from labelsieve.noise import corrupt

ROWS = 300
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


def write_samples(folder: Path) -> np.ndarray:
    """Digits as digits.csv and as the folder digits. Returns which rows' labels were spoiled."""
    digits = load_digits()
    truth = digits.target[:ROWS]
    given = np.asarray(corrupt(truth, "symmetric:0.2"))
    table = pd.DataFrame(digits.data[:ROWS], columns=digits.feature_names)
    table.assign(label=given).to_csv(folder / "digits.csv", index=False)
    pixels = (digits.images[:ROWS] * 255 / 16).astype(np.uint8)
    write_image_folder(pixels, given, folder / "digits")
    return given != truth


def build_wheel(folder: Path) -> str:
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT], check=True)
    return str(next(folder.glob("labelsieve-*.whl")))


def install(requirement: str, environment: Path) -> Path:
    """The `labelsieve` command of a new environment."""
    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    subprocess.run([*PIP, "--python", python, "install", "--no-deps", requirement], check=True)
    # A path in a .pth file adds that folder's packages, but not its editable installs.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = [str(python), "-c", "import labelsieve; print(labelsieve.__file__)"]
    loaded = Path(measure(where, cwd=environment).output.strip())
    if not loaded.is_relative_to(environment):
        raise SystemExit(f"The new environment loads labelsieve from {loaded}. Unset PYTHONPATH.")
    return environment / "bin" / "labelsieve"


def audit(command: Path, data: Path, wrong: np.ndarray) -> str:
    """Run an audit, check what it wrote, and describe the outcome."""
    out = command.parents[1] / f"audit-of-{data.name}"
    label = [] if data.is_dir() else ["--label", "label"]
    run = measure([command, "audit", data, *label, "--out", out], cwd=data.parent)
    issues = pd.read_csv(out / "issues.csv")
    rows = [int(Path(name).stem) for name in issues["id"]] if data.is_dir() else issues["row"]
    written = all((out / name).stat().st_size for name in ("summary.json", "report.html"))
    if not written or sorted(rows) != list(range(ROWS)):
        raise SystemExit(f"The audit of {data.name} by {command} is incomplete.")
    found = scores.average_precision(wrong[rows], issues["error_probability"])
    return f"AP {docs.share(found)}, {run.seconds:.0f} s"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        wrong = write_samples(folder)
        sources = {"wheel": build_wheel(folder), "git URL": f"git+{CHECKOUT.as_uri()}"}
        for number, (source, requirement) in enumerate(sources.items()):
            # An empty cache for each, so that each has to run the image encoder.
            os.environ["LABELSIEVE_CACHE"] = str(folder / f"cache-{number}")
            command = install(requirement, folder / f"environment-{number}")
            outcomes = [audit(command, folder / name, wrong) for name in ("digits.csv", "digits")]
            rows.append([source, *outcomes])
    print(docs.table(["Installed from", "CSV", "Image folder"], rows))


if __name__ == "__main__":
    main()
