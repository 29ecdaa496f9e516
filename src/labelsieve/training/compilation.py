"""When a stage's networks go through torch.compile."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from labelsieve.networks import Network
from labelsieve.training.recipe import Recipe
from labelsieve.training.rows import Rows
from labelsieve.training.stage import Stage

# Compiling takes about a minute, which a stage should outlast several times over.
MIN_IMAGES_SEEN = 5_000_000


def pays(recipe: Recipe, rows: Rows) -> bool:
    is_long = rows.are_images and recipe.epochs * len(rows) >= MIN_IMAGES_SEEN
    return is_long and rows.source.device.type == "cuda"


@contextmanager
def compiled(stage: Stage, recipe: Recipe, rows: Rows) -> Iterator[None]:
    """Only the bodies' training passes are compiled, so names and copies stay as they are."""
    wanted = recipe.compile == "always" or (recipe.compile == "auto" and pays(recipe, rows))
    if not (wanted and stage.compilable):
        yield
        return

    def mark(value: bool) -> None:
        for network in stage.modules():
            if isinstance(network, Network):
                network.compiled = value

    # Nobody asked for "auto", so on a machine without a C compiler it trains uncompiled.
    with torch._dynamo.config.patch(suppress_errors=recipe.compile == "auto"):
        mark(True)
        try:
            yield
        finally:
            mark(False)
