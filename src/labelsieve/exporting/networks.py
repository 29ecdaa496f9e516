"""The built-in networks on features, in a graph."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import nn

from labelsieve.exporting.features import Blocks, scaled
from labelsieve.exporting.terms import times
from labelsieve.methods.preparing import Layout
from labelsieve.networks import Network


def can_export(network: Network) -> bool:
    return all(type(layer) in (nn.Flatten, nn.Linear, nn.ReLU) for layer in _layers(network))


def mean_logits(blocks: Blocks, layout: Layout, networks: Sequence[Network], classes: int) -> str:
    """For the whole batch."""
    graph, matrix, logits = blocks.graph, _matrix(blocks, layout), []
    for network in networks:
        x = matrix
        for layer in _layers(network):
            if isinstance(layer, nn.Linear):
                arrays = (one.detach().cpu().numpy() for one in layer.parameters())
                x = graph.op("Gemm", x, *arrays, transB=1)
            elif isinstance(layer, nn.ReLU):
                x = graph.op("Relu", x)
        logits.append(graph.part(x, 0, classes))
    return graph.all_rows(graph.op("Mean", *logits), classes)


def _layers(network: Network) -> list[nn.Module]:
    parts = [*network.body.modules(), network.head]
    return [part for part in parts if type(part) is not nn.Sequential]


def _matrix(blocks: Blocks, layout: Layout) -> str:
    graph, dense = blocks.graph, dict(blocks.dense)
    for key, step in layout.projections.items():
        row = blocks.sparse[key]
        directions = np.eye(len(step.columns)) if step.directions is None else step.directions
        # Columns that are left out get a last direction of zeros.
        places = np.full(row.width, len(step.columns))
        places[step.columns] = np.arange(len(step.columns))
        kept = replace(row, columns=graph.op("Gather", places, row.columns))
        projected = times(graph, kept, np.pad(directions, [(0, 1), (0, 0)]))
        dense[key] = scaled(graph, projected, step.scaling)
    scales = layout.scales if len(layout.scales) > 1 else dict.fromkeys(layout.scales, 1.0)
    return graph.join(*(graph.op("Mul", dense[key], scale) for key, scale in scales.items()))
