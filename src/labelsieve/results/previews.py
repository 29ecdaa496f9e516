"""Small, JSON-ready likenesses of the rows that the report shows."""

import base64
import io
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse

from labelsieve.data.dataset import MEDIA, Column, Inputs, Kind
from labelsieve.io.sounds import Clip
from labelsieve.results.record import suspect_order
from labelsieve.results.report import Preview, listed_rows, shorten, shown_positions
from labelsieve.results.report.content import shorten_apart

THUMBNAIL_SIDE = 160
_TINY_SIDE = 64  # up to this, pixels are kept exactly and drawn as squares
_MAX_IMAGES = 2
_MAX_SOUNDS = 2
_SOUND_SECONDS, _WAVE_BARS = 5, 64
_MAX_TEXTS = 3
_MAX_CELLS = 12
_MAX_CHARACTERS = 600
_MAX_VECTOR_VALUES = 4


def make_previews(
    inputs: Inputs,
    rows: pd.DataFrame,
    conflicting_duplicates: Sequence[Sequence[int]] = (),
    outliers: Sequence[int] = (),
    decided: Collection[int] = (),
    side: int = 0,
    also: Collection[int] = (),
) -> dict[int, Preview]:
    """By position: `images`, `sounds`, `texts` and `cells`, and the number of columns `omitted`."""
    order, side = suspect_order(rows), side or THUMBNAIL_SIDE
    ranked = order[rows["given"].notna().to_numpy()[order]]
    listed = listed_rows(ranked, rows["flagged"].to_numpy(bool)[ranked], decided)
    images = [c for c in inputs.columns if c.kind is Kind.IMAGE][:_MAX_IMAGES]
    sounds = [c for c in inputs.columns if c.kind is Kind.SOUND][:_MAX_SOUNDS]
    texts = [c for c in inputs.columns if c.kind is Kind.TEXT][:_MAX_TEXTS]
    cells = [c for c in inputs.columns if c.kind not in (*MEDIA, Kind.TEXT)][:_MAX_CELLS]
    return {
        position: {
            "images": [
                {"column": shorten(c.name), **_thumbnail(image, side)}
                for c in images
                if (image := c.values.open(position, side)) is not None
            ],
            "sounds": [
                {"column": shorten(c.name), **excerpt_of(clip)}
                for c in sounds
                if (clip := c.values.open(position))
            ],
            "texts": [
                [shorten(name), text]
                for name, text in shorten_apart(
                    {c.name: c.values[position] or "(empty)" for c in texts}, _MAX_CHARACTERS
                )
            ],
            "cells": [[shorten(c.name, 40), _cell(c, position)] for c in cells],
            "omitted": len(inputs.columns) - sum(map(len, (images, sounds, texts, cells))),
        }
        for position in sorted({*shown_positions(listed, conflicting_duplicates, outliers), *also})
    }


def _thumbnail(image: Image.Image, side: int) -> dict[str, str | bool]:
    image = image.copy()  # it may be the caller's own
    image.info.clear()  # a page that gets forwarded carries no camera metadata
    image.thumbnail((side, side))
    tiny = max(image.size) <= _TINY_SIDE
    encoding = "png" if tiny else "jpeg"
    buffer = io.BytesIO()
    image.save(buffer, encoding)
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return {"uri": f"data:image/{encoding};base64,{encoded}", "tiny": tiny}


def excerpt_of(clip: Clip) -> dict[str, Any]:
    """The loudest seconds, encoded afresh, and their waveform in percent."""
    length = min(len(clip.samples), _SOUND_SECONDS * clip.rate)
    energy = np.append(0, np.cumsum(clip.samples**2, dtype=float))
    start = int((energy[length:] - energy[:-length]).argmax())
    samples = clip.samples[start : start + length]
    peaks = np.array([abs(part).max(initial=0) for part in np.array_split(samples, _WAVE_BARS)])
    encoded = base64.b64encode(replace(clip, samples=samples).encoded("MP3")).decode()
    return {
        "uri": f"data:audio/mpeg;base64,{encoded}",
        "peaks": (1 + 95 * peaks / max(peaks.max(), 1e-3)).astype(int).tolist(),
        "seconds": round(clip.seconds, 3),
        "cut": length < len(clip.samples),
    }


def _cell(column: Column, position: int) -> str:
    if column.kind is Kind.VECTOR:
        width = column.values.shape[1]
        start = column.values[position : position + 1, :_MAX_VECTOR_VALUES]
        values = (start.toarray() if sparse.issparse(start) else start)[0]
        rest = f", … ({width:,} values)" if width > len(values) else ""
        return ", ".join(f"{value:.3g}" for value in values) + rest
    value = column.values[position]
    if pd.isna(value):
        return "(empty)"
    if column.kind is Kind.DATE:
        return str(np.datetime64(int(value), "s")).removesuffix("T00:00:00").replace("T", " ")
    if column.kind is Kind.NUMBER:
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    return shorten(value)
