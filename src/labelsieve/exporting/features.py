"""A graph's inputs, and the blocks that a `Featurizer` makes of them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve.data.dataset import Kind, Reading, Schema
from labelsieve.exporting.encoders import Encoders
from labelsieve.exporting.graph import Graph
from labelsieve.exporting.tables import Table, is_missing
from labelsieve.exporting.words import Sparse, Text, compared, tfidf_of_words
from labelsieve.features import Featurizer
from labelsieve.features.featurizer import MAX_TREE_DIMENSIONS
from labelsieve.features.pairs import CHARACTERS_COMPARED, Pair
from labelsieve.features.scaling import FARTHEST, Scaling
from labelsieve.features.tfidf import Tfidf


@dataclass
class Blocks:
    """`Features`, as values of a graph."""

    graph: Graph
    dense: dict[str, str] = field(default_factory=dict)
    sparse: dict[str, Sparse] = field(default_factory=dict)
    table: str | None = None


def features_of(schema: Schema, featurizer: Featurizer) -> Blocks:
    readings, steps = {one.name: one for one in schema.readings}, featurizer.steps
    for reading in readings.values():
        if reading.kind == Kind.SOUND or reading.chat:
            raise InputError(
                f"The column {reading.name!r} holds {'chats' if reading.chat else 'sounds'}, which "
                "cannot be exported. Serve this model with labelsieve.load."
            )
    kinds = [reading.kind for reading in readings.values()]
    by_row = Kind.TEXT in kinds or Kind.IMAGE in kinds or not all(steps.values())
    blocks = Blocks(graph := Graph(readings, by_row))
    table, encoders, texts = Table(graph), Encoders(graph, kinds.count(Kind.TEXT)), {}
    for name, own in steps.items():
        reading = readings[name]
        if "table" in own:
            table.add(reading, own["table"])
        elif reading.kind == Kind.VECTOR:
            _add_vector(blocks, table, reading, own)
        elif reading.kind == Kind.IMAGE:
            levels = {"value_range": reading.value_range} if reading.value_range else {}
            shape = f"{name}_height", f"{name}_width", 3
            pixels = graph.input(name, "uint8", *shape, column=name, kind="image", **levels)
            for key, step in own.items():
                blocks.dense[key] = scaled(graph, encoders.image(pixels, step), step.scaling)
        else:
            texts[name] = Text(graph, graph.input(name, "string", column=name, kind="text"))
            for key, step in own.items():
                if isinstance(step, Tfidf):
                    blocks.sparse[key] = texts[name].tfidf(step)
                else:
                    blocks.dense[key] = scaled(graph, encoders.text(name, step), step.scaling)
    if featurizer.pair:
        _add_pair(blocks, featurizer.pair, texts)
    dense, blocks.table = table.blocks()
    blocks.dense |= {"table": dense} if dense else {}
    return blocks


def scaled(graph: Graph, values: str, scaling: Scaling) -> str:
    op, double = graph.op, graph.double
    offsets = op("Sub", graph.cast(values, "float64"), double(scaling.mean))
    x = op("Div", offsets, double(scaling.spread))
    x = op("Where", is_missing(graph, x), double(0), x)
    return graph.cast(op("Clip", x, double(-FARTHEST), double(FARTHEST)), "float32")


def _add_vector(blocks: Blocks, table: Table, reading: Reading, steps: dict[str, Any]) -> None:
    graph, op, name = blocks.graph, blocks.graph.op, reading.name
    kept, key = np.setdiff1d(np.arange(reading.width), reading.dropped), f"vector:{name}"
    values = graph.input(name, "float64", reading.width, column=name, kind="vector")
    values = graph.cast(op("Gather", values, kept, axis=1), "float32")
    missing = is_missing(graph, values)
    if key not in steps:  # it was sparse in training
        row = op("LpNormalization", op("Reshape", op("Where", missing, 0.0, values), [-1]))
        blocks.sparse[key] = Sparse(graph.constant(np.arange(len(kept))), row, len(kept))
        return
    blocks.dense[key] = scaled(graph, values, steps[key])
    if len(kept) <= MAX_TREE_DIMENSIONS:
        table.add_for_trees(op("Where", missing, np.nan, values), len(kept))


def _add_pair(blocks: Blocks, pair: Pair, texts: dict[str, Text]) -> None:
    graph, op = blocks.graph, blocks.graph.op
    words = (texts[name].words(CHARACTERS_COMPARED) for name in pair.columns)
    overlap, first, second = compared(graph, *words)
    values = {"pair:first": first, "pair:second": second, "pair:overlap": overlap}
    u, v = (blocks.dense.get(f"text:{name}:0") for name in pair.columns)
    if u and v:
        lengths = op("Add", op("Mul", op("ReduceL2", u, [1]), op("ReduceL2", v, [1])), 1e-9)
        cosine = op("Div", op("ReduceSum", op("Mul", u, v), [1]), lengths)
        values["pair:overlap"] = graph.join(overlap, cosine)
        values["pair:distance"] = op("Abs", op("Sub", u, v))
    for key, step in pair.steps.items():
        if isinstance(step, Tfidf):
            blocks.sparse[key] = tfidf_of_words(graph, values[key], step)
        else:
            blocks.dense[key] = scaled(graph, values[key], step)
