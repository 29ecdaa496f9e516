"""A regressor as a graph that gives each row's value."""

from labelsieve.exporting.features import features_of
from labelsieve.exporting.graph import Graph
from labelsieve.exporting.terms import logits_of
from labelsieve.tasks.base import Trained


def as_graph(trained: Trained) -> Graph:
    blocks, model = features_of(trained.schema, trained.featurizer), trained.model
    graph, op = blocks.graph, blocks.graph.op
    score = graph.cast(op("Gather", logits_of(blocks, model.predictor), 1, axis=1), "float64")
    value = op("Add", op("Mul", score, graph.double(model.scale)), graph.double(model.mean))
    graph.output("value", value, "float64")
    return graph
