"""Any mix of columns to `Features`, the same way in training and afterwards."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from scipy.sparse import issparse

from labelsieve._utils.effort import NORMAL, Effort
from labelsieve._utils.errors import InputError
from labelsieve._utils.packing import Packer
from labelsieve.data.dataset import Column, Inputs, Kind
from labelsieve.features.embeddings import Embedding, SoundEmbedding
from labelsieve.features.language import choose_text_encoders
from labelsieve.features.matrices import Features, side_by_side
from labelsieve.features.pairs import Pair
from labelsieve.features.scaling import Scaling
from labelsieve.features.sounds import DEFAULT_AUDIO_ENCODER, SoundEncoder
from labelsieve.features.tables import Category, Date, Number, number_blocks
from labelsieve.features.tfidf import VIEWS, Tfidf, unit_rows

NO_ENCODER = "none"
MAX_TREE_DIMENSIONS = 256  # wider vectors are left out of `Features.table`
_FARTHEST_ORIGIN = 0.55  # in standard deviations from the centre; beyond, angles say less
_CELLS_AT_ONCE = 2**16
# Stored under these names.
_STEPS = Category, Date, Embedding, Number, Pair, Scaling, SoundEmbedding, Tfidf
_PACKER = Packer("features", {step.__name__.lower(): step for step in _STEPS})


class Featurizer:
    """Learns scales and vocabularies from training inputs, and applies them to any inputs.

    `text_encoder` is one model or several, "none" for TF-IDF alone, or None to suit each column's
    language. `image_encoder` is a model, "pixels" for raw pixels, or None for the effort's own.
    `audio_encoder` is a model, or None for the default.
    """

    def __init__(
        self,
        text_encoder: str | Sequence[str] | None = None,
        image_encoder: str | None = None,
        effort: Effort = NORMAL,
        audio_encoder: str | None = None,
    ) -> None:
        self.effort = effort
        self.text_encoder = text_encoder
        self.image_encoder = image_encoder
        self.audio_encoder = audio_encoder
        self._kinds: dict[str, str] = {}  # by column, in the order of the blocks
        self._widths: dict[str, int] = {}  # by vector column
        self._steps: dict[str, dict[str, Any]] = {}  # by column, then by the block that it feeds
        self._pair: Pair | None = None  # of two text columns

    @property
    def encoders(self) -> dict[str, str]:
        """The encoder behind each block of texts, images or sounds."""
        steps = (item for column in self._steps.values() for item in column.items())
        return {key: step.encoder for key, step in steps if isinstance(step, Embedding)}

    @property
    def steps(self) -> dict[str, dict[str, Any]]:
        """By column, in the order of the blocks, and then by the block that each feeds."""
        return {name: self._steps[name] for name in self._kinds}

    @property
    def pair(self) -> Pair | None:
        return self._pair

    @property
    def fitted(self) -> bool:
        return bool(self._kinds)

    def for_drift(self, features: Features) -> Features:
        """Without dates, which always move on, and with images seen from nearer their own origin.

        From the training rows' centre, a new kind of image lies too often in line with a known one.
        """
        dense, columns = dict(features.dense), self._steps.values()
        steps = [column["table"] for column in columns if "table" in column]
        if any(dates := [isinstance(step, Date) for step in steps]):
            widths = [step.blocks(np.empty(0))[0].shape[1] for step in steps]
            dense["table"] = dense["table"][:, ~np.repeat(dates, widths)]
        for key, step in (item for column in columns for item in column.items()):
            if key.startswith("image") and key in dense:
                mean = step.scaling.mean / step.scaling.spread
                mean /= max(np.sqrt(np.mean(mean**2)) / _FARTHEST_ORIGIN, 1)
                dense[key] = dense[key] + mean.astype(np.float32)
        return replace(features, dense={k: block for k, block in dense.items() if block.shape[1]})

    def fit_transform(self, inputs: Inputs) -> Features:
        # By name, so that the order of a file's columns changes nothing.
        columns = sorted(inputs.columns, key=lambda column: column.name)
        categories = sum(column.kind == Kind.CATEGORY for column in columns)
        ready: dict[str, Any] = {}
        texts = {column.name: column.values for column in columns if column.kind == Kind.TEXT}
        encoders = self._named_text_encoders()
        if encoders is None and texts:  # the same for every column, so that they can be compared
            encoders = list(choose_text_encoders(list(texts.values()), self.effort))
        self._steps = {c.name: self._fit(c, categories, encoders or [], ready) for c in columns}
        self._pair = None
        if len(texts) > 1:
            self._pair, blocks = Pair.fit_transform(texts, ready)
            ready |= blocks
        self._kinds = {column.name: column.kind.value for column in columns}
        self._widths = {c.name: c.values.shape[1] for c in columns if c.kind == Kind.VECTOR}
        return self._assemble(columns, len(inputs), ready)

    def transform(self, inputs: Inputs) -> Features:
        if not self._kinds:
            raise InputError("This Featurizer is not fitted. Call fit_transform first.")
        return self._assemble(self._matching_columns(inputs), len(inputs), {})

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Everything learned, as values for JSON and arrays named "features.<number>"."""
        arrays: dict[str, np.ndarray] = {}
        config = {
            "text_encoder": self._named_text_encoders(),
            "image_encoder": self.image_encoder and os.fspath(self.image_encoder),
            "audio_encoder": self.audio_encoder and os.fspath(self.audio_encoder),
            "kinds": _PACKER.pack(self._kinds, arrays),
            "widths": _PACKER.pack(self._widths, arrays),
            "steps": _PACKER.pack(self._steps, arrays),
            "pair": _PACKER.pack(self._pair, arrays),
        }
        return config, arrays

    @classmethod
    def from_state(cls, config: dict[str, Any], arrays: dict[str, np.ndarray]) -> Featurizer:
        try:
            featurizer = cls(config["text_encoder"], config["image_encoder"])
            featurizer.audio_encoder = config.get("audio_encoder")
            featurizer._kinds = _PACKER.unpack(config["kinds"], arrays)
            featurizer._widths = _PACKER.unpack(config["widths"], arrays)
            featurizer._steps = _PACKER.unpack(config["steps"], arrays)
            featurizer._pair = _PACKER.unpack(config.get("pair"), arrays)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The stored model's features are damaged ({error!r}). "
                "Restore it from a copy, or train it again."
            ) from error
        return featurizer

    def _fit(
        self, column: Column, categories: int, text_encoders: list[str], ready: dict[str, Any]
    ) -> dict[str, Any]:
        """The column's steps. Blocks that fitting computes anyway are put into `ready`."""
        name, values = column.name, column.values
        fitted: dict[str, Any] = {}
        match column.kind:
            case Kind.NUMBER:
                return {"table": Number.fit(values)}
            case Kind.DATE:
                return {"table": Date.fit(values)}
            case Kind.CATEGORY:
                return {"table": Category.fit(values, categories)}
            case Kind.VECTOR if issparse(values):
                return {}
            case Kind.VECTOR:
                return {f"vector:{name}": Scaling.fit(values, per_dimension=True)}
            case Kind.IMAGE:
                chosen = [self.image_encoder] if self.image_encoder else self.effort.image_encoders
                for i, encoder in enumerate(chosen):
                    key = f"image{i or ''}:{name}"
                    fitted[key] = Embedding.fit_transform(encoder, values, images=True)
            case Kind.SOUND:
                encoder = self.audio_encoder or DEFAULT_AUDIO_ENCODER
                fitted[f"sound:{name}"] = SoundEmbedding.of(SoundEncoder(encoder), values)
            case Kind.TEXT:
                for i, encoder in enumerate(text_encoders):
                    key = f"text:{name}:{i}"
                    fitted[key] = Embedding.fit_transform(encoder, values, images=False)
                for view in VIEWS:
                    if result := Tfidf.fit_transform(view, values):
                        fitted[f"{view}:{name}"] = result
        ready.update({key: block for key, (_, block) in fitted.items()})
        return {key: step for key, (step, _) in fitted.items()}

    def _assemble(self, columns: list[Column], rows: int, ready: dict[str, Any]) -> Features:
        blocks: dict[str, Any] = {}
        scaled: list[np.ndarray] = []
        for_trees: list[np.ndarray] = []
        categorical: list[int] = []
        for run in _runs(columns, rows):
            column = run[0]
            steps, values = self._steps[column.name], column.values
            if "table" in steps:
                if column.kind == Kind.CATEGORY:
                    categorical.append(sum(block.shape[1] for block in for_trees))
                if column.kind == Kind.NUMBER:
                    numbers = [self._steps[one.name]["table"] for one in run]
                    block, raw = number_blocks(numbers, [one.values for one in run])
                else:
                    block, raw = steps["table"].blocks(values)
                scaled.append(block)
                for_trees.append(raw)
            elif column.kind != Kind.VECTOR:
                for key, step in steps.items():
                    blocks[key] = ready[key] if ready else step.transform(values)
            elif (key := f"vector:{column.name}") in steps:
                values = values.toarray() if issparse(values) else values
                blocks[key] = steps[key].apply(values)
                if values.shape[1] <= MAX_TREE_DIMENSIONS:
                    for_trees.append(np.asarray(values, np.float32))
            else:
                blocks[key] = unit_rows(values)
        if self._pair:
            compared = ready or self._pair.transform({c.name: c.values for c in columns}, blocks)
            blocks |= {key: compared[key] for key in self._pair.steps}
        dense = {"table": side_by_side(scaled, rows)} if scaled else {}
        dense |= {key: block for key, block in blocks.items() if not issparse(block)}
        sparse = {key: block for key, block in blocks.items() if issparse(block)}
        table = side_by_side(for_trees, rows) if for_trees else None
        return Features(rows, dense, sparse, table, tuple(categorical))

    def _matching_columns(self, inputs: Inputs) -> list[Column]:
        given = {column.name: column for column in inputs.columns}
        for name, kind in self._kinds.items():
            if name not in given:
                raise InputError(f"The model needs the column {name!r}. Add it to the data.")
            if given[name].kind != kind:
                raise InputError(
                    f"The column {name!r} is of kind {given[name].kind}, but was of kind {kind} "
                    "in training. Give it in the same form."
                )
            if kind == Kind.VECTOR and given[name].values.shape[1] != self._widths[name]:
                raise InputError(
                    f"The column {name!r} has {given[name].values.shape[1]} dimensions, but had "
                    f"{self._widths[name]} in training. Give vectors of the same length."
                )
        return [given[name] for name in self._kinds]

    def _named_text_encoders(self) -> list[str] | None:
        chosen = self.text_encoder
        if chosen is None:
            return None
        names = [chosen] if isinstance(chosen, str | os.PathLike) else chosen
        return [os.fspath(name) for name in names if name != NO_ENCODER]


def _runs(columns: list[Column], rows: int) -> Iterator[list[Column]]:
    """Neighbouring columns of numbers together, and any other alone."""
    for kind, alike in groupby(columns, lambda column: column.kind):
        run, step = list(alike), _CELLS_AT_ONCE // (rows + 1) + 1 if kind == Kind.NUMBER else 1
        yield from (run[start : start + step] for start in range(0, len(run), step))
