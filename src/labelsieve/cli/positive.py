"""labelsieve train --positive"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import is_first_rank
from labelsieve.cli import options
from labelsieve.cli.scripting import Outcome
from labelsieve.cli.settings import Given, split_settings
from labelsieve.cli.terminal import say, suggest, warn
from labelsieve.io.storage import check_output
from labelsieve.tasks import DEFAULT_TASK

if TYPE_CHECKING:
    from labelsieve.data import Labels
    from labelsieve.weak.positive_unlabelled import PUClassifier

_READING = ("label", "id", "ignore", "keep", "group", "missing", "exact_labels", "split")
_MODELLING = ("text_encoder", "image_encoder", "audio_encoder")
_ROWS_SHOWN, _LABELS_SHOWN = 5, 3
_ENOUGH_MARKS = 100


def train_positive(
    data: list[Path],
    out: Path,
    given: Given,
    method: str,
    settings: dict[str, str] | None,
    others: dict[str, Any],
    **arguments: Any,
) -> Outcome | None:
    """`others` are train's options that do not apply here, and `arguments` the estimator's."""
    reading, modelling = split_settings(given)
    usable = {*_READING, *_MODELLING, "sheet", "seed", *["task"] * (reading.task == DEFAULT_TASK)}
    refused = [*(name for name in given if name not in usable), *filter(others.get, others)]
    if refused:
        names = ", ".join(f"--{name.replace('_', '-')}" for name in refused)
        raise InputError(f"--positive does not go with {names}. Leave out one or the other.")

    from labelsieve.api.datasets import dataset_from_table
    from labelsieve.api.model_store import WEAK_KIND
    from labelsieve.results.record import json_label
    from labelsieve.results.report import shorten
    from labelsieve.weak.store import UNLABELLED

    check_output(out, WEAK_KIND, inputs=data)
    arguments |= {name: getattr(modelling, name) for name in _MODELLING}
    model = _estimator(method, settings or {}).set_params(random_state=modelling.seed, **arguments)
    model.plan()  # refuses wrong settings before the data is read
    if not is_first_rank():
        return None
    table = reading.table(data, votes=False)
    read = {name: reading.options[name] for name in _READING}
    dataset = dataset_from_table(table, kind=model.label_kind(), **read)
    again = options.as_arguments({"sheet": reading.sheet and table.sheet, "out": "predictions.csv"})
    del table
    warn(dataset.warnings)
    whole, dataset = dataset, dataset.for_training()
    if dataset is not whole:
        say(f"Test rows left out: {len(whole) - len(dataset):,}.")
    ranked = model.fit_dataset(dataset).unlabelled_
    rows = whole.training_rows[ranked["row"].to_numpy(int)]
    model.unlabelled_ = ranked.assign(row=rows, id=whole.inputs.ids[rows])
    model.save(out)

    prior, estimated = model.prior_, isinstance(getattr(model, "prior", ""), str)
    counts = _say_counts(dataset.labels)
    among = "the unlabelled rows" if getattr(model, "separate", False) else "all rows"
    say(f"{'Estimated' if estimated else 'Given'} prior: {prior:.1%} of {among} are positive.")
    if estimated and counts["marked"] < _ENOUGH_MARKS:
        say("With so few marked rows, that estimate is rough.")
    say(f"Method: {model.name}. It takes the marked rows as typical of the positives.")
    say("\nThe unlabelled rows most likely to be positive:")
    likeliest = model.unlabelled_.to_dict("records")
    for one in likeliest[:_ROWS_SHOWN]:
        name = "" if str(one["id"]) == str(one["row"]) else f" ({shorten(one['id'])})"
        say(f"  {one['probability']:4.0%}  row {one['row']}{name}".replace("\n", " "))
    say(f"All of them: {out / UNLABELLED}\n\nModel: {out}")
    suggest("predict for these rows or for new ones", "predict", out, *data, *again)
    return Outcome(
        {
            "rows": sum(counts.values()),
            **counts,
            "classes": [json_label(label) for label in dataset.labels.classes],
            "method": model.name,
            "prior": prior,
            "prior_estimated": estimated,
            "likely_positive": [one | {"id": json_label(one["id"])} for one in likeliest],
            "warnings": list(dataset.warnings),
            "out": str(out),
        }
    )


def _estimator(method: str, settings: dict[str, str]) -> PUClassifier:
    """--set reaches the method's own parameters, and those of training."""
    from labelsieve.training import Recipe
    from labelsieve.weak import ElkanNoto, NonNegativePU, UnbiasedPU
    from labelsieve.weak.positive_unlabelled import PUClassifier

    known = {kind.name: kind for kind in (NonNegativePU, UnbiasedPU, ElkanNoto)}
    kind = NonNegativePU if method == "auto" else known.get(method.lower().replace("_", "-"))
    if kind is None:
        raise InputError(f"With --positive, --method is one of {', '.join(known)}; got {method!r}.")
    own = [field.name for field in fields(kind)[len(fields(PUClassifier)) :]]
    shared = [field.name for field in fields(Recipe)]
    if unknown := [key for key in settings if key.replace("-", "_") not in (*own, *shared)]:
        raise InputError(
            f"{kind.name} has no option {unknown[0]!r}. Its own options: {', '.join(own)}. "
            f"Those of training: {', '.join(shared)}."
        )
    rest = {key: text for key, text in settings.items() if key not in own}
    return kind(**{key: _value(settings[key]) for key in own if key in settings}, options=rest)


def _value(text: str) -> Any:
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return json.loads(text.lower())
    return text


def _say_counts(labels: Labels) -> dict[str, int]:
    import pandas as pd

    from labelsieve._utils.names import listing
    from labelsieve.weak.marks import POSITIVE, UNLABELLED

    marked, given = int((labels.codes == POSITIVE).sum()), labels.given[labels.codes == UNLABELLED]
    named = pd.Series(given, dtype=object).value_counts()
    parts = [f"{len(given) - named.sum():,} with no label"] * bool(len(given) > named.sum())
    parts += [f"{named.sum():,} labelled {listing(named.index, _LABELS_SHOWN)}"] * bool(len(named))
    say(f"{marked:,} rows are marked {listing(labels.classes[1:])}.")
    say(f"The other {len(given):,} count as unlabelled, not as negative: {'; '.join(parts)}.")
    return {"marked": marked, "unlabelled": len(given)}
