"""Carrying out a grid's jobs, one after another or on a Ray cluster."""

import platform
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from filelock import Timeout

from labelsieve._utils import cluster
from labelsieve._utils.errors import InputError, is_full_disk
from labelsieve._utils.hardware import best_device, fast_dtype
from labelsieve.bench import labelling, scoring
from labelsieve.bench.benchmark import Benchmark
from labelsieve.bench.jobs import AUTO, TRUE_TRANSITION, Job, View
from labelsieve.bench.labelling import Truth
from labelsieve.bench.planning import Grid
from labelsieve.bench.preparing import Prepared, Shelf
from labelsieve.bench.store import Store, Stored
from labelsieve.data import Dataset, Labels, Schema
from labelsieve.data.dataset import Reading
from labelsieve.methods import Method, find_record
from labelsieve.methods.auto import Auto
from labelsieve.methods.fitting import fit_method
from labelsieve.networks import NetworkFactory
from labelsieve.tasks.classification.kind import Classes
from labelsieve.training import Recipe, Rows
from labelsieve.training.checkpoints import Record

WAIT_SECONDS = 1.0
_WORKERS_SHELF = Shelf()
LAST_EPOCHS = 10
Row = dict[str, Any]  # of results.csv


def run_grid(grid: Grid, store: Store) -> Iterator[tuple[Job, Stored]]:
    """Each unfinished job, with its result. One that another process has taken comes last.

    A failure is stored too, and not raised. Ray's workers never touch the store.
    """
    waiting = {job.name: job for job in grid.jobs if not store.finished(job)}
    locks = {name: store.lock(name) for name in waiting}

    def claimed() -> Iterator[Job]:
        for name, job in list(waiting.items()):
            try:
                locks[name].acquire(timeout=0)
            except Timeout:
                continue
            if store.finished(job):
                locks[name].release()
            else:
                yield job

    try:
        while waiting:
            for job, result in _results(claimed(), grid, store):
                stored = store.save(job, result)
                locks[job.name].release()
                yield waiting.pop(job.name), stored
            for name, job in list(waiting.items()):
                if theirs := store.finished(job):
                    yield waiting.pop(name), theirs
            if waiting:
                time.sleep(WAIT_SECONDS)
    finally:
        for lock in locks.values():
            lock.release()


def _results(
    jobs: Iterable[Job], grid: Grid, store: Store
) -> Iterator[tuple[Job, Stored | Exception]]:
    if cluster.is_connected():
        yield from cluster.spread((job, partial(_on_worker, job)) for job in jobs)
        return
    for job in jobs:
        try:
            yield job, run_job(job, store.checkpoints(job), grid.shelf)
        except Exception as error:
            if is_full_disk(error):  # no fault of this job, and the next would fare no better
                raise
            yield job, error


def _on_worker(job: Job) -> Stored:
    return run_job(job, None, _WORKERS_SHELF)


def run_job(job: Job, checkpoints: Path | None = None, shelf: Shelf | None = None) -> Stored:
    """Needs only the job and its set's files. A `shelf` saves loading them for every job."""
    prepared = (shelf or Shelf()).get(job.data)
    if prepared.benchmark.fingerprint != job.fingerprint:
        raise InputError(f"{job.data.name} changed after the grid was planned. Run it again.")
    prepared, codes, truth = labelling.noisy_labels(job, prepared)
    history: list[Record] = []
    if job.method == AUTO and job.view.reads_features:
        row = _auto_on_features(job, prepared.benchmark, codes, truth)
    else:
        row, history = _on_a_network(job, prepared, codes, truth, checkpoints)
    facts = {"realised_noise": truth.rate, "rows": len(codes), "hardware": _hardware()}
    return {"row": job.columns() | facts | row, "history": history}


