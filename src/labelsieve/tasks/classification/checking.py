"""A new batch's labels, read as a trained model's classes and judged by it."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, fold
from labelsieve.data import MISSING, Dataset, Labels
from labelsieve.data.choices import SEVERAL, refuse_several
from labelsieve.data.dataset import LabelColumn
from labelsieve.data.labels import as_typed
from labelsieve.estimation.slips import Slips, Table, against_all_odds, judge_parts
from labelsieve.features import Features
from labelsieve.io.limits import check_classes
from labelsieve.learners.given_labels import TINY
from labelsieve.learners.terms import in_chunks
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities
from labelsieve.results.label_model import Scores
from labelsieve.results.reasons import quoted
from labelsieve.tasks.base import BatchJudge, Settings, Trained
from labelsieve.tasks.classification.judging import as_features
from labelsieve.tasks.classification.kind import Classes
from labelsieve.tasks.classification.label_model import ClassModel
from labelsieve.tasks.classification.posterior import true_class_posterior
from labelsieve.tasks.classification.predicting import Predicted, features_for
from labelsieve.tasks.classification.scoring.findings import IMPOSSIBLE
from labelsieve.tasks.classification.scoring.many_classes import MAX_STACKED_CLASSES
from labelsieve.tasks.common import NEW_CLASS, scores_of

_MOST_HELD = 2**24  # rows × classes; a larger batch is predicted twice instead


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


def batch_judge(
    trained: Trained, batch: Dataset, settings: Settings
) -> tuple[Features, BatchJudge]:
    features = features_for(batch.inputs, trained.featurizer)
    return features, partial(_judge, trained, features, settings.outcome)


def _judge(trained: Trained, features: Features, outcome: bool, batch: Dataset) -> Scores:
    kind, codes, count = batch.labels.kind, batch.labels.codes, len(batch)
    assert isinstance(kind, Classes)
    width, rows = trained.model.width, np.arange(count)
    chances: Table = Predicted(trained.model, batch.inputs, features)
    kept: ByClass
    if len(kind.classes) > MAX_STACKED_CLASSES:
        if count * width <= _MOST_HELD:
            chances = chances[rows]
        kept, sums = _shortlists(chances, codes, len(kind.classes))
        predicted = as_features(kept)
    else:
        chances = whole = chances[rows]
        kept, sums = np.pad(whole, [(0, 0), (0, len(kind.classes) - width)]), whole.sum(axis=0)
        predicted = as_features(whole)
    given = np.where(batch.usable & (codes < width), codes, MISSING)
    shares, own = (sums + 1) / (count + width), kept[rows, codes]
    slips = Slips(np.ones(width), (shares + 1 / width) / 2)
    found = judge_parts(chances, given, rows, batch.trusted, slips, trained.noise_rate)
    if outcome:
        found = against_all_odds(found, own / shares[given], IMPOSSIBLE)

    any_slip = np.broadcast_to(np.float32(1), (len(kind.classes),) * 2)
    posterior = true_class_posterior(kept, any_slip, codes, found.error_model.probabilities())
    scores = scores_of(ClassModel.of(kind, codes, kept, posterior), found, features, predicted, [])
    scores.reasons[(own < 0.5) & (scores.errors < 0.2) & scores.conclusive] = (
        "The model neither supports the label nor speaks enough against it."
    )
    flagged = np.flatnonzero(scores.flagged)
    rivals = kept[flagged].argmax(axis=1)
    for row, rival, share in zip(flagged, rivals, kept[flagged, rivals], strict=True):
        scores.reasons[row] = (
            f"The model points to {quoted(kind.classes[rival])} ({share:.0%}), "
            f"not {quoted(kind.classes[codes[row]])} ({own[row]:.0%})."
        )
    scores.reasons[codes >= width] = NEW_CLASS
    return replace(scores, evidence={"sharp": np.array(False)})


def _shortlists(chances: Table, codes: np.ndarray, classes: int) -> tuple[ByClass, np.ndarray]:
    """And each known class's sum over the rows."""
    rows, sums = np.arange(len(codes)), np.zeros(chances.shape[1])

    def chunks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for part in in_chunks(len(rows), classes):
            chunk = chances[rows[part]]
            sums[:] += chunk.sum(axis=0)
            yield rows[part], np.log(np.pad(chunk, [(0, 0), (0, classes - len(sums))]) + TINY)

    return TopProbabilities.of(chunks(), codes, classes), sums
