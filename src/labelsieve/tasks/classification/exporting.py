"""A classifier as a graph that gives each row's class and probabilities."""

from labelsieve._utils.errors import InputError
from labelsieve.exporting.features import features_of
from labelsieve.exporting.graph import Graph
from labelsieve.exporting.terms import logits_of
from labelsieve.tasks.base import Trained


def as_graph(trained: Trained) -> Graph:
    classes = [str(name) for name in trained.kind.classes]
    graph, probabilities = _of_stack(trained) if trained.comparison else _of_networks(trained)
    likeliest = graph.op("ArgMax", probabilities, axis=1, keepdims=0)
    graph.output("label", graph.op("Gather", graph.text(classes), likeliest), "string")
    graph.output("probabilities", probabilities, "float32", len(classes))
    return graph


def _of_stack(trained: Trained) -> tuple[Graph, str]:
    blocks, model = features_of(trained.schema, trained.featurizer), trained.model
    op = blocks.graph.op
    shares = op("Gather", op("Softmax", logits_of(blocks, model.predictor)), model.order, axis=1)
    sure = op("Mul", shares, 1.0 - model.doubt)
    return blocks.graph, op("Add", sure, model.doubt / len(model.order))


def _of_networks(trained: Trained) -> tuple[Graph, str]:
    from labelsieve.exporting.networks import can_export, mean_logits  # which loads torch

    model = trained.model
    if model.custom or model.feed is None or not all(map(can_export, model.networks)):
        kind = model.networks[0].architecture.partition(":{")[0]  # without a transformer's settings
        name = "of your own" if model.custom else repr(kind)
        raise InputError(
            f"The network {name}, trained by {model.method}, cannot be exported. Train with the "
            "default method, or with the network mlp or linear on features."
        )
    blocks = features_of(trained.schema, trained.featurizer)
    logits = mean_logits(blocks, model.feed.layout, model.networks, model.classes)
    return blocks.graph, blocks.graph.op("Softmax", logits)
