"""A `Predictor`'s terms in a graph."""

import numpy as np

from labelsieve.exporting.features import Blocks
from labelsieve.exporting.graph import Graph
from labelsieve.exporting.trees import boosted_scores
from labelsieve.exporting.words import Sparse
from labelsieve.learners.terms import (
    HASH_BITS,
    Basis,
    DenseTerm,
    Hashed,
    Predictor,
    SparseTerm,
    Term,
    TreeTerm,
    hashed_places,
)


def logits_of(blocks: Blocks, predictor: Predictor) -> str:
    """For the whole batch."""
    graph, width = blocks.graph, len(predictor.bias)
    rows = [1] if graph.by_row else graph.op("Shape", graph.inputs[0]["name"], end=1)
    bias = graph.op("Expand", predictor.bias, graph.join(rows, [width]))
    terms = (_scores(blocks, term) for term in predictor.terms.values())
    return graph.all_rows(graph.op("Sum", bias, *terms), width)


def times(graph: Graph, row: Sparse, matrix: np.ndarray) -> str:
    values = graph.op("Unsqueeze", row.values, [0])
    return graph.op("MatMul", values, graph.op("Gather", matrix, row.columns))


def _scores(blocks: Blocks, term: Term) -> str:
    graph = blocks.graph
    if isinstance(term, TreeTerm):
        assert blocks.table is not None
        return boosted_scores(graph, blocks.table, term)
    if isinstance(term, SparseTerm):
        return times(graph, _joined(blocks, term.blocks), term.weights * len(term.blocks) ** -0.5)
    assert isinstance(term, DenseTerm)
    basis = term.basis
    points = _hashed(blocks, basis) if isinstance(basis, Hashed) else _expanded(blocks, basis)
    return graph.op("Add", graph.op("MatMul", points, term.weights), term.bias)


def _expanded(blocks: Blocks, basis: Basis) -> str:
    graph, op = blocks.graph, blocks.graph.op
    points = graph.join(*(op("Mul", blocks.dense[k], scale) for k, scale in basis.scales.items()))
    if (landmarks := basis.landmarks) is None:
        return points
    closeness = op("MatMul", points, 2 * landmarks.T)
    closeness = op("Sub", closeness, op("ReduceSumSquare", points, [1]))
    closeness = op("Sub", closeness, np.einsum("ij,ij->i", landmarks, landmarks))
    return op("Exp", op("Clip", op("Mul", closeness, float(basis.sharpness)), -20.0, 0.0))


def _hashed(blocks: Blocks, basis: Hashed) -> str:
    op, row = blocks.graph.op, _joined(blocks, basis.blocks)
    places, signs = (op("Gather", one, row.columns) for one in hashed_places(np.arange(row.width)))
    values = op("Mul", signs, op("Unsqueeze", row.values, [1]))
    flat = (op("Reshape", one, [1, -1]) for one in (places, values))
    return op("ScatterElements", np.zeros((1, 2**HASH_BITS)), *flat, axis=1, reduction="add")


def _joined(blocks: Blocks, keys: list[str]) -> Sparse:
    graph, rows = blocks.graph, [blocks.sparse[key] for key in keys]
    *starts, width = np.cumsum([0, *(row.width for row in rows)]).tolist()
    columns = (graph.op("Add", row.columns, start) for row, start in zip(rows, starts, strict=True))
    return Sparse(graph.join(*columns), graph.join(*(row.values for row in rows)), width)
