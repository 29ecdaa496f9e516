"""A new batch's labels, read as a trained model's classes and judged by it."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, fold
from labelsieve.data import MISSING, Dataset, Labels
from labelsieve.data.choices import SEVERAL, refuse_several
from labelsieve.data.dataset import LabelColumn
from labelsieve.data.labels import as_typed
from labelsieve.estimation.slips import Slips, against_all_odds, judge_parts
from labelsieve.features import Features
from labelsieve.io.limits import check_classes
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities
from labelsieve.results.label_model import Scores
from labelsieve.results.reasons import quoted
from labelsieve.tasks.base import Settings, Trained
from labelsieve.tasks.classification.kind import Classes
from labelsieve.tasks.classification.label_model import ClassModel
from labelsieve.tasks.classification.posterior import true_class_posterior
from labelsieve.tasks.classification.scoring.findings import IMPOSSIBLE
from labelsieve.tasks.classification.transitions import MAX_DENSE_CLASSES
from labelsieve.tasks.common import NEW_CLASS, scores_of


def read_batch(trained: Trained, column: LabelColumn, warnings: list[str]) -> Labels:
    try:
        spelled, distinct = pd.factorize(column.cells)
    except TypeError as error:
        raise InputError(SEVERAL.format(what="the labels hold lists or objects")) from error
    absent, known = {"", *map(canonical, column.missing)}, Classes(trained.kind.classes)
    labels = [label for label in distinct if canonical(label) not in absent]
    refuse_several([label for label in labels if known.code(label) == MISSING], column.exact)

    def key(label: Hashable) -> str:
        return canonical(label) if column.exact else fold(canonical(label))

    classes = list(_typed_like(trained, labels))
    by_key, code_of = {key(label): code for code, label in enumerate(classes)}, {}
    for label in labels:
        if (code := known.code(label)) == MISSING:
            code = by_key.setdefault(key(label), len(classes))
            classes += [label] * (code == len(classes))
        code_of[label] = code
    check_classes(len(classes))
    codes = np.array([*(code_of.get(label, MISSING) for label in distinct), MISSING])[spelled]
    given = np.where(codes == MISSING, np.array(None), column.cells)
    return Labels(codes, given, Classes.of(tuple(classes), codes, given))


def _typed_like(trained: Trained, labels: list[Hashable]) -> tuple[Hashable, ...]:
    """The batch may be of another format than the training rows, with 1 for "1"."""
    classes = trained.kind.classes
    if labels and all(isinstance(label, str) for label in labels):
        return texts if len(set(texts := tuple(map(str, classes)))) == len(classes) else classes
    return as_typed(classes) if trained.schema.text_labels else classes


def judge_batch(trained: Trained, batch: Dataset, settings: Settings) -> Scores:
    kind, codes, count = batch.labels.kind, batch.labels.codes, len(batch)
    assert isinstance(kind, Classes)
    chances = trained.model.probabilities(batch.inputs, trained.featurizer).astype(np.float32)
    width, rows = chances.shape[1], np.arange(count)
    given = np.where(batch.usable & (codes < width), codes, MISSING)
    shares = (chances.sum(axis=0) + 1) / (count + width)
    slips = Slips(np.ones(width), (shares + 1 / width) / 2)
    found = judge_parts(chances, given, rows, batch.trusted, slips, trained.noise_rate)
    if settings.outcome:
        found = against_all_odds(found, chances[rows, given] / shares[given], IMPOSSIBLE)

    padded = np.pad(chances, [(0, 0), (0, len(kind.classes) - width)])
    kept: ByClass = padded
    if padded.shape[1] > MAX_DENSE_CLASSES:
        kept = TopProbabilities.of([(rows, np.log(padded + 1e-30))], codes, padded.shape[1])
    any_slip = np.broadcast_to(np.float32(1), (padded.shape[1],) * 2)
    posterior = true_class_posterior(kept, any_slip, codes, found.error_model.probabilities())
    model = ClassModel.of(kind, codes, kept, posterior)
    predicted = Features(count, {"beliefs": np.sqrt(chances)})
    featurizer = trained.featurizer
    features = featurizer.transform(batch.inputs) if featurizer.fitted else Features(count)
    scores = scores_of(model, found, features, predicted, [])
    scores.reasons[(chances[rows, given] < 0.5) & (scores.errors < 0.2) & scores.conclusive] = (
        "The model neither supports the label nor speaks enough against it."
    )
    for row in np.flatnonzero(scores.flagged):
        other, own = (
            f"{quoted(kind.classes[k])} ({chances[row, k]:.0%})"
            for k in (chances[row].argmax(), codes[row])
        )
        scores.reasons[row] = f"The model points to {other}, not {own}."
    scores.reasons[codes >= width] = NEW_CLASS
    return replace(scores, evidence={"sharp": np.array(False)})
