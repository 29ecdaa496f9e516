"""One class for each row. Only a published method loads torch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve.data import Dataset, Inputs
from labelsieve.data.labels import as_array, as_typed
from labelsieve.learners.terms import STORED_TYPES
from labelsieve.noise.corruption import KINDS
from labelsieve.results.label_model import Scores
from labelsieve.results.record import Record
from labelsieve.results.recording import make_record
from labelsieve.tasks.base import OWN_METHODS, Settings, Task, Trained
from labelsieve.tasks.classification import checking, fitting, judging
from labelsieve.tasks.classification.comparing import Comparison
from labelsieve.tasks.classification.corruption import corrupt
from labelsieve.tasks.classification.kind import Classes
from labelsieve.tasks.classification.label_model import ClassModel
from labelsieve.tasks.classification.targets import ClassTargets
from labelsieve.tasks.classification.training import StackedModel

_OF_NETWORKS = ("network", "pretrained", "frozen", "epochs", "image_size")
_MOST_CLASS_COLUMNS = 1000  # beyond these, `predict` writes only the likeliest classes
_PLACES = ("", "_2", "_3", "_4", "_5")


class Classification(Task):
    kind = Classes()
    takes = (
        *("annotations", "outcome", "method", "options", "confidences", *_OF_NETWORKS),
        *("class_map", "pool", "scale", "estimate", "matrix", "sample_weight", "estimator"),
    )
    targets_for = ClassTargets
    noises = KINDS
    corrupt = staticmethod(corrupt)
    read_batch = staticmethod(checking.read_batch)
    batch_judge = staticmethod(checking.batch_judge)
    unpack = staticmethod(ClassModel.unpack)

    def check(self, settings: Settings, methods: Sequence[str] = OWN_METHODS) -> Any:
        super().check(settings, methods)
        method, network = settings.method, {k: getattr(settings, k) for k in _OF_NETWORKS}
        if settings.estimator is not None and (method not in methods or settings.network):
            raise InputError(
                "A published method or a network trains its own model. Give it or estimator, "
                "not both."
            )
        if method in methods and (method != "auto" or settings.network is None):
            options = settings.options
            given = list(options) if isinstance(options, Mapping) else ["options"] * bool(options)
            network["confidences"] = settings.confidences
            given += [k for k, value in network.items() if value is not None and value is not False]
            if given:
                raise InputError(
                    f"The method {method!r} takes no {', '.join(map(str, given))}. Remove that, or "
                    "name a network or a published method: `labelsieve methods` lists them."
                )
            return None
        from labelsieve.methods.auto import Auto
        from labelsieve.methods.plan import Plan
        from labelsieve.tasks.classification.by_method import check_judges

        if settings.effort != "normal":
            raise InputError("effort is for 'auto' without a network. Remove it, or set epochs.")
        plan = Plan.of(Auto() if method == "auto" else method, settings.options, **network)
        _refuse_outcome(settings, f"the method {plan.name}")
        if methods != OWN_METHODS:  # an audit
            check_judges(plan)
            if settings.pred_probs is not None:
                raise InputError(
                    f"{plan.name} trains its own model. Give it or pred_probs, not both."
                )
        return plan

    def score(self, dataset: Dataset, settings: Settings) -> Scores:
        plan = self.check(settings, ["auto"])
        if dataset.votes is None:
            if plan is None:
                return judging.judge_labels(dataset, settings)
            return judging.judge_with_method(dataset, settings, plan)
        _refuse_outcome(settings, "the annotations")
        if plan is not None:
            raise InputError(
                f"{plan.name} judges one label for each row, and cannot use annotations. "
                "Leave out the method or the annotations."
            )
        return judging.judge_votes(dataset, settings)

    def train(self, dataset: Dataset, record: Record | None, settings: Settings) -> Trained:
        plan = self.check(settings)
        if dataset.votes is not None:
            record = record or self._audit_votes(dataset, settings, plan)
            if record.crowd is None:
                raise InputError(
                    "The audit was made without annotations. Audit with them, or train without it."
                )
        if plan is None:
            return fitting.fit_own(dataset, record, settings)
        return fitting.fit_named(dataset, record, settings, plan)

    def predict(self, trained: Trained, inputs: Inputs) -> np.ndarray:
        classes = trained.kind.classes
        classes = as_typed(classes) if trained.schema.text_labels else classes
        return as_array(classes)[trained.model.likeliest(inputs, trained.featurizer)]

    def outputs(self, trained: Trained, inputs: Inputs) -> np.ndarray:
        return trained.model.probabilities(inputs, trained.featurizer)

    def as_graph(self, trained: Trained) -> Any:
        from labelsieve.tasks.classification.exporting import as_graph  # which loads onnx

        return as_graph(trained)

    def predictions(self, trained: Trained, inputs: Inputs) -> pd.DataFrame:
        classes = as_array(trained.kind.classes)
        if len(classes) > _MOST_CLASS_COLUMNS:
            codes, chances = trained.model.leading(inputs, trained.featurizer, len(_PLACES))
            columns = {}
            for k, place in enumerate(_PLACES):
                columns[f"predicted{place}"] = classes[codes[:, k]]
                columns[f"confidence{place}"] = chances[:, k]
            return pd.DataFrame(columns)
        probabilities = self.outputs(trained, inputs)
        table = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes])
        table.insert(0, "predicted", classes[probabilities.argmax(axis=1)])
        table.insert(1, "confidence", probabilities.max(axis=1))
        return table

    def stored_types(self, named: bool) -> dict[str, type]:
        if not named:
            return STORED_TYPES | {"stacked": StackedModel, "comparison": Comparison}
        from labelsieve.tasks.classification import network_model

        return network_model.STORED_TYPES

    def _audit_votes(self, dataset: Dataset, settings: Settings, plan: Any) -> Record:
        shared = ("effort", "text_encoder", "image_encoder", "audio_encoder", "outcome")
        own = Settings(random_state=settings.seed, **{k: getattr(settings, k) for k in shared})
        if plan and own.image_encoder is None:
            from labelsieve.tasks.classification.by_method import encoder_at_hand, reads_pixels

            if reads_pixels(plan, dataset.inputs):
                own = replace(own, image_encoder=encoder_at_hand(plan))
        return make_record(dataset, self.score(dataset, own), own.seed)


def _refuse_outcome(settings: Settings, other: str) -> None:
    if settings.outcome:
        raise InputError(
            f"An outcome is nobody's judgement, but with {other} every label is taken for one. "
            f"Leave out outcome or {other}."
        )


TASK = Classification()
