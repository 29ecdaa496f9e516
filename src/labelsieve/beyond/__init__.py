"""Noise beyond labels: in features, rankings, domains, similarities, graphs and demonstrations."""

from importlib import import_module
from typing import Any

# Each public name's module. It is imported on first use, so that rankings load no torch.
_HOMES: dict[str, str] = {}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
