"""What `benchmarks.faults` disturbs: everything that writes, on tiny data."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import labelsieve
from labelsieve import cli
from labelsieve.io import storage

ROWS, IMAGES = 90, 12
Step = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    name: str
    run: Step
    run_earlier: Step | None = None  # leaves another result in the same place
    prepare: Step = lambda: None
    load: Step = lambda: None  # what a reader gets, where the visible files do not tell
    killed: bool = False
    in_steps: bool = False  # it commits more than once
    companion: str = ""  # a file that a kill may leave absent


def make_inputs(folder: Path) -> None:
    import numpy as np
    import pandas as pd
    from PIL import Image

    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    frame = pd.DataFrame(2.5 * np.eye(3)[rows % 3] + rng.normal(0, 0.7, (ROWS, 3)))
    frame = frame.round(3).set_axis(list("xyz"), axis=1)
    frame["kind"] = np.array(["cat", "dog", "owl"])[(rows + (rows < 9)) % 3]
    folder.mkdir()
    frame.to_csv(folder / "pets.csv", index=False)
    for i in range(IMAGES):
        (folder / "photos" / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 256, (16, 16), np.uint8)
        Image.fromarray(pixels).save(folder / "photos" / "ab"[i % 2] / f"{i}.png")
    (folder / "probs.csv").write_text("a,b\n" + "0.6,0.4\n" * IMAGES)


def _steps(*steps: str | Step) -> Step:
    """Command lines and calls, in turn."""

    def run() -> None:
        for step in steps:
            try:
                cli.main(step.split()) if isinstance(step, str) else step()
            except SystemExit as stop:
                if stop.code:
                    raise

    return run


def _decide(*answers: Any) -> None:
    """As the review page does. A row for each answer, and then one to drop."""
    from labelsieve.results.decisions import Decisions

    decided = dict(enumerate([*answers, labelsieve.DROP]))
    Decisions("audit", labelsieve.load_audit("audit")).record(decided)


def _stored(kind: str) -> Any:
    with suppress(labelsieve.InputError):
        bundle = storage.load_bundle(kind, kind, version=2**31)
        return repr(bundle.config), {name: a.tobytes() for name, a in bundle.arrays.items()}
    return None


_AUDIT = "audit pets.csv --label kind --effort fast --out audit"
_TRAIN = "train pets.csv --label kind --out model"
_AUTO = f"{_TRAIN} --effort fast"
_NAMED = f"{_TRAIN} --method co-teaching --set noise_rate=0.1 --epochs 6"
_BENCH = "bench --data pets.csv --label kind --noise pair:0.2 --method ce --epochs 4"
_CORRUPT = "corrupt pets.csv --label kind --out noisy.csv --noise"
_REVIEWED = _steps(_AUDIT, partial(_decide, "cat", "dog"))
_PHOTOS = _steps("audit photos --pred-probs probs.csv --out audit", partial(_decide, "b", "b"))

CASES = (
    Case(
        "audit",
        _steps(_AUDIT),
        _steps(f"{_AUDIT} --ignore z", partial(_decide, "cat", "dog")),
        load=partial(_stored, "audit"),
        killed=True,
    ),
    Case(
        "train",
        _steps(_NAMED),
        _steps(f"{_NAMED} --seed 1"),
        load=partial(_stored, "model"),
        killed=True,
    ),
    Case(
        "bench",
        _steps(f"{_BENCH} --seeds 2 --out grid"),
        _steps(f"{_BENCH} --out grid"),
        killed=True,
        in_steps=True,
    ),
    Case(
        "apply",
        _steps("apply audit --out fixed.csv"),
        _steps("apply audit --drop-flagged --out fixed.csv"),
        _REVIEWED,
        killed=True,
        companion="fixed.changes.csv",
    ),
    Case(
        "apply, images",
        _steps("apply audit --out fixed"),
        prepare=_PHOTOS,
        killed=True,
        companion="fixed.changes.csv",
    ),
    Case("train, auto", _steps(_AUTO), _steps(f"{_AUTO} --ignore z")),
    Case(
        "predict",
        _steps("predict model pets.csv --out guesses.parquet"),
        prepare=_steps(_AUTO),
    ),
    Case("corrupt", _steps(f"{_CORRUPT} pair:0.2"), _steps(f"{_CORRUPT} pair:0.4")),
)
