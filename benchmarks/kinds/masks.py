"""Masks: `python -m benchmarks.kinds.masks [real gold other cells time]`."""

import io
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

import labelsieve
from benchmarks.kinds.timing import cold_cpu_seconds
from benchmarks.scores import audit_scores, average_precision, f1
from benchmarks.sets import DATA, find_folder
from labelsieve._utils.effort import DEFAULT_IMAGE_ENCODER, NORMAL
from labelsieve._utils.seeds import stream
from labelsieve.features.encoders import ImageEncoder
from labelsieve.features.patches import Patches
from labelsieve.io.images import Images
from labelsieve.learners.folds import assign_folds
from labelsieve.tasks.masks.scenes import picture, resized, working_shape
from labelsieve.tasks.masks.segmenting import Segmenter

TARGETS = "AP .75, F1 .68, above cleanlab, and at most 5% flagged with gold as labels"


def read(name: str = "masks_streets") -> pd.DataFrame:
    return pd.read_parquet(find_folder(name, DATA) / "train.parquet")


def decoded(cells: Any) -> list[np.ndarray]:
    return [np.asarray(Image.open(io.BytesIO(cell))) for cell in cells]


def report(name: str, images: pd.Series, masks: list, gold: list) -> labelsieve.AuditResult:
    result = labelsieve.audit(images.to_frame(), masks, task="masks")
    rows, (low, high) = result.rows, result.noise_rate_interval
    before, after = (
        np.array([np.sum(one != truth) for one, truth in zip(some, gold, strict=True)])
        for some in (masks, decoded(rows["suggested"]))
    )
    scores = audit_scores(before > 0, rows["error_probability"], rows["flagged"], result.noise_rate)
    figures = " ".join(f"{key} {value:.3f}" for key, value in scores.items() if value is not None)
    pixels = f"wrong pixels {before.sum():,}, with all suggestions {after.sum():,}"
    print(f"{name:16}{figures} interval {low:.3f}-{high:.3f}; {pixels}", flush=True)
    return result


def real() -> None:
    """cleanlab gets the very predictions that the audit used, at their size."""
    from cleanlab.segmentation.filter import find_label_issues
    from cleanlab.segmentation.rank import get_label_quality_scores

    frame = read()
    masks, gold = decoded(frame["label"]), decoded(frame["gold"])
    print(f"Targets: {TARGETS}")
    result = report("streets", frame["image"], masks, gold)
    wrong = [(one != truth).any() for one, truth in zip(masks, gold, strict=True)]
    images, rng, shape = Images(frame["image"]), stream(0, "scores"), working_shape(*masks[0].shape)
    folds = assign_folds(np.zeros(len(masks), int), result.groups, rng)
    classes = len(result.classes)
    predict = Segmenter(Patches(images), masks.__getitem__, classes, folds, NORMAL.landmarks, rng)
    predicted = np.stack([predict(row, picture(images, row, shape)) for row in range(len(masks))])
    predicted = predicted.transpose(0, 3, 1, 2)
    small = np.stack([resized(mask, shape) for mask in masks]).astype(int)
    doubt = -get_label_quality_scores(small, predicted, verbose=False)[0]
    issues = find_label_issues(small, predicted, n_jobs=1, verbose=False).mean(axis=(1, 2))
    best = max(f1(wrong, doubt >= threshold) for threshold in doubt)
    print(
        f"cleanlab        ap {average_precision(wrong, doubt):.3f} (by its share of flagged pixels "
        f"{average_precision(wrong, issues):.3f}) f1 {f1(wrong, issues > 0):.3f} "
        f"(at the best threshold {best:.3f})"
    )


def gold() -> None:
    frame = read()
    report("streets, gold", frame["image"], truths := decoded(frame["gold"]), truths)


def spoiled(masks: list[np.ndarray], rate: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Errors that the audit's own slips lack."""
    noisy, classes = list(masks), max(mask.max() for mask in masks) + 1
    for row in np.flatnonzero(rng.random(len(masks)) < rate):
        mask, (height, width) = masks[row].copy(), masks[row].shape
        match rng.integers(5):
            case 0:  # a polygon
                corners = rng.random(2) * 0.7 + rng.random((4, 2)) * 0.35
                pen = ImageDraw.Draw(image := Image.fromarray(mask))
                pen.polygon(
                    (corners * [width, height]).ravel().tolist(), int(rng.integers(classes))
                )
                mask = np.asarray(image)
            case 1:  # one class for another, throughout
                old = rng.choice(np.flatnonzero(np.bincount(mask.ravel()) > mask.size / 100))
                mask[mask == old] = (old + rng.integers(1, classes)) % classes
            case 2:  # out of register
                mask = np.roll(mask, rng.choice([-1, 1]) * rng.integers(6, 15), rng.integers(2))
            case 3:  # another image's
                mask = resized(masks[rng.integers(len(masks))], mask.shape)
            case 4:  # left unfinished
                mask[:, round(width * rng.uniform(0.75, 0.92)) :] = 0
        noisy[row] = mask
    return noisy


def other() -> None:
    frame = read()
    truths = decoded(frame["gold"])
    report(
        "streets, other", frame["image"], spoiled(truths, 0.12, np.random.default_rng(1)), truths
    )


def cells() -> None:
    """Blood cells, with an ellipse in each box for their masks."""
    frame, truths = read("boxes_cells").tail(150), []
    names = sorted({box["class"] for boxes in frame["gold"] for box in boxes})
    for content, boxes in zip(frame["image"], frame["gold"], strict=True):
        pen = ImageDraw.Draw(mask := Image.new("L", Image.open(io.BytesIO(content)).size))
        for box in sorted(boxes, key=lambda box: -box["w"] * box["h"]):
            corners = box["x"], box["y"], box["x"] + box["w"], box["y"] + box["h"]
            pen.ellipse(corners, 1 + names.index(box["class"]))
        truths.append(np.asarray(mask))
    report("cells, gold", frame["image"], truths, truths)
    report("cells, other", frame["image"], spoiled(truths, 0.3, np.random.default_rng(2)), truths)


def timing() -> None:
    """In CPU seconds, with an empty cache and the libraries imported."""
    import timm  # noqa: F401
    import torch

    frame = read()
    ours = cold_cpu_seconds(labelsieve.audit, frame[["image"]], frame["label"], task="masks")
    network = ImageEncoder(DEFAULT_IMAGE_ENCODER).of_any_size(torch.device("cpu"), torch.float32)
    images, start = Images(frame["image"][::5]), time.process_time()
    for row in range(len(images)):
        image = images.open(row)
        pixels = np.array(image.resize([14 * round(side / 14) for side in image.size]), np.float32)
        with torch.inference_mode():
            network(torch.from_numpy(pixels / 255).permute(2, 0, 1)[None])
    theirs = (time.process_time() - start) * len(frame) / len(images)
    print(
        f"Audit {ours:.1f} s; DINOv2-small {theirs:.1f} s, from every fifth image; "
        f"ratio {ours / theirs:.2f}, against a target of 3"
    )


if __name__ == "__main__":
    parts = {"real": real, "gold": gold, "other": other, "cells": cells, "time": timing}
    for part in sys.argv[1:] or ["real", "gold", "other", "cells"]:
        parts[part]()
