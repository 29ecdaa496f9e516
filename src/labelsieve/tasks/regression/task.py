"""A number for each row."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from labelsieve._utils.effort import find_effort
from labelsieve._utils.errors import InputError
from labelsieve._utils.names import match_column
from labelsieve._utils.seeds import stream
from labelsieve.data import Dataset, Inputs, Labels, aligned_rows, as_numbers
from labelsieve.data.dataset import LabelColumn
from labelsieve.features import Features
from labelsieve.learners.terms import STORED_TYPES
from labelsieve.noise import parse_noise
from labelsieve.results.answers import DROP
from labelsieve.results.label_model import Arrays, Scores
from labelsieve.results.record import Record
from labelsieve.tasks.base import BatchJudge, Corruption, Noise, Settings, Trained
from labelsieve.tasks.common import CommonTask, HeldOut, scores_of
from labelsieve.tasks.regression import checking, scoring, training
from labelsieve.tasks.regression.cells import as_values
from labelsieve.tasks.regression.kind import Numbers
from labelsieve.tasks.regression.label_model import PREFIX, ValueModel
from labelsieve.tasks.regression.targets import ValueTargets
from labelsieve.tasks.regression.values import corrupt, default_tolerance


class Regression(CommonTask):
    kind = Numbers()
    estimator_type = "regressor"
    takes = ("tolerance", "sample_weight", "estimator")
    targets_for = ValueTargets

    def judge(self, dataset: Dataset, features: Features, settings: Settings) -> Scores:
        given, warnings = dataset.labels.given.astype(float), []
        if (tolerance := settings.tolerance) is None:
            tolerance = float(f"{default_tolerance(given):.2g}")
            warnings.append(
                f"A label counts as wrong if it is further than {_rounded(tolerance, 2)} from the "
                "truth: half the median gap between two labels that differ. Set your own with "
                "--tolerance."
            )
        brought = None if settings.pred_probs is None else _brought(dataset, settings.pred_probs)
        values, effort = np.where(dataset.usable, given, np.nan), find_effort(settings.effort)
        rest = dataset.trusted, dataset.groups, tolerance, stream(settings.seed, "scores"), effort
        found = scoring.score(features, values, *rest, brought)
        repeats = brought is not None and np.mean(np.isclose(brought, given)[dataset.usable]) > 0.9
        if repeats and not settings.out_of_sample:
            raise InputError("pred_probs repeats the labels. Bring out-of-sample predictions.")
        kind = replace(cast(Numbers, dataset.labels.kind), tolerance=float(tolerance))
        return _scores(ValueModel(kind, given, found.kept), found, features, warnings)

    def read_batch(self, trained: Trained, column: LabelColumn, warnings: list[str]) -> Labels:
        return cast(Numbers, trained.kind).labels(column)

    def batch_judge(
        self, trained: Trained, batch: Dataset, settings: Settings
    ) -> tuple[Features, BatchJudge]:
        features, labels = trained.featurizer.transform(batch.inputs), batch.labels

        def judge(judged: Dataset) -> Scores:
            found = checking.score(trained, judged, trained.model.predict(features), settings.seed)
            model = ValueModel(cast(Numbers, labels.kind), labels.given.astype(float), found.kept)
            return _scores(model, found, features, [])

        return features, judge

    def fit(
        self, dataset: Dataset, features: Features, record: Record, settings: Settings
    ) -> tuple[Any, HeldOut]:
        model = cast(ValueModel, record.model)
        values = np.where(dataset.usable, model.values, np.nan)
        for row, answer in record.reviews.items():
            values[row] = np.nan if answer is DROP else answer
        if np.isfinite(values).sum() < 2:
            raise InputError("The reviews leave fewer than two rows to train on. Check them.")
        errors = record.rows["error_probability"].to_numpy() * (settings.method == "auto")
        rest = (
            record.trusted,
            dataset.groups,
            stream(settings.seed, "model"),
            find_effort(settings.effort),
        )
        return training.train(
            features, values, errors, model.kept["suggested"], *rest, dataset.weights
        )

    def outputs(self, trained: Trained, inputs: Inputs) -> np.ndarray:
        return trained.model.predict(trained.featurizer.transform(inputs))

    predict = outputs

    def targets(self, trained: Trained, y: Any) -> np.ndarray:
        return as_values(trained.kind.cells(y, "y"), cast(Numbers, trained.kind).decimal)

    def as_graph(self, trained: Trained) -> Any:
        from labelsieve.tasks.regression.exporting import as_graph  # which loads onnx

        return as_graph(trained)

    def predictions(self, trained: Trained, inputs: Inputs) -> pd.DataFrame:
        return pd.DataFrame({"predicted": self.predict(trained, inputs)})

    def corrupt(self, dataset: Dataset, noise: Noise, settings: Settings) -> Corruption:
        values, rate = dataset.labels.given.astype(float), parse_noise(noise.noise)[1]
        tolerance = settings.tolerance or float(f"{default_tolerance(values):.2g}")
        noisy = corrupt(values, rate, stream(settings.seed, "noise"), tolerance)
        rows = np.flatnonzero(np.isfinite(values) & (noisy != values)).tolist()
        return Corruption({row: float(noisy[row]) for row in rows})

    def unpack(self, config: dict[str, Any], arrays: Arrays, given: np.ndarray) -> ValueModel:
        kept = {
            k.removeprefix(PREFIX): array for k, array in arrays.items() if k.startswith(PREFIX)
        }
        return ValueModel(self.stored_kind(config), given.astype(float), kept)

    def stored_types(self, named: bool) -> dict[str, type]:
        return STORED_TYPES | {"regressor": training.Model, "comparison": HeldOut}


def _scores(
    model: ValueModel, found: scoring.Scores, features: Features, warnings: list[str]
) -> Scores:
    predicted = found.kept["predicted"]
    ranks = {"predicted": pd.Series(predicted).rank(pct=True).to_numpy("f4")[:, None]}
    scores = scores_of(model, found, features, Features(len(predicted), ranks), warnings)
    rows = np.flatnonzero(scores.flagged)
    spreads = found.spread[rows]
    scores.reasons[rows] = [
        f"{cause}: the inputs point to {_rounded(centre, 4)} ± {_rounded(spread, 2)}."
        for cause, centre, spread in zip(model.causes(rows), predicted[rows], spreads, strict=True)
    ]
    return scores


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):.15g}"


def _brought(dataset: Dataset, predictions: Any) -> np.ndarray:
    """A table may be what `labelsieve predict` wrote."""
    rows = aligned_rows(dataset, predictions)
    if isinstance(rows, pd.DataFrame):
        name = match_column("predicted", list(map(str, rows)))
        rows = as_numbers(rows[[name]] if name else rows)
    if rows.size != len(rows) or not np.isfinite(rows).all():
        raise InputError(
            "For regression, pred_probs must hold one finite number for each row: its predicted "
            "value. In a table of several columns, name that one 'predicted'."
        )
    return rows.ravel()


TASK = Regression()
