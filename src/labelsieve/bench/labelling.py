"""The labels that a run trains on, and what it is shown of the truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import match_column
from labelsieve.bench.benchmark import Benchmark
from labelsieve.bench.jobs import Job
from labelsieve.bench.preparing import Prepared, load_pool, pixels
from labelsieve.noise import add_noise, parse_noise, realised_matrix
from labelsieve.noise.corruption import READ_INPUTS, REPLACE_INPUTS

CONFIDENCE_SEPARATION = 2.0  # in deviations, between the hints of right and of wrong labels


@dataclass(frozen=True, eq=False)
class Truth:
    """For scoring, and for the reveals below. No method is given this."""

    gold: np.ndarray  # -1 where unknown, or where the input has no class
    known: np.ndarray  # bool: it is known whether the label is wrong
    wrong: np.ndarray

    @property
    def rate(self) -> float | None:
        return float(self.wrong[self.known].mean()) if self.known.any() else None


def real_labels(benchmark: Benchmark, text: str) -> tuple[str, np.ndarray] | None:
    """The name and the codes, if the text names labels that the set already has."""
    names = list(benchmark.real_labels)
    name = match_column(text, names) or (names[0] if text == "given" else None)
    if name is None and text == "clean" and benchmark.gold is not None:
        return text, benchmark.gold
    return None if name is None else (name, benchmark.real_labels[name])


def noisy_labels(job: Job, prepared: Prepared) -> tuple[Prepared, np.ndarray, Truth]:
    """The same for every method under one seed. Some kinds of noise change the inputs too."""
    benchmark, noise = prepared.benchmark, job.noise
    if real := real_labels(benchmark, noise.name):
        codes = real[1]
        gold = np.full_like(codes, -1) if benchmark.gold is None else benchmark.gold
        known = ((gold >= 0) | benchmark.open_set) & (codes >= 0)
        return prepared, codes, Truth(gold, known, known & (codes != gold))
    clean = benchmark.given if benchmark.gold is None else benchmark.gold
    inputs = pool = None
    if parse_noise(noise.name)[0] in READ_INPUTS + REPLACE_INPUTS:
        inputs = prepared.raw_inputs(job.view, noise.image_size)
        if noise.pool:
            images = load_pool(noise.pool, job.data.data_dir)[0]
            sample = _rng(job, "pool").permutation(len(images))[: len(inputs)]
            pool = pixels(images[sample], *inputs.shape[2:])
    noisy = add_noise(
        clean,
        benchmark.classes,
        noise.name,
        job.seed,
        inputs=inputs,
        class_map=noise.class_map or benchmark.class_map,
        pool=pool,
    )
    if noisy.inputs is not None:
        prepared = prepared.with_inputs(noisy.inputs, job.view)
    return prepared, noisy.codes, Truth(noisy.truth, clean >= 0, noisy.wrong)


def reveal_rows(job: Job, codes: np.ndarray, truth: Truth) -> tuple[np.ndarray, np.ndarray, Truth]:
    """New labels, a mask of the trusted rows, and the truth about the new labels.

    The rows are drawn at random, with each true class taking its turn.
    """
    count = job.reveal.trusted_rows
    candidates = _rng(job, "trusted").permutation(np.flatnonzero(truth.gold >= 0))
    if count > len(candidates):
        raise InputError(
            f"Only {len(candidates):,} rows have a true label to reveal. Lower --trusted-rows, "
            "or name the true labels with --gold."
        )
    classes = truth.gold[candidates]
    turns = pd.Series(classes).groupby(classes).cumcount().to_numpy()
    trusted = np.zeros(len(codes), dtype=bool)
    trusted[candidates[np.argsort(turns, kind="stable")[:count]]] = True
    after = Truth(truth.gold, truth.known & ~trusted, truth.wrong & ~trusted)
    return np.where(trusted, truth.gold, codes), trusted, after


def simulated_confidences(job: Job, truth: Truth) -> np.ndarray:
    """Calibrated: each is the probability that the label is right, given a Gaussian hint."""
    if truth.rate is None:
        raise InputError("Confidences are simulated from the true labels. Name them with --gold.")
    gap = CONFIDENCE_SEPARATION
    hints = _rng(job, "confidences").normal(gap * ~truth.wrong)
    evidence = np.where(truth.known, gap * (hints - gap / 2), 0)
    return expit(logit(1 - truth.rate) + evidence).astype(np.float32)


def true_mask(codes: np.ndarray, truth: Truth, classes: int) -> list[list[int]]:
    """1 for each error that occurs, and on the diagonal."""
    return (true_transition(codes, truth, classes) + np.eye(classes) > 0).astype(int).tolist()


def true_transition(codes: np.ndarray, truth: Truth, classes: int) -> np.ndarray:
    rows = truth.known & (truth.gold >= 0)
    if not rows.any():
        raise InputError("The true mask and T come from the true labels. Name them with --gold.")
    return realised_matrix(truth.gold[rows], codes[rows], classes)


def _rng(job: Job, purpose: str) -> np.random.Generator:
    return np.random.default_rng([job.seed, *purpose.encode()])
