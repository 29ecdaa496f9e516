"""Noise beyond labels: in features, rankings, domains, similarities, graphs and demonstrations."""

from importlib import import_module
from typing import Any

# Each public name's module. It is imported on first use, so that rankings load no torch.
_HOMES = {
    "RobustResNet": "robust_resnet",
    "aggregate_rankings": "rankings.aggregating",
    "Consensus": "rankings.crowd",
    "crowd_bt": "rankings.crowd_bt",
    "ropal": "rankings.ropal",
    "couple": "rankings.couple",
    "Butterfly": "butterfly",
    "DCIC": "dcic",
    "NoisySimilarities": "noisy_similarities",
    "embed_graph": "cross_graph",
    "GraphEmbedding": "cross_graph",
    "imitate": "demonstrations.imitating",
    "Imitation": "demonstrations.agent",
    "two_iwil": "demonstrations.two_step",
    "ic_gail": "demonstrations.mixture",
    "learn_reward": "demonstrations.extrapolation",
    "maxent_irl": "demonstrations.max_entropy",
    "vild": "demonstrations.variational",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
