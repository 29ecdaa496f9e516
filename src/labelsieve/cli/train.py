"""labelsieve train"""

from __future__ import annotations

import hashlib
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import is_first_rank, torchrun_rank
from labelsieve._utils.paths import cache_root
from labelsieve.cli import options
from labelsieve.cli.positive import train_positive
from labelsieve.cli.scripting import Outcome
from labelsieve.cli.settings import (
    Given,
    as_audited_in_python,
    confidence_cells,
    data_checksum,
    split_settings,
    taken_over,
)
from labelsieve.cli.terminal import say, suggest, warn
from labelsieve.io.storage import check_output

if TYPE_CHECKING:
    from labelsieve.tasks.base import Trained


def train(
    data: options.Data,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write the model to.")],
    given: Given,
    pred_probs: options.PredProbs = None,
    audit: Annotated[
        Path | None,
        Option(metavar="DIR", help="An audit of the same data, to build on with its settings."),
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="auto, or one that `labelsieve methods` lists.")
    ] = "auto",
    settings: options.Settings = None,
    network: options.Network = None,
    pretrained: options.Pretrained = False,
    epochs: options.Epochs = None,
    confidence: options.Confidence = None,
    frozen: Annotated[
        bool, Option("--frozen", help="Train only the last layer of the pretrained network.")
    ] = False,
    image_size: Annotated[
        int | None,
        Option(metavar="N", help="The side, in pixels, at which a network reads images."),
    ] = None,
    positive: Annotated[
        str | None,
        Option(
            metavar="CLASS",
            help="Only some rows of this class are marked. Every other row counts as unlabelled, "
            "and those most likely to be of the class are listed.",
        ),
    ] = None,
    ray: options.Ray = None,
) -> Outcome | None:
    """Train a model that withstands wrong labels."""
    if audit and pred_probs:
        raise InputError("--pred-probs makes a new audit. Give it or --audit, not both.")
    method_options = options.parse_settings(settings)
    if positive is not None:
        return train_positive(
            data,
            out,
            given,
            method,
            method_options,
            {"audit": audit, "pred_probs": pred_probs, "confidence": confidence},
            positive=positive,
            network=network,
            pretrained=pretrained,
            frozen=frozen,
            epochs=epochs,
            image_size=image_size,
        )
    check_output(out, "model", inputs=[*data, given.get("annotations"), pred_probs])

    from labelsieve.api.auditing import audit_record, audit_settings
    from labelsieve.api.estimators import estimator_for
    from labelsieve.api.holding_out import training_predictions, training_values
    from labelsieve.api.result import load_audit
    from labelsieve.results.answers import DROP
    from labelsieve.results.record import json_label
    from labelsieve.tasks.base import OWN_METHODS

    result = None
    if audit:
        result, typed = load_audit(audit).record, given
        given = taken_over(result, audit, typed)
        if "effort" not in typed and (network or method not in OWN_METHODS):
            given.pop("effort", None)  # a network's training has a length instead
    reading, modelling = split_settings(given)
    checkpoints = _checkpoint_folder(out)
    model = estimator_for(
        reading.task,
        method=method,
        options=method_options,
        network=network,
        pretrained=pretrained,
        frozen=frozen,
        epochs=epochs,
        image_size=image_size,
        checkpoints=checkpoints,
        **modelling.arguments,
    )
    plan = model.plan(confidence)  # refuses wrong settings before the data is read
    if plan is None and torchrun_rank() is not None:
        if not is_first_rank():
            return None
        warn([f"Without a network, {method} trains in one process; the other ranks have ended."])
    table = reading.table(data, votes=bool(result.crowd) if result else not modelling.outcome)
    confidences = confidence_cells(table, confidence)
    reading = reading.ignoring(confidence)
    if result and result.source is None:  # the estimator compares its labels
        dataset = as_audited_in_python(result, table, reading)
    else:
        dataset = reading.dataset(table)
    if result and result.source and result.source["sha256"] != data_checksum(table, dataset):
        raise InputError(
            f"The audit in {audit} was made from other data, or the data has changed since. "
            "Run the audit again, or leave out --audit."
        )
    dataset = replace(dataset, schema=replace(dataset.schema, sheet=reading.sheet and table.sheet))
    again = options.as_arguments({"sheet": reading.sheet and table.sheet, "out": "predictions.csv"})
    del table
    rows, total, warnings = dataset.training_rows, len(dataset), (result or dataset).warnings
    if pred_probs:
        own = training_predictions(dataset, pred_probs)
        confidences = training_values(dataset, confidences, "--confidence")
        dataset = dataset.for_training()
        result = audit_record(
            dataset, audit_settings(reading.task, pred_probs=own, **modelling.arguments)
        )
        warnings = tuple(dict.fromkeys([*warnings, *result.warnings]))
    if is_first_rank():
        warn(warnings)
    model.fit_dataset(dataset, audit=result, confidences=confidences)
    if not is_first_rank():
        return None
    warn(model.warnings_)
    model.save(out)
    shutil.rmtree(checkpoints, ignore_errors=True)

    dropped = sum(result.reviews.get(row) is DROP for row in rows.tolist()) if result else 0
    without = f", without {dropped:,} dropped in review" if dropped else ""
    trained = model.trained_
    classes = f" of {len(trained.kind.classes):,} classes" * bool(trained.kind.classes)
    say(f"Trained on {len(rows) - dropped:,} rows{classes}{without}.")
    if tested := total - len(rows):
        again_note = " As the audit saw their labels, only its decisions were used." * bool(audit)
        say(f"Test rows left out: {tested:,}.{again_note}")
    say(_how_trained(trained, plan))
    say(f"\nModel: {out}")
    suggest("predict for these rows or for new ones", "predict", out, *data, *again)
    return Outcome(
        {
            "rows": len(rows) - dropped,
            "test_rows": tested,
            "classes": [json_label(label) for label in trained.kind.classes],
            "method": plan.name if plan else method,
            "noise_rate": float(model.noise_rate_),
            "comparison": trained.comparison and vars(trained.comparison),
            "warnings": [*warnings, *model.warnings_],
            "out": str(out),
        }
    )


def _checkpoint_folder(out: Path) -> Path:
    """In the cache, since `out` is written only when the model is whole."""
    name = hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:16]
    return cache_root() / "checkpoints" / name


def _how_trained(trained: Trained, plan: Any) -> str:
    given = plan and getattr(plan.method, "noise_rate", None) is not None
    rate = f"{'Given' if given else 'Estimated'} noise rate: {trained.noise_rate:.1%}."
    if trained.comparison:
        return f"{rate} {trained.comparison.verdict}"
    epochs = len(trained.model.history["epoch"])
    return f"{rate} Method: {plan.name}, {epochs:,} epoch{'s' * (epochs != 1)}."
