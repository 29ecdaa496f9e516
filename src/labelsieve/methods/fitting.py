"""Training one method from start to end."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import is_first_rank, memory_bytes
from labelsieve.methods.base import Method, Need, Tables
from labelsieve.methods.catalogue import records
from labelsieve.networks import Network, NetworkFactory
from labelsieve.training import Recipe, Rows, Run
from labelsieve.training.checkpoints import Checkpoints, Record
from labelsieve.training.ranks import DecodedInParts, are_together, from_each, from_first
from labelsieve.training.run import Monitor
from labelsieve.training.sources import Streamed

CHECKPOINT_SECONDS = 5.0

_CURES = {
    Need.TRUSTED: "Mark rows whose label is known to be right, with --trusted or trusted=.",
    Need.CONFIDENCES: "Give each label's chance of being right, with --confidence or confidences=.",
    Need.MASK: "Give a 0/1 matrix of the possible errors, with --set mask=... or mask=.",
    Need.TWO_CLASSES: "Choose a method for more classes.",
    Need.IMAGES: "Give images and a network that reads pixels, such as --network cnn.",
    Need.PRETRAINED: "Name a timm model or a text transformer: --network NAME --pretrained.",
}


@dataclass(frozen=True)
class Outcome:
    networks: list[Network]  # at the chosen epoch; their first K logits are averaged
    last: list[Network]  # at the last epoch
    history: list[Record]
    # For the rows at `positions` of the source, which leave out the validation rows:
    positions: np.ndarray
    suspicion: np.ndarray | None  # None if the method does not judge rows
    flagged: np.ndarray | None


def fit_method(
    method: Method,
    rows: Rows,
    factory: NetworkFactory,
    recipe: Recipe,
    noise_rate: float,
    seed: int = 0,
    checkpoint_folder: Path | None = None,
    monitor: Monitor | None = None,
) -> Outcome:
    """With a `checkpoint_folder`, the same call after a kill goes on to the same result."""
    check_needs(method, rows, factory)
    check_memory(method, rows, recipe)
    if are_together():
        noise_rate = from_first(noise_rate)  # an estimate, which ranks may round differently
        _check_ranks_agree(rows, type(method), recipe, seed, checkpoint_folder is None)
        if isinstance(rows.source, Streamed):
            rows = replace(rows, source=DecodedInParts(rows.source))
    checkpoints = None
    if checkpoint_folder is not None:
        on_disk = is_first_rank() or not are_together()
        settings = method, factory, recipe, noise_rate, seed
        fingerprint = (
            _fingerprint(rows, rows.source.fingerprint() + repr(settings)) if on_disk else ""
        )
        checkpoints = Checkpoints(checkpoint_folder, fingerprint, CHECKPOINT_SECONDS, on_disk)
    run = Run(rows, factory, recipe, noise_rate, seed, checkpoints, monitor)
    with run.seeded():
        stage = method.fit(run)
    if checkpoints:
        checkpoints.discard()
    suspicion = flagged = None
    if verdict := stage.verdict:
        scores = verdict.suspicion.detach().float()
        suspicion = scores.masked_fill(run.rows.trusted, scores.min()).cpu().numpy()
        flagged = (verdict.flagged & ~run.rows.trusted).cpu().numpy()
    networks, positions = stage.predictors(), run.rows.positions.cpu().numpy()
    return Outcome(networks, stage.last or networks, run.history, positions, suspicion, flagged)


def unmet_needs(method: Method, rows: Rows, factory: NetworkFactory) -> list[Need]:
    met = {
        Need.TRUSTED: bool(rows.trusted.any()),
        Need.CONFIDENCES: rows.confidences is not None,
        Need.MASK: getattr(method, "mask", None) is not None,
        Need.TWO_CLASSES: rows.classes == 2,
        Need.IMAGES: rows.are_images,
        Need.PRETRAINED: getattr(factory, "pretrained", False),
    }
    own = [record for record in records().values() if isinstance(method, record.method)]
    exact = [record for record in own if type(method) is record.method] or own
    return [need for record in exact for need in record.needs if not met[need]]


def check_needs(method: Method, rows: Rows, factory: NetworkFactory) -> None:
    if rows.are_tokens and not method.READS_TOKENS:
        raise InputError(no_tokens(type(method).__name__))
    for need in unmet_needs(method, rows, factory):
        raise InputError(f"{type(method).__name__} needs {need}. {_CURES[need]}")


def check_memory(method: Method, rows: Rows, recipe: Recipe) -> None:
    batch_size = min(recipe.batch_size, max(len(rows), 2))
    tables, device = method.tables(replace(recipe, batch_size=batch_size)), rows.labels.device
    if device.type == "cuda":
        _check_room(method, rows, Tables(tables.in_numpy), memory_bytes(torch.device("cpu")))
        tables = Tables(tables.rows_by_classes - tables.in_numpy, tables.classes_by_classes)
    _check_room(method, rows, tables, memory_bytes(device))


def _check_room(method: Method, rows: Rows, tables: Tables, room: int) -> None:
    classes = rows.classes
    by_row, by_class = tables.rows_by_classes * len(rows), tables.classes_by_classes * classes
    needed = 4 * classes * (by_row + by_class)
    if needed > room:
        each = "row and class" if by_row > by_class else "pair of classes"
        raise InputError(
            f"{type(method).__name__} keeps numbers for each {each}. With {len(rows):,} rows and "
            f"{classes:,} classes they take at least {needed / 2**30:,.1f} GiB, and there are "
            f"{room / 2**30:,.1f} GiB of memory. Use a method that keeps none, such as co-teaching "
            f"or gce, or fewer {'rows or ' * (by_row > by_class)}classes."
        )


def no_tokens(method: str) -> str:
    return (
        f"{method} computes on pixels or features, so it cannot fine-tune a text transformer. "
        "Leave out --network and --pretrained, or use another method, such as co-teaching or elr."
    )


def _check_ranks_agree(rows: Rows, *settings: object) -> None:
    if len(set(from_each(_fingerprint(rows, repr((rows.source.shape, settings)))))) > 1:
        raise InputError(
            "The processes were given different rows or settings. Under torchrun, give each of "
            "them all the data and the same settings; labelsieve divides the work."
        )


def _fingerprint(rows: Rows, context: str) -> str:
    digest = hashlib.sha256(context.encode())
    for values in (rows.positions, rows.labels, rows.trusted, rows.groups, rows.confidences):
        digest.update(b"" if values is None else values.cpu().numpy().tobytes())
    if votes := rows.votes:
        digest.update(np.stack([votes.rows, votes.annotators, votes.codes]).tobytes())
    return digest.hexdigest()
