"""LightGBM's trees as ONNX's tree ensemble."""

from collections import defaultdict
from typing import Any

import numpy as np

from labelsieve._utils.hardware import openmp_library
from labelsieve.exporting.graph import Graph
from labelsieve.exporting.tables import LARGEST
from labelsieve.learners.terms import TreeTerm, tree_scores

_NODE = "treeids nodeids modes featureids values truenodeids falsenodeids missing_value_tracks_true"
_LEAF = "treeids nodeids ids weights"


def boosted_scores(graph: Graph, table: str, term: TreeTerm) -> str:
    with openmp_library("lightgbm") as lightgbm:
        model = lightgbm.Booster(model_str=term.model).dump_model()
    width = model["num_tree_per_iteration"]
    lists: dict[str, list[Any]] = defaultdict(list)
    for number, tree in enumerate(model["tree_info"]):
        nodes: list[list[Any]] = []
        leaves: dict[int, float] = {}
        _add(tree["tree_structure"], nodes, leaves)
        for place, node in enumerate(nodes):
            for key, value in zip(_NODE.split(), (number, place, *node), strict=True):
                lists[f"nodes_{key}"].append(value)
        for place, weight in leaves.items():
            for key, value in zip(
                _LEAF.split(), (number, place, number % width, weight), strict=True
            ):
                lists[f"target_{key}"].append(value)
    raw = graph.op("ai.onnx.ml.TreeEnsembleRegressor", table, n_targets=width, **lists)
    return graph.op("Mul", raw, term.scale * (tree_scores(np.ones(1)) if width == 1 else 1))


def _add(node: dict[str, Any], nodes: list[list[Any]], leaves: dict[int, float]) -> int:
    """Appends the node and those under it. A split on several categories is a chain of tests."""
    start = len(nodes)
    if "split_feature" not in node:
        nodes.append(["LEAF", 0, 0.0, 0, 0, 0])
        leaves[start] = float(node["leaf_value"])
        return start
    if node["decision_type"] == "==":
        mode, values, gap_left = "BRANCH_EQ", list(map(float, node["threshold"].split("||"))), False
    else:
        mode, values = "BRANCH_LEQ", [_rounded_down(node["threshold"])]
        # Where training saw no gap, one counts as zero.
        gap_left = node["default_left"] if node["missing_type"] == "NaN" else values[0] >= 0
    nodes += [[] for _ in values]
    _add(node["right_child"], nodes, leaves)
    left = _add(node["left_child"], nodes, leaves)
    for place, value in enumerate(values, start):
        nodes[place] = [mode, node["split_feature"], value, left, place + 1, int(gap_left)]
    return start


def _rounded_down(threshold: float) -> float:
    """To float32, so that every float32 value stays on its side."""
    near = np.float32(np.clip(threshold, -LARGEST, LARGEST))
    return float(near if float(near) <= threshold else np.nextafter(near, np.float32(-np.inf)))
