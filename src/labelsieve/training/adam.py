"""torch's fused Adam, without the work around each step that a small network cannot hide."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, optim
from torch.optim.adam import adam

_PASSED = ("lr", "weight_decay", "decoupled_weight_decay", "eps", "maximize")


class Adam(optim.Adam):
    """The same steps and state. torch's own methods spend a second importing its compiler."""

    def __init__(self, groups: Iterable[Any], rate: float = 1e-3, **options: Any) -> None:
        super().__init__(groups, rate, fused=True, **options)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        given = param_group["params"]
        weights = [given] if isinstance(given, Tensor) else list(given)
        self.param_groups.append(self.defaults | param_group | {"params": weights})

    def zero_grad(self, set_to_none: bool = True) -> None:
        if not set_to_none:
            return super().zero_grad(False)
        for group in self.param_groups:
            for weight in group["params"]:
                weight.grad = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        if closure:
            return super().step(closure)
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            states = [self.state[weight] or self._start(weight) for weight in weights]
            adam(
                weights,
                [weight.grad for weight in weights],
                [state["exp_avg"] for state in states],
                [state["exp_avg_sq"] for state in states],
                [],
                [state["step"] for state in states],
                fused=True,
                amsgrad=False,
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                **{key: group[key] for key in _PASSED},
            )

    def _start(self, weight: Tensor) -> dict[str, Tensor]:
        self.state[weight] = {
            "step": torch.zeros((), dtype=torch.float32, device=weight.device),
            "exp_avg": torch.zeros_like(weight),
            "exp_avg_sq": torch.zeros_like(weight),
        }
        return self.state[weight]
