"""One named method on a dataset: its training, and its own verdict on the labels."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import ndtri
from scipy.stats import rankdata

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import best_device
from labelsieve.data import MISSING, Dataset
from labelsieve.estimation.rates import calibrate
from labelsieve.features import Features, Featurizer
from labelsieve.features.embeddings import PIXELS
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities
from labelsieve.methods import Need, records
from labelsieve.methods.auto import Auto
from labelsieve.methods.feeding import (
    FeatureFeed,
    logit_batches,
    probabilities,
    reads_pixels,
    reads_tokens,
    token_source,
)
from labelsieve.methods.fitting import Outcome, check_memory, check_needs, fit_method
from labelsieve.methods.plan import Plan
from labelsieve.methods.supplied import read_confidences
from labelsieve.networks import Network, NetworkFactory
from labelsieve.networks.text_models import Tokenizer
from labelsieve.networks.timm_models import PREFIX
from labelsieve.tasks.classification.posterior import true_class_posterior
from labelsieve.tasks.classification.scoring.cross_validation import CrossValidation
from labelsieve.tasks.classification.scoring.findings import Findings
from labelsieve.tasks.classification.scoring.many_classes import MAX_STACKED_CLASSES
from labelsieve.training import Recipe, Rows
from labelsieve.training.repeating import repeated
from labelsieve.training.sources import InMemory, Source, image_source

MAX_ROWS_FOR_RATE = 20_000
FINE_TUNING_RATE = 1e-4
BATCH_NORM_FINE_TUNING_RATE = 1e-3  # such networks barely move at the rate that suits transformers
_LEAST_RECIPE = Recipe(epochs=1, batch_size=16)  # the real one depends on the decoded inputs
_SLOPE = 4.0  # log-odds of error per standard deviation of rank


@dataclass(frozen=True)
class Training:
    plan: Plan
    outcome: Outcome
    source: Source
    noise_rate: float
    features: Features | None  # these two are None for a network that reads pixels or tokens
    feed: FeatureFeed | None
    tokenizer: Tokenizer | None

    def by_row(self, values: np.ndarray, otherwise: Any) -> np.ndarray:
        """The outcome's `values` in input order, with `otherwise` where no row was trained on."""
        placed = np.full(len(self.source), otherwise)
        placed[self.outcome.positions] = values
        return placed


def train_method(
    plan: Plan,
    dataset: Dataset,
    featurizer: Featurizer,
    seed: int,
    *,
    confidences: Any = None,
    noise_rate: float | None = None,
    checkpoints: Path | None = None,
    features: Features | None = None,
) -> Training:
    """Fits `featurizer`, if features are read and not given. The method's rate wins."""
    plan, device = plan.for_classes(dataset.labels.classes), best_device()
    pixels, tokens = reads_pixels(plan, dataset.inputs), reads_tokens(plan.network, dataset.inputs)
    # Needs are checked on blank inputs, before anything is decoded or embedded.
    blank = torch.zeros(
        len(dataset), *[1] * (3 if pixels else 1), dtype=torch.int32 if tokens else None
    )
    rows = _rows(plan, dataset, InMemory(blank, device), confidences)
    if dataset.weights is not None:
        rows = repeated(rows, dataset.weights, seed)
    factory = plan.factory(rows.source.shape, device)
    check_needs(plan.method, rows, factory)
    check_memory(plan.method, rows, _LEAST_RECIPE.updated(plan.recipe_changes))

    feed = tokenizer = None
    if tokens:
        trial, tokenizer = _try_building(factory, rows.classes), Tokenizer.of(str(plan.network))
        source = token_source(tokenizer, dataset.inputs, device)
        recipe = Recipe.for_tokens(len(rows), trial.width)
        if plan.frozen:
            recipe = replace(recipe, learning_rate=Recipe.learning_rate)
    elif pixels:
        if isinstance(plan.network, str):
            trial = _try_building(replace(factory, shape=(3, 224, 224)), rows.classes)
        source = image_source(dataset.inputs.columns[0].values, plan.image_size, device)
        recipe = Recipe.for_images(len(rows), device)
    else:
        features = features or featurizer.fit_transform(dataset.inputs)
        feed = FeatureFeed.fit(features, dataset.schema, plan, seed)
        source, recipe = feed.source(features, device), Recipe.for_features(len(rows))
    rows, factory = replace(rows, source=source), replace(factory, shape=source.shape)
    if callable(plan.network):
        trial = _try_building(factory, rows.classes)
    if plan.pretrained and not (plan.frozen or tokens):
        normed = any(isinstance(part, torch.nn.BatchNorm2d) for part in trial.modules())
        rate = BATCH_NORM_FINE_TUNING_RATE if normed else FINE_TUNING_RATE
        recipe = replace(recipe, learning_rate=rate)

    if (given := getattr(plan.method, "noise_rate", None)) is not None:
        noise_rate = float(given)
    counts_for_itself = isinstance(plan.method, Auto)
    if counts_for_itself:
        noise_rate = math.nan
    if noise_rate is None:
        at_hand = encoder_at_hand(plan)
        text_encoder = featurizer.text_encoder or (at_hand if tokens else None)
        spare = Featurizer(text_encoder, featurizer.image_encoder or at_hand)
        noise_rate = _estimate_noise_rate(dataset, features, spare, seed)
    recipe = plan.method.recipe(recipe, len(rows), device).updated(plan.recipe_changes)
    outcome = fit_method(plan.method, rows, factory, recipe, noise_rate, seed, checkpoints)
    if counts_for_itself and outcome.suspicion is not None:
        noise_rate = float(outcome.suspicion.mean())
    return Training(plan, outcome, source, noise_rate, features, feed, tokenizer)


