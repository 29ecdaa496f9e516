"""The loop. It trains whatever stage it is given, and never asks which method that belongs to."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from labelsieve._utils.errors import InputError
from labelsieve._utils.progress import progress as progress_bar
from labelsieve.networks import Network
from labelsieve.training.checkpoints import Progress, Record
from labelsieve.training.context import Context, augmentation_for
from labelsieve.training.recipe import Recipe
from labelsieve.training.schedules import Clock
from labelsieve.training.stage import Stage

S = TypeVar("S", bound=Stage)
Monitor = Callable[["Run", Stage], Record]
# Compiling takes about a minute, which a stage should outlast several times over.
MIN_IMAGES_TO_COMPILE = 5_000_000


class Run(Context):
    """One method's training on one set, in any number of stages."""

    def train(
        self,
        stage: S,
        share: float = 1.0,
        *,
        rows: Tensor | None = None,
        select: bool = True,
        **changes: Any,
    ) -> S:
        """Train for a `share` of the recipe's epochs, on all rows or on the indices `rows`.

        `changes` replace settings of the recipe for this stage. With `select`, the stage ends at
        the epoch that did best on the noisy validation rows.
        """
        recipe = self.recipe.updated({"epochs": self.epochs(share)} | changes)
        self._stages += 1
        stage.to(self.device)
        optimisers = stage.optimisers(recipe)
        for group in (group for optimiser in optimisers for group in optimiser.param_groups):
            group["initial_lr"] = group["lr"]
        done = Progress()
        if self.checkpoints:
            done = self.checkpoints.restore(self._stages, stage, optimisers)
        selected = nn.ModuleList(stage.selected())
        with (
            progress_bar(f"Training, stage {self._stages}", recipe.epochs) as advance,
            self._compiled(stage, recipe),
        ):
            advance(len(done.history))
            for epoch in range(len(done.history), recipe.epochs):
                record = self._epoch(stage, optimisers, recipe, epoch, rows, advance)
                done.history.append(record)
                best = done.history[done.best_epoch].get("validation_accuracy", 0)
                if select and float(record.get("validation_accuracy", -1)) >= float(best):
                    done.best, done.best_epoch = copy.deepcopy(selected.state_dict()), epoch
                if self.checkpoints:
                    self.checkpoints.save(self._stages, stage, optimisers, done)

        if self._replicas:
            self._replicas.release()
        self._reseed(1)
        stage.clock = Clock(recipe.epochs, recipe.epochs)
        stage.eval().zero_grad()
        stage.verdict = stage.judge() or stage.verdict
        stage.last = copy.deepcopy(stage.predictors())
        if done.best:
            selected.load_state_dict(done.best)
        done.history[done.best_epoch]["chosen"] = 1
        self.history += done.history
        return stage

    def _epoch(
        self,
        stage: Stage,
        optimisers: Sequence[Optimizer],
        recipe: Recipe,
        epoch: int,
        rows: Tensor | None,
        advance: Callable[[float], None],
    ) -> Record:
        started = time.perf_counter()
        self._reseed(2 + epoch)
        stage.clock = Clock(epoch, recipe.epochs)
        stage.train()
        wanted = stage.start_epoch()
        indices = self._shuffled(rows if wanted is None else wanted, recipe.batch_size)
        groups = [g for o in optimisers for g in o.param_groups if g.get("scheduled", True)]
        total = torch.zeros((), device=self.device)
        changed = recipe.augmentation != self.recipe.augmentation
        augmentation = augmentation_for(recipe, self.rows) if changed else self.augmentation
        for step, batch in enumerate(self.rows.batches(indices, augmentation)):
            stage.clock = Clock(epoch, recipe.epochs, step, len(indices))
            factor = stage.schedule(recipe)
            for group in groups:
                group["lr"] = group["initial_lr"] * factor
            total += stage.update(batch, optimisers).detach()
            advance(1 / len(indices))
        loss = total.item() / max(1, len(indices))
        if not math.isfinite(loss + sum(p.detach().sum() * 0 for p in stage.parameters())):
            raise InputError(
                f"Training diverged in epoch {epoch + 1}: the loss or the weights are not finite. "
                f"Lower learning_rate from {recipe.learning_rate:g}, or use another method."
            )
        stage.end_epoch()
        if self._replicas:
            self._replicas.agree(stage, self.device)
        record: Record = {"stage": self._stages, "epoch": epoch + 1, "loss": loss}
        if len(self.validation):
            record["validation_accuracy"] = self.validation_accuracy(stage)
        record["seconds"] = time.perf_counter() - started
        return record | (self.monitor(self, stage) if self.monitor else {})

    @contextmanager
    def _compiled(self, stage: Stage, recipe: Recipe) -> Iterator[None]:
        """Only the bodies' training passes are compiled, so names and copies stay as they are."""
        is_long = self.rows.are_images and recipe.epochs * len(self.rows) >= MIN_IMAGES_TO_COMPILE
        pays = recipe.compile == "auto" and is_long and self.device.type == "cuda"
        if not (stage.compilable and (pays or recipe.compile == "always")):
            yield
            return
        networks = [module for module in stage.modules() if isinstance(module, Network)]
        for network in networks:
            network.compiled = True
        try:
            # Nobody asked for "auto", so on a machine without a C compiler it trains uncompiled.
            with torch._dynamo.config.patch(suppress_errors=pays):
                yield
        finally:
            for network in networks:
                network.compiled = False

    def _shuffled(self, rows: Tensor | None, batch_size: int) -> Sequence[Tensor]:
        """Batches of nearly equal size, so that no last batch is left with one row."""
        order = torch.randperm(len(self.rows) if rows is None else len(rows), device=self.device)
        steps = min(math.ceil(len(order) / batch_size), len(order) // 2)
        return (order if rows is None else rows[order]).tensor_split(steps) if steps else []
