"""Any number of classes for each row."""

from typing import Any, cast

import numpy as np
import pandas as pd

from labelsieve._utils.effort import find_effort
from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.seeds import stream
from labelsieve.data import Dataset, Inputs
from labelsieve.data.probabilities import class_columns
from labelsieve.features import Features
from labelsieve.learners.terms import STORED_TYPES
from labelsieve.noise import parse_noise
from labelsieve.results.label_model import Arrays, Scores
from labelsieve.results.record import Record
from labelsieve.tasks.base import BatchJudge, Corruption, Noise, Settings, Trained
from labelsieve.tasks.common import NEW_CLASS, CommonTask, Found, HeldOut, scores_of
from labelsieve.tasks.multilabel import checking, scoring, training
from labelsieve.tasks.multilabel.corruption import corrupt
from labelsieve.tasks.multilabel.kind import ClassSets
from labelsieve.tasks.multilabel.label_model import SetModel
from labelsieve.tasks.multilabel.targets import MarkTargets


class Multilabel(CommonTask):
    kind = ClassSets()
    takes = ("sample_weight", "estimator")
    targets_for = MarkTargets
    read_batch = staticmethod(checking.read_batch)

    def judge(self, dataset: Dataset, features: Features, settings: Settings) -> Scores:
        labels, effort = dataset.labels, find_effort(settings.effort)
        kind = cast(ClassSets, labels.kind)
        marks, brought = kind.marks(labels.given), None
        if settings.pred_probs is not None:
            brought = class_columns(dataset, settings.pred_probs)[:, : len(kind.classes)]
            if brought.max() > 1 + 1e-6:
                raise InputError("pred_probs has values above 1. Give each class's probability.")
        rest = dataset.usable, dataset.trusted, dataset.groups, stream(settings.seed, "scores")
        found = scoring.score(features, marks, *rest, effort, brought)
        model = SetModel(kind, labels.codes >= 0, marks, found.part_odds, found.probabilities)
        return _scores(model, found, features)

    def batch_judge(
        self, trained: Trained, batch: Dataset, settings: Settings
    ) -> tuple[Features, BatchJudge]:
        features = trained.featurizer.transform(batch.inputs)

        def judge(judged: Dataset) -> Scores:
            model, found = checking.score(trained, judged, trained.model.probabilities(features))
            scores = _scores(model, found, features)
            scores.reasons[model.marks[:, len(trained.kind.classes) :].any(axis=1)] = NEW_CLASS
            return scores

        return features, judge

    def fit(
        self, dataset: Dataset, features: Features, record: Record, settings: Settings
    ) -> tuple[Any, HeldOut]:
        model = cast(SetModel, record.model)
        marks, labelled, (rows, truths) = (
            model.marks.copy(),
            dataset.usable.copy(),
            model.answered(record.reviews),
        )
        labelled[list(record.reviews)] = False
        marks[rows], labelled[rows] = truths, True
        errors = model.part_errors(record.rows) * (settings.method == "auto")
        rest = (
            record.trusted,
            dataset.groups,
            stream(settings.seed, "model"),
            find_effort(settings.effort),
        )
        return training.train(features, marks, labelled, errors, *rest, dataset.weights)

    def outputs(self, trained: Trained, inputs: Inputs) -> np.ndarray:
        return trained.model.probabilities(trained.featurizer.transform(inputs))

    def predict(self, trained: Trained, inputs: Inputs) -> np.ndarray:
        marks = trained.model.decide(self.outputs(trained, inputs))
        kind = cast(ClassSets, trained.kind)
        if kind.shape in ("matrix", "columns"):
            return marks.astype(int)
        return np.fromiter(map(kind.shaped, kind.labels(marks)), object)

    def targets(self, trained: Trained, y: Any) -> np.ndarray:
        kind = cast(ClassSets, trained.kind)
        return kind.marks(kind.cells(y, "y"))

    def as_graph(self, trained: Trained) -> Any:
        from labelsieve.tasks.multilabel.exporting import as_graph  # which loads onnx

        return as_graph(trained)

    def predictions(self, trained: Trained, inputs: Inputs) -> pd.DataFrame:
        probabilities = self.outputs(trained, inputs)
        kind = cast(ClassSets, trained.kind)
        table = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in kind.classes])
        labels = kind.labels(trained.model.decide(probabilities))
        table.insert(0, "predicted", np.fromiter(map(kind.shaped, labels), object))
        return table

    def corrupt(self, dataset: Dataset, noise: Noise, settings: Settings) -> Corruption:
        kind = cast(ClassSets, dataset.labels.kind)
        rows = np.flatnonzero(dataset.labels.codes >= 0)
        marks = kind.marks(dataset.labels.given[rows])
        noisy = corrupt(marks, parse_noise(noise.noise)[1], stream(settings.seed, "noise"))
        wrong = (noisy != marks).any(axis=1)
        return Corruption(dict(zip(rows[wrong].tolist(), kind.labels(noisy[wrong]), strict=True)))

    def unpack(self, config: dict[str, Any], arrays: Arrays, given: np.ndarray) -> SetModel:
        kept = (arrays[name] for name in ("marks", "part_odds", "probabilities"))
        return SetModel(self.stored_kind(config), arrays["codes"] >= 0, *kept)

    def stored_types(self, named: bool) -> dict[str, type]:
        return STORED_TYPES | {"multilabel": training.Model, "comparison": HeldOut}


def _scores(model: SetModel, found: Found, features: Features) -> Scores:
    kind, marks = model.kind, model.marks
    predicted = Features(len(marks), {"classes": np.sqrt(model.probabilities)})
    scores = scores_of(model, found, features, predicted, [])
    rows = np.flatnonzero(scores.flagged)
    for row, given, meant in zip(rows, kind.labels(marks[rows]), model.suggest(rows), strict=True):
        faults = {"Seems to lack": meant - given, "Seems not to be of": given - meant}
        said = (
            f"{fault} {listing(kind.listed(some), 3)}." for fault, some in faults.items() if some
        )
        scores.reasons[row] = " ".join(said)
    return scores


TASK = Multilabel()