def _on_a_network(
    job: Job, prepared: Prepared, codes: np.ndarray, truth: Truth, checkpoints: Path | None
) -> tuple[Row, list[Record]]:
    benchmark, options, device = prepared.benchmark, dict(job.options), best_device()
    classes = len(benchmark.classes)
    told = benchmark.sampled_noise if truth.rate is None else truth.rate
    if job.method == AUTO:
        told, rate = None, np.nan
    else:
        rate = _audit(job, _dataset(benchmark, codes)).noise_rate if told is None else told
    confidences = None
    if job.reveal.confidences:
        confidences = torch.from_numpy(labelling.simulated_confidences(job, truth))
    if job.reveal.true_mask:
        options["mask"] = labelling.true_mask(codes, truth, classes)
    if TRUE_TRANSITION.items() <= options.items():
        options["transition"] = labelling.true_transition(codes, truth, classes).tolist()
    codes, trusted, truth = labelling.reveal_rows(job, codes, truth)

    source, test_source = prepared.sources(job.view, device)
    groups = torch.tensor(benchmark.groups)
    rows = Rows.of(source, torch.tensor(codes), classes, torch.tensor(trusted), groups, confidences)
    test = Rows.of(test_source, torch.tensor(benchmark.test_labels), classes)
    method = _method_class(job)(**options)
    recipe = Recipe(**job.recipe)
    factory = NetworkFactory(job.network, source.shape, device, job.pretrained)
    recipe.make_optimiser([torch.zeros(1, device=device)])  # a process's first takes seconds
    curves = scoring.Curves(test, truth, job.whole_test_curve, job.scores_curves)
    outcome = fit_method(method, rows, factory, recipe, rate, job.seed, checkpoints, curves)

    row: Row = curves.times(outcome.history)
    row["accuracy"] = scoring.accuracy(outcome.networks, test, recipe)
    row["accuracy_last"] = scoring.accuracy(outcome.last, test, recipe)
    if (radius := job.attack_radius) is not None:
        row["robust_accuracy"] = scoring.robust_accuracy(outcome.networks, test, recipe, radius)
        row["attack_radius"] = radius
    row["detection_f1"] = scoring.detection_f1(outcome.flagged, outcome.positions, truth)
    row["noise_rate_told"] = told if options.get("noise_rate") is None else options["noise_rate"]
    if job.whole_test_curve and outcome.history:
        final = [r for r in outcome.history if r["stage"] == outcome.history[-1]["stage"]]
        row["accuracy_last_ten"] = fmean(float(r["test_accuracy"]) for r in final[-LAST_EPOCHS:])
    return row, outcome.history


def _method_class(job: Job) -> type[Method]:
    if job.file:
        return job.file.record.method
    return Auto if job.method == AUTO else find_record(job.method).method


def _auto_on_features(job: Job, benchmark: Benchmark, codes: np.ndarray, truth: Truth) -> Row:
    from labelsieve.api.estimators import RobustClassifier

    dataset, stopwatch = _dataset(benchmark, codes), scoring.Stopwatch()
    audit = _audit(job, dataset)
    model = RobustClassifier(
        options=job.options or None, random_state=job.seed, **_encoders(job.view)
    ).fit_dataset(dataset, audit=audit)
    row: Row = stopwatch.lap()
    predicted = np.unique(codes[codes >= 0])[model.predict_proba_inputs(benchmark.test).argmax(1)]
    right = (predicted == benchmark.test_labels)[benchmark.test_labels >= 0]
    row["accuracy"] = row["accuracy_last"] = float(right.mean())
    flagged = audit.rows["flagged"].to_numpy(dtype=bool)
    row["detection_f1"] = scoring.detection_f1(flagged, np.arange(len(codes)), truth)
    return row


def _audit(job: Job, dataset: Dataset) -> Any:
    from labelsieve.api.auditing import audit_dataset

    return audit_dataset(dataset, random_state=job.seed, **_encoders(job.view))


def _encoders(view: View) -> dict[str, Any]:
    image_encoder = "pixels" if view.shape else view.image_encoder
    return {"text_encoder": view.text_encoder, "image_encoder": image_encoder}


def _dataset(benchmark: Benchmark, codes: np.ndarray) -> Dataset:
    """As a user would bring it: with the noisy labels, and only the classes among them."""
    present = np.unique(codes[codes >= 0])
    classes = tuple(benchmark.classes[code] for code in present)
    codes = np.where(codes >= 0, np.searchsorted(present, codes), -1)
    given = np.fromiter([*classes, None], dtype=object)[codes]
    columns = benchmark.train.columns
    schema = Schema(tuple(Reading(c.name, c.kind) for c in columns), tuple(c.name for c in columns))
    labels, trusted = Labels(codes, given, Classes(classes)), np.zeros(len(codes), dtype=bool)
    return Dataset(
        benchmark.train, labels, trusted, benchmark.copies, benchmark.groups, schema=schema
    )


def _hardware() -> str:
    device = best_device()
    name = f"{platform.machine()} {device.type.upper()}"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else name
    precision = str(fast_dtype(device)).removeprefix("torch.")
    return f"{name}, threads={torch.get_num_threads()}, {precision}"
