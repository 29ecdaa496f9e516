"""A model of sets as a graph that marks each row's classes and gives their probabilities."""

import numpy as np

from labelsieve.exporting.features import features_of
from labelsieve.exporting.graph import Graph
from labelsieve.exporting.terms import logits_of
from labelsieve.tasks.base import Trained
from labelsieve.tasks.multilabel.stacking import KNEE


def as_graph(trained: Trained) -> Graph:
    blocks, model = features_of(trained.schema, trained.featurizer), trained.model
    graph, op, classes = blocks.graph, blocks.graph.op, len(trained.kind.classes)
    logits = logits_of(blocks, model.predictor)
    above = op("Sub", logits, KNEE)
    below = op("Sub", above, op("Sqrt", op("Add", op("Mul", above, above), 1.0)))
    probabilities = op("Sigmoid", op("Add", logits, op("Mul", below, model.bend / 2)))
    marks = op("Greater", probabilities, model.threshold)
    if model.never_empty:
        marks = op("Or", marks, op("Equal", op("ArgMax", logits, axis=1), np.arange(classes)))
    graph.output("marks", marks, "bool", classes)
    graph.output("probabilities", probabilities, "float32", classes)
    return graph