def check_judges(plan: Plan) -> None:
    if plan.record and not plan.record.judges_rows:
        raise _cannot_judge(plan)
    if plan.recipe_changes.get("validation"):
        raise InputError("An audit judges every row, and so holds none out. Remove validation.")


def judge_by_method(
    plan: Plan, dataset: Dataset, featurizer: Featurizer, seed: int, confidences: Any = None
) -> tuple[Findings, Features, list[str]]:
    """The findings, the features if any were made, and warnings."""
    check_judges(plan)
    plan = replace(plan, recipe_changes=plan.recipe_changes | {"validation": 0.0})
    training = train_method(plan, dataset, featurizer, seed, confidences=confidences)
    outcome, codes, classes = training.outcome, dataset.labels.codes, len(dataset.labels.classes)
    if outcome.suspicion is None or outcome.flagged is None:
        raise _cannot_judge(plan)
    flagged = training.by_row(outcome.flagged, False)
    judged = training.by_row(~dataset.trusted[outcome.positions], False)
    errors = np.zeros(len(dataset))
    errors[judged] = error_probabilities(
        training.by_row(outcome.suspicion, 0.0)[judged], int(flagged.sum())
    )
    beliefs: ByClass
    if classes > MAX_STACKED_CLASSES:
        batches = logit_batches(outcome.networks, training.source, classes)
        beliefs, uniform = (
            TopProbabilities.of(batches, codes, classes),
            csr_array((classes, classes)),
        )
    else:
        beliefs = probabilities(outcome.networks, training.source, classes).astype(np.float32)
        uniform = np.full((classes, classes), 1 / classes)
    posterior = true_class_posterior(beliefs, uniform, codes, errors)
    given = GivenLabels(codes, dataset.trusted, classes)
    findings = Findings.rough(given, beliefs, posterior, errors, flagged, np.ones(classes, bool))
    warnings = [
        f"error_probability spreads the number of rows that {plan.name} flags over its ranking; "
        "it is not calibrated, and the noise rate is that number's share."
    ]
    if not (plan.record and plan.record.judges_held_out):
        warnings.append(
            f"The scores of {plan.name} are in-sample: it trained on the rows that it judges, so "
            "errors that it memorised are missed, and copies can vouch for each other. "
            "The default audit judges each row out of sample."
        )
    return findings, training.features or Features(len(dataset)), warnings


def error_probabilities(suspicion: np.ndarray, count: int) -> np.ndarray:
    """Rising with `suspicion`, whatever its scale, and adding up to `count`."""
    return calibrate(_SLOPE * ndtri(rankdata(suspicion) / (len(suspicion) + 1)), count)


def _cannot_judge(plan: Plan) -> InputError:
    judges = ", ".join(name for name, record in records().items() if record.judges_rows)
    return InputError(f"{plan.name} does not judge rows, so it cannot audit. Use one of: {judges}.")


def _rows(plan: Plan, dataset: Dataset, source: Source, confidences: Any) -> Rows:
    codes = np.where(dataset.usable, dataset.labels.codes, MISSING)
    if confidences is not None:
        if plan.record and Need.CONFIDENCES not in plan.record.needs:
            users = [name for name, record in records().items() if Need.CONFIDENCES in record.needs]
            raise InputError(
                f"{plan.name} does not use confidences. Remove them, or use {', '.join(users)}."
            )
        confidences = torch.tensor(read_confidences(confidences, codes >= 0))
    labels, trusted, groups = map(torch.tensor, (codes, dataset.trusted, dataset.groups))
    rows = Rows.of(source, labels, len(dataset.labels.classes), trusted, groups, confidences)
    return replace(rows, votes=dataset.votes)


def _try_building(factory: NetworkFactory, classes: int) -> Network:
    """So that a network that cannot be built is refused before the slow steps."""
    with torch.random.fork_rng(devices=[]):
        return factory(classes)


def encoder_at_hand(plan: Plan) -> str:
    """One that needs no download beyond the network's own."""
    if plan.pretrained and isinstance(plan.network, str):
        return plan.network.removeprefix(PREFIX)
    return PIXELS


def _estimate_noise_rate(
    dataset: Dataset, features: Features | None, featurizer: Featurizer, seed: int
) -> float:
    """By the default audit, of a sample if the set is large."""
    labels = dataset.labels
    labelled = np.flatnonzero(labels.codes >= 0)
    if len(dataset) > MAX_ROWS_FOR_RATE:
        rows = np.sort(np.random.default_rng(seed).permutation(labelled)[:MAX_ROWS_FOR_RATE])
        labels = replace(labels, codes=labels.codes[rows], given=labels.given[rows])
        copies, groups = (
            np.unique(numbers[rows], return_inverse=True)[1]
            for numbers in (dataset.copies, dataset.groups)
        )
        dataset = Dataset(dataset.inputs.take(rows), labels, dataset.trusted[rows], copies, groups)
        features = None if features is None else features.take(rows)
    if features is None:
        features = featurizer.fit_transform(dataset.inputs)
    return float(
        CrossValidation.of(dataset, features, seed).findings().errors[labels.codes >= 0].mean()
    )
