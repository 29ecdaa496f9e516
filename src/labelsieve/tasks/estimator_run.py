"""A user's scikit-learn estimator on one dataset: an audit, and training on corrected labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labelsieve._utils.progress import progress
from labelsieve._utils.seeds import stream
from labelsieve.data import Dataset, Kind
from labelsieve.data.dataset import MEDIA
from labelsieve.data.raw import Columns, take_rows
from labelsieve.learners.base import SPLITS
from labelsieve.learners.estimators import checked_estimator, weight_argument
from labelsieve.learners.folds import assign_folds, scoring_folds
from labelsieve.results.record import Record
from labelsieve.results.recording import make_record
from labelsieve.tasks import find_task
from labelsieve.tasks.base import Settings, Trained
from labelsieve.tasks.common import HeldOut
from labelsieve.tasks.targets import Targets

_HALVES = 8  # of a fold's training rows, which vote where a model is always certain
_MIN_TRUSTED = 30


@dataclass(frozen=True)
class UserModel:
    fitted: Any
    targets: Targets
    columns: Columns

    def predict(self, X: Any) -> np.ndarray:
        return self.targets.decode(self.targets.predict(self.fitted, self.columns.of(X)))

    def outputs(self, X: Any) -> np.ndarray:
        return self.targets.outputs(self.fitted, self.columns.of(X))


class EstimatorRun:
    def __init__(self, X: Any, dataset: Dataset, settings: Settings) -> None:
        self.dataset, self.settings = dataset, settings
        self.task = task = find_task(dataset.labels.kind.task)
        self.estimator = checked_estimator(settings.estimator, task.estimator_type, settings.seed)
        if dataset.sample_weight is not None:
            weight_argument(self.estimator)
        self.targets: Targets = task.targets_for(dataset.labels.kind)
        self.columns = Columns.chosen(X, dataset)
        self.X = self.columns.for_training(X, dataset, stream(settings.seed, "leaks"))
        self.used = dataset.usable
        known = self.targets.encode(dataset.labels.given[self.used])
        self.given = np.zeros((len(dataset), *known.shape[1:]), known.dtype)
        self.given[self.used] = known
        strata = dataset.labels.codes * dataset.labels.kind.codes_are_classes
        rng = stream(settings.seed, "folds")
        folds = assign_folds(np.where(self.used, strata, -1), dataset.groups, rng, len(dataset))
        self.splits = scoring_folds(folds) % SPLITS

    def audit(self) -> Record:
        first, second, known = self.given.copy(), self.given.copy(), self.given[self.used]
        first[self.used] = self.targets.screened(known, None)
        outputs = self._held_out(first)
        second[self.used] = self.targets.screened(known, outputs[self.used])
        outputs = outputs if np.array_equal(first, second) else self._held_out(second)
        return self._record(pred_probs=outputs, out_of_sample=True)

    def train(self) -> Trained:
        record, dataset = self._audit_for_training(), self.dataset
        candidates = {"plain": self.given, "robust": self.given.copy()}
        errors = record.rows["error_probability"].to_numpy()
        wrong = self.used & record.rows["flagged"].to_numpy() & (errors > 0.5)
        wrong &= self.settings.method == "auto"
        if wrong.any():
            suggested = record.rows["suggested"].to_numpy(object)[wrong]
            candidates["robust"][wrong] = self.targets.encode(suggested)
        comparison = self._compare(candidates, wrong)
        fitted = self._fit(self.used, candidates[comparison.winner], dataset.sample_weight)
        model = UserModel(fitted, self.targets, self.columns)
        warnings = [text for text in record.warnings if text not in dataset.warnings]
        featurizer, rate = self.settings.featurizer(), record.noise_rate
        return Trained(record.kind, dataset.schema, featurizer, model, rate, comparison, warnings)

    def _audit_for_training(self) -> Record:
        """A model that copies noise judges badly, so ours judge if they need no encoder."""
        settings, kinds = self.settings, set(self.dataset.inputs.schema.values())
        encoder = settings.text_encoder or settings.image_encoder or settings.audio_encoder
        return self.audit() if kinds & {Kind.TEXT, *MEDIA} and not encoder else self._record()

    def _record(self, **changes: Any) -> Record:
        seed = self.settings.seed
        own = replace(self.settings, estimator=None, random_state=seed, method="auto", **changes)
        return make_record(self.dataset, self.task.score(self.dataset, own), seed)

    def _compare(self, candidates: dict[str, np.ndarray], wrong: np.ndarray) -> HeldOut:
        trusted, weights = self.dataset.trusted & self.used, self.dataset.sample_weight
        rows, basis = self.used & ~wrong, "the labels that look right"
        if trusted.sum() >= _MIN_TRUSTED:
            rows, basis = trusted, "the trusted rows"

        def loss(predicted: np.ndarray) -> float:
            losses = self.targets.losses(self.given[rows], predicted)
            return float(np.average(losses, weights=None if weights is None else weights[rows]))

        def held_out(targets: np.ndarray) -> float:
            predicted = np.zeros_like(targets)
            for shown, held in self._folds(rows):
                fitted = self._fit(shown, targets, weights)
                predicted[held] = self.targets.predict(fitted, take_rows(self.X, held))
            return loss(predicted[rows])

        plain = held_out(candidates["plain"])
        robust = held_out(candidates["robust"]) if wrong.any() else plain
        constant = loss(self.targets.constant(self.given[rows]))
        winner = "robust" if wrong.any() and robust <= plain else "plain"
        plain, robust, constant = map(self.targets.score, (plain, robust, constant))
        return HeldOut(winner, plain, robust, constant, self.targets.measure, basis)

    def _folds(self, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        splits = np.unique(self.splits[wanted])
        with progress("Fitting your estimator", len(splits)) as advance:
            for split in splits:
                yield self.used & (self.splits != split), wanted & (self.splits == split)
                advance()

    def _fit(self, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None) -> Any:
        own = None if weights is None else weights[rows]
        return self.targets.fit(self.estimator, take_rows(self.X, rows), targets[rows], own)

    def _held_out(self, targets: np.ndarray) -> np.ndarray:
        rows = ~np.isin(np.arange(len(targets)), self.dataset.margins)
        parts = [(held, self._outputs(targets, shown, held)) for shown, held in self._folds(rows)]
        outputs = np.ones((len(targets), *parts[0][1].shape[1:]))
        for held, part in parts:
            outputs[held] = part
        return outputs

    def _outputs(self, targets: np.ndarray, shown: np.ndarray, held: np.ndarray) -> np.ndarray:
        X, groups = take_rows(self.X, held), self.dataset.groups
        outputs = self.targets.outputs(self._fit(shown, targets), X)
        if outputs.ndim == 1 or not np.isin(outputs, (0, 1)).all():
            return outputs
        rng, names = stream(self.settings.seed, "halves"), np.unique(groups[shown])
        for _ in range(_HALVES):
            half = shown & np.isin(groups, rng.permutation(names)[len(names) // 2 :])
            outputs += self.targets.outputs(self._fit(half, targets), X)
        return outputs / (1 + _HALVES)
