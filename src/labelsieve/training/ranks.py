"""The processes that torchrun started, and what they send one another."""

import atexit
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import best_device, is_first_rank, torchrun_rank
from labelsieve._utils.progress import quiet
from labelsieve.training.sources import Source

T = TypeVar("T")
_PATIENCE = timedelta(hours=2)  # ranks read and embed at their own pace; torchrun notices a death
_together: ContextVar[bool] = ContextVar("together", default=False)


@contextmanager
def together() -> Iterator[None]:
    """Under torchrun, all ranks enter this block, and share each training in it."""
    if torchrun_rank() is None:
        yield
        return
    if not distributed.is_initialized():
        _join(best_device())
    token = _together.set(True)
    try:
        with nullcontext() if is_first_rank() else quiet():
            yield
    finally:
        _together.reset(token)


def are_together() -> bool:
    return _together.get()


def _join(device: torch.device) -> None:
    if device.type not in ("cpu", "cuda"):
        raise InputError(
            f"Processes cannot share a training on {device.type}. Run without torchrun, or set "
            "LABELSIEVE_DEVICE=cpu."
        )
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    atexit.register(_leave)


def _leave() -> None:
    if distributed.is_initialized():  # the caller's script may have left already
        distributed.destroy_process_group()


def from_first(value: T) -> T:
    """Rank 0's value; outside `together`, the caller's own."""
    box = [value]
    if are_together():
        distributed.broadcast_object_list(box, 0)
    return box[0]


def from_each(value: T) -> list[T]:
    values: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values


def own_part(rows: Tensor) -> Tensor:
    """Every n-th row, so that views that were joined end to end are spread evenly."""
    return rows[distributed.get_rank() :: distributed.get_world_size()]


def joined(part: Tensor, rows: int) -> Tensor:
    """The whole, from each rank's `own_part` of it."""
    world = distributed.get_world_size()
    padded = part.new_zeros(-(-rows // world), *part.shape[1:])
    padded[: len(part)] = part
    parts = [torch.empty_like(padded) for _ in range(world)]
    distributed.all_gather(parts, padded)
    return torch.stack(parts, dim=1).flatten(0, 1)[:rows]


class DecodedInParts:
    """Streamed images, of which each rank decodes its part and receives the rest."""

    def __init__(self, source: Source) -> None:
        self.source, self.shape, self.device = source, source.shape, source.device

    def __len__(self) -> int:
        return len(self.source)

    def load(self, batches: Iterable[Tensor]) -> Iterator[Tensor]:
        batches = list(batches)
        for batch, part in zip(batches, self.source.load(map(own_part, batches)), strict=True):
            yield joined(part.permute(0, 2, 3, 1), len(batch)).permute(0, 3, 1, 2)

    def fingerprint(self) -> str:
        return self.source.fingerprint()
