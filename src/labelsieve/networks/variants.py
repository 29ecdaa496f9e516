"""Changes that a method makes to any network. Its architecture's name then starts with theirs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize, softplus

from labelsieve.networks.bodies import Shape
from labelsieve.networks.network import Network, evaluating

ATTENTION_FLOOR = 0.1


class CosineHead(nn.Linear):
    """Logits s·cos θ, where θ is the angle between the features and a class's weights."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__(width, outputs, bias=False)
        self.scale = nn.Buffer(torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        return self.scale * linear(normalize(features), normalize(self.weight))


class Attention(nn.Module):
    """Weights the places of a feature map, so that their mean is Σ a·f with Σ a = 1."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.001 * torch.randn(channels, 1, 1))

    def forward(self, maps: Tensor) -> Tensor:
        scores = softplus((maps * self.weight).sum(1, keepdim=True)) + ATTENTION_FLOOR
        return maps * scores / scores.mean((2, 3), keepdim=True)


def with_cosine_head(network: Network, shape: Shape) -> Network:
    network.head = CosineHead(network.width, network.head.out_features).to(network.head.weight)
    network.architecture = f"cosine+{network.architecture}"
    return network


def with_attention(network: Network, shape: Shape) -> Network:
    """Before the last average pooling, which a trial run finds. A body with none stays as it is."""
    pools = nn.AvgPool2d | nn.AdaptiveAvgPool2d
    names = {part: name for name, part in network.body.named_modules() if isinstance(part, pools)}
    if not names:
        return network
    calls: list[tuple[Any, int]] = []
    hooks = [
        pool.register_forward_hook(lambda pool, _, pooled: calls.append((pool, pooled.shape[1])))
        for pool in names
    ]
    with evaluating(network), torch.no_grad():
        network.body(network.head.weight.new_zeros(2, *shape))
    for hook in hooks:
        hook.remove()
    # A pooling that serves several layers has no one feature map to attend to.
    if calls and sum(pool is calls[-1][0] for pool, _ in calls) == 1:
        pool, channels = calls[-1]
        attention = Attention(channels).to(network.head.weight)
        network.body.set_submodule(names[pool], nn.Sequential(attention, pool))
        network.architecture = f"attention+{network.architecture}"
    return network


VARIANTS: dict[str, Callable[[Network, Shape], Network]] = {
    "cosine": with_cosine_head,
    "attention": with_attention,
}
