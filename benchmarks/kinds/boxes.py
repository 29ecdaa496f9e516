"""Boxes: `python -m benchmarks.kinds.boxes [cells blood gold small streets time]`."""

import io
import sys
import time
from collections.abc import Sequence
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

import labelsieve
from benchmarks.kinds.timing import cold_cpu_seconds
from benchmarks.scores import audit_scores, average_precision, f1
from benchmarks.sets import DATA, find_folder
from labelsieve._utils.effort import DEFAULT_IMAGE_ENCODER
from labelsieve.api.datasets import make_dataset
from labelsieve.io.boxes import new_box
from labelsieve.io.images import Images
from labelsieve.tasks import find_task
from labelsieve.tasks.base import Noise, Settings
from labelsieve.tasks.boxes import detecting
from labelsieve.tasks.boxes.evidence import Seen
from labelsieve.tasks.boxes.geometry import SAME, Votes, overlaps, partners

STREET_OBJECTS = {6: "sign", 8: "car", 9: "pedestrian", 10: "cyclist"}


def read(name: str, split: str = "train") -> pd.DataFrame:
    return pd.read_parquet(find_folder(name, DATA) / f"{split}.parquet")


def report(
    name: str, frame: pd.DataFrame, y: Sequence[Any], **settings: Any
) -> tuple[Any, np.ndarray]:
    result = labelsieve.audit(frame[["image"]], y, task="boxes", **settings)
    kind, rows, (low, high) = result.kind, result.rows, result.noise_rate_interval
    pairs = zip(y, frame["gold"], strict=True)
    wrong = np.array([kind.differs(kind.parse(given), kind.parse(gold)) for given, gold in pairs])
    scores = audit_scores(wrong, rows["error_probability"], rows["flagged"], result.noise_rate)
    figures = " ".join(f"{key} {value:.3f}" for key, value in scores.items() if value is not None)
    print(f"{name:24}{figures} interval {low:.3f}-{high:.3f}", flush=True)
    return result, wrong


def with_peer(name: str, frame: pd.DataFrame, y: Sequence[Any]) -> Any:
    """cleanlab gets our out-of-sample detections."""
    from cleanlab.object_detection.filter import find_label_issues
    from cleanlab.object_detection.rank import get_label_quality_scores

    objects: dict[int, Votes] = {}
    detect = detecting.out_of_sample

    def recorded(patches: Any, *rest: Any) -> Any:
        for row, votes in detect(patches, *rest):
            objects[row] = Seen(votes, patches.sizes[row]).objects
            yield row, votes

    with mock.patch.object(detecting, "out_of_sample", recorded):
        result, wrong = report(name, frame, y)
    kind = result.kind
    labels = [
        {"bboxes": one.corners, "labels": one.codes} for one in map(kind.drawn, map(kind.parse, y))
    ]
    predictions = []
    for _, found in sorted(objects.items()):
        boxes, codes = np.column_stack([found.corners, found.scores]), found.classes.argmax(1)
        by_class = (boxes[(codes == k) & (found.scores > 0.3)] for k in range(len(kind.classes)))
        predictions.append(np.fromiter(by_class, object))
    ap = average_precision(wrong, -get_label_quality_scores(labels, predictions, verbose=False))
    print(f"  cleanlab: ap {ap:.3f} f1 {f1(wrong, find_label_issues(labels, predictions)):.3f}")
    return result


def corrupted(frame: pd.DataFrame, rate: float) -> list[Any]:
    dataset = make_dataset(frame[["image"]], frame["gold"], task="boxes")
    noisy = find_task("boxes").corrupt(dataset, Noise(noise=f"symmetric:{rate}"), Settings()).labels
    shaped = dataset.labels.kind.shaped
    return [shaped(noisy[row]) if row in noisy else cell for row, cell in enumerate(frame["gold"])]


def cells() -> None:
    print("Targets: AP .85, F1 .78, and above cleanlab")
    with_peer("cells", frame := read("boxes_cells"), frame["label"])


def blood() -> None:
    print("Targets: half of the missed boxes proposed, and 80% of the proposals right")
    result, _ = report("blood", frame := read("boxes_blood"), frame["label"])
    kind, proposals = result.kind, result.parts[result.parts["given"].isna()]
    missed = right = 0
    for row, cells in enumerate(zip(frame["label"], frame["gold"], strict=True)):
        proposed = proposals["suggested"][proposals["row"] == row].tolist()
        given, gold, proposed = (kind.drawn(kind.parse(c)).corners for c in (*cells, proposed))
        lacking = gold[partners(overlaps(gold, given), SAME) < 0]
        missed += len(lacking)
        right += (partners(overlaps(lacking, proposed), SAME) >= 0).sum()
    print(
        f"  proposed {right / missed:.3f} of {missed:,}; right {right / max(len(proposals), 1):.3f}"
    )


def gold() -> None:
    print("Target: at most 5% flagged")
    for name in ("boxes_cells", "boxes_blood"):
        report(f"{name}, gold", frame := read(name), frame["gold"])


def small() -> None:
    """Few images, on which no constant was chosen."""
    frame = read("boxes_cells", "test")
    for rate in (0, 0.4):
        report(f"86 images, {rate:.0%}", frame, corrupted(frame, rate))


def streets() -> None:
    """Photos with small objects that overlap: a box around each region of a mask."""

    def boxes(mask: Any) -> list[dict[str, Any]]:
        codes = np.array(Image.open(io.BytesIO(mask["bytes"] if isinstance(mask, dict) else mask)))
        found = (
            new_box(name, (x.start, y.start, x.stop - x.start, y.stop - y.start))
            for code, name in STREET_OBJECTS.items()
            for y, x in ndimage.find_objects(ndimage.label(codes == code)[0])
        )
        return [box for box in found if min(box["w"], box["h"]) >= 5 and box["w"] * box["h"] >= 120]

    frame = read("masks_streets")
    frame["gold"] = frame["gold"].map(boxes)
    with_peer("streets", frame, corrupted(frame, 0.25))


def timing() -> None:
    """In CPU seconds, with an empty cache. The encoder is timed on 40 images."""
    import timm
    import torch

    network = timm.create_model(
        DEFAULT_IMAGE_ENCODER, pretrained=True, dynamic_img_size=True
    ).eval()
    for name in ("boxes_cells", "boxes_blood"):
        frame = read(name)
        ours = cold_cpu_seconds(report, name, frame, frame["label"])
        images, start = Images(frame["image"]), time.process_time()
        for first in range(0, 40, 8):
            batch = [images.open(row) for row in range(first, first + 8)]
            size = [14 * round(side / 14) for side in batch[0].size]
            with torch.inference_mode():
                pixels = torch.from_numpy(np.stack([image.resize(size) for image in batch]))
                network(pixels.permute(0, 3, 1, 2) / 255)
        theirs = (time.process_time() - start) * len(frame) / 40
        print(f"  audit {ours:.0f} s; DINOv2 {theirs:.0f} s; ratio {ours / theirs:.2f}, target 3")


if __name__ == "__main__":
    parts = {"cells": cells, "blood": blood, "gold": gold, "small": small, "streets": streets}
    for part in sys.argv[1:] or list(parts):
        (parts | {"time": timing})[part]()
