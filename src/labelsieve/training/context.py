"""What a stage knows of the run that it is part of."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from labelsieve._utils.errors import InputError
from labelsieve.networks import Network, NetworkFactory
from labelsieve.networks.network import evaluating
from labelsieve.training.augmentation import AUGMENTATIONS, Augmentation
from labelsieve.training.checkpoints import Checkpoints, Record
from labelsieve.training.ranks import are_together
from labelsieve.training.recipe import Recipe
from labelsieve.training.replicas import Replicas
from labelsieve.training.rows import Batch, Rows, hold_out

_PAIRS_AT_ONCE = 2**24  # some methods make a classes × classes matrix for each row


class Context:
    """One method's rows, networks, recipe and random numbers.

    Random numbers are seeded afresh at every epoch and after every stage. A resumed run therefore
    replays the method's own code between stages and gets the same draws, with no generator stored.
    """

    def __init__(
        self,
        rows: Rows,
        factory: NetworkFactory,
        recipe: Recipe,
        noise_rate: float,
        seed: int = 0,
        checkpoints: Checkpoints | None = None,
        monitor: Callable[..., Record] | None = None,
    ) -> None:
        self.factory, self.recipe, self.seed = factory, recipe, seed
        self.noise_rate = noise_rate  # known to the caller or estimated by it
        self.checkpoints, self.monitor = checkpoints, monitor
        self.device, self.classes = rows.labels.device, rows.classes
        self.augmentation = augmentation_for(recipe, rows)
        self.history: list[Record] = []
        self._stages = 0
        self._replicas = Replicas() if are_together() else None
        with self.seeded():
            self.rows, self.validation = hold_out(rows, recipe.validation)

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """Seed torch's generators for the block, and then put the caller's state back."""
        devices = [] if self.device.type == "cpu" else [self.device.index or 0]
        kind = "cuda" if self.device.type == "cpu" else self.device.type
        with torch.random.fork_rng(devices, device_type=kind), torch.enable_grad():
            self._reseed(0)
            cudnn = torch.backends.cudnn
            before = cudnn.deterministic, cudnn.benchmark
            cudnn.deterministic, cudnn.benchmark = True, False  # or a resumed run would differ
            try:
                with self._replicas.splitting() if self._replicas else nullcontext():
                    yield
            finally:
                cudnn.deterministic, cudnn.benchmark = before

    def network(self, outputs: int | None = None, architecture: str | None = None) -> Network:
        """A fresh network, with an output for each class unless told otherwise."""
        return self.factory(outputs or self.classes, architecture)

    def epochs(self, share: float) -> int:
        return max(1, round(share * self.recipe.epochs))

    def batch(self, index: Tensor) -> Batch:
        """Some training rows, apart from the loop's own batch."""
        return next(self.rows.batches([index], self.augmentation))

    def evaluate(
        self, module: nn.Module, measure: Callable[[Batch], Tensor], rows: Rows | None = None
    ) -> Tensor:
        """`measure` for every row, in order, with `module` in evaluation mode and no gradients."""
        return evaluate(module, measure, self.rows if rows is None else rows, self.recipe)

    def logits(self, model: nn.Module, rows: Rows | None = None) -> Tensor:
        """Of a network, or of a stage's model, for every row without augmentation."""
        return self.by_row(model, lambda logits, _: logits, rows)

    def by_row(
        self,
        model: nn.Module,
        measure: Callable[[Tensor, Tensor], Tensor],
        rows: Rows | None = None,
    ) -> Tensor:
        """`measure` of those logits and the labels, without holding all the logits."""
        forward = getattr(model, "logits", model)
        return self.evaluate(model, lambda batch: measure(forward(batch.plain), batch.y), rows)

    def logit_batches(
        self, model: nn.Module, rows: Rows | None = None
    ) -> Iterator[tuple[Batch, Tensor]]:
        """Those logits a batch at a time, for what is not by row."""
        forward, rows = getattr(model, "logits", model), self.rows if rows is None else rows
        return _measured(model, lambda batch: forward(batch.plain), rows, self.recipe)

    def likeliest(self, model: nn.Module, rows: Rows | None = None) -> Tensor:
        return self.by_row(model, lambda logits, _: logits.argmax(dim=1), rows)

    def probabilities(self, model: nn.Module, rows: Rows | None = None) -> Tensor:
        return self.by_row(model, lambda logits, _: logits.softmax(dim=1), rows)

    def validation_accuracy(self, stage: Any) -> float:
        """Against the noisy labels; of the training rows if none are held out."""
        return stage.held_out_accuracy(self.validation if len(self.validation) else self.rows)

    def _reseed(self, moment: int) -> None:
        self.rng = np.random.default_rng([self.seed, self._stages, moment])
        seed = int(self.rng.integers(2**62))
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would reach every GPU
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index or 0].manual_seed(seed)
        elif self.device.type == "mps":
            torch.mps.manual_seed(seed)


def augmentation_for(recipe: Recipe, rows: Rows) -> Augmentation:
    augmentation = AUGMENTATIONS[recipe.augmentation]
    if rows.are_tokens and recipe.augmentation != "none":
        raise InputError(f"The augmentation {recipe.augmentation} is not for tokens. Use none.")
    if augmentation.needs_images and not rows.are_images:
        raise InputError(
            f"The augmentation {recipe.augmentation} is for images, and these rows are features. "
            "Use jitter or none."
        )
    return augmentation


def evaluate(
    module: nn.Module, measure: Callable[[Batch], Tensor], rows: Rows, recipe: Recipe
) -> Tensor:
    table = None
    for batch, values in _measured(module, measure, rows, recipe):
        if table is None:  # joining the batches would hold it twice
            table = values.new_empty(len(rows), *values.shape[1:])
        table[batch.index] = values
    assert table is not None  # even no rows make a batch
    return table


def _measured(
    module: nn.Module, measure: Callable[[Batch], Tensor], rows: Rows, recipe: Recipe
) -> Iterator[tuple[Batch, Tensor]]:
    size = min(
        recipe.batch_size * (32 if rows.are_features else 2), _PAIRS_AT_ONCE // rows.classes**2
    )
    indices = torch.arange(len(rows), device=rows.labels.device).split(max(size, recipe.batch_size))
    with evaluating(module):
        for batch in rows.batches(indices, AUGMENTATIONS[recipe.augmentation]):
            with torch.no_grad():
                values = measure(batch)
            yield batch, values
