"""What must hold for every method, ours or a researcher's own."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from labelsieve._utils.errors import InputError
from labelsieve.methods import fitting
from labelsieve.methods.base import MethodRecord, Need
from labelsieve.methods.method_file import trace
from labelsieve.methods.trials import blobs, digits, fit, weights
from labelsieve.training import Recipe, Run, Stage
from labelsieve.training.checkpoints import Record
from labelsieve.training.stage import mean_logits

Check = Callable[[MethodRecord], None]
_LEAST_ACCURACY = 0.7


class CheckFailed(AssertionError):
    pass


class _Killed(BaseException):
    """As Ctrl-C, but a real one still stops the checks."""


def the_record_is_complete(record: MethodRecord) -> None:
    _require(record.paper and record.idea and record.source, "Give a paper, an idea and a source.")
    _require(record.passes > 0, "passes must be above 0.")
    for setting in fields(record.method):
        name = setting.name
        _require(setting.metadata.get("meaning"), f"Declare {name} with option(default, meaning).")
        _require(not hasattr(Recipe, name), f"The recipe has an option {name} too. Rename yours.")
    Recipe().updated(record.paper_recipe)
    record.method().updated(record.paper_options)


def bad_options_are_refused(record: MethodRecord) -> None:
    bad: dict[str, Any] = {"no_such_option": "1"}
    for setting in fields(record.method):
        bounds = setting.metadata.get("bounds", {})
        if (low := bounds.get("gt", bounds.get("ge"))) is not None:
            bad[setting.name] = low - 1
    for name, value in bad.items():
        try:
            record.method().updated({name: value})
        except InputError as error:
            _require(name in str(error), f"The refusal of {name}={value} does not name it.")
        else:
            raise CheckFailed(f"{name}={value} is taken. Call super().__post_init__().")


def hard_cases_end_finite(record: MethodRecord) -> None:
    skewed = (np.arange(48) % 4 == 0).astype(int)
    cases = {
        # 65 rows in batches of 32 would also leave a last batch of one.
        "no noise": (blobs(record, noise=0), 0.0, 3),
        "90% noise": (blobs(record, noise=0.9), 0.9, 3),
        "two unequal classes": (blobs(record, noise=0, classes=2, truth=skewed), 0.3, 3),
        "12 rows and one epoch": (blobs(record, 12), 0.3, 1),
    }
    for case, settings in cases.items():
        _require_finite(record, fit(record, *settings), case)


def an_empty_class_does_no_harm_and_rows_stay_unchanged(record: MethodRecord) -> None:
    rows = blobs(record, 40, trusted=True)
    rows = rows if Need.TWO_CLASSES in record.needs else replace(rows, classes=4)
    unchanged = []

    def monitor(run: Run, _: Stage) -> Record:
        for name in ("labels", "trusted", "confidences"):
            if (given := getattr(rows, name)) is not None:
                unchanged.append(torch.equal(getattr(run.rows, name), given[run.rows.positions]))
        return {}

    outcome = fit(record, rows, epochs=4, monitor=monitor)
    _require_finite(record, outcome, "a class that has no rows")
    inputs = next(rows.source.load([rows.positions])).float()
    logits = mean_logits(outcome.networks, inputs, rows.classes)
    _require(logits.isfinite().all(), "With a class that has no rows, logits are not finite.")
    _require(all(unchanged), "run.rows was changed. Keep corrected labels in a buffer of your own.")


def a_killed_run_resumes_to_the_same_result(record: MethodRecord) -> None:
    rows, state = blobs(record, 240, trusted=True), torch.get_rng_state()
    whole = fit(record, rows, epochs=5)
    _require(torch.equal(state, torch.get_rng_state()), "The caller's generator was drawn from.")
    if whole.flagged is not None:
        trusted = rows.trusted.numpy()[whole.positions]
        _require(not whole.flagged[trusted].any(), "A trusted row is flagged.")
    epochs, trained, resumed = len(whole.history), [], None

    def kill_twice(_: Run, stage: Stage) -> Record:
        trained.append(stage.clock.epoch)
        if len(trained) in (max(1, epochs // 2), epochs + 1):
            raise _Killed
        return {}

    with (
        TemporaryDirectory() as folder,
        patch.object(fitting, "CHECKPOINT_SECONDS", 0),
        patch("os.fsync"),  # for speed
    ):
        while resumed is None:
            with suppress(_Killed):
                resumed = fit(
                    record, rows, epochs=5, checkpoint_folder=Path(folder), monitor=kill_twice
                )
        _require(not any(Path(folder).iterdir()), "Checkpoints are left behind.")
    _require(len(trained) == (epochs + 2 if epochs else 0), "Finished epochs were trained again.")
    _require(
        torch.equal(weights(resumed.networks), weights(whole.networks))
        and torch.equal(weights(resumed.last), weights(whole.last))
        and np.array_equal(np.asarray(resumed.suspicion), np.asarray(whole.suspicion)),
        "The resumed run differs. Keep what changes between epochs in the stage's parameters or "
        "buffers, and draw random numbers from torch or run.rng.",
    )


def it_trains_on_tokens_or_says_that_it_cannot(record: MethodRecord) -> None:
    if not record.method.READS_TOKENS or Need.IMAGES in record.needs:
        return
    try:
        outcome = fit(record, blobs(record, 32, tokens=True))
    except RuntimeError as error:
        raise CheckFailed(
            f"{error}\nIf it computes on the inputs themselves, set READS_TOKENS = False."
        ) from error
    _require_finite(record, outcome, "tokens")


def it_learns_digits_with_40_percent_noise(record: MethodRecord) -> None:
    if record.needs:
        return
    rows, wrong, inputs, labels = digits()
    outcome = fit(record, rows, 0.4, epochs=None)
    accuracy = (mean_logits(outcome.networks, inputs, 10).argmax(1) == labels).float().mean()
    _require(accuracy >= _LEAST_ACCURACY, f"Accuracy is {accuracy:.2f}, under {_LEAST_ACCURACY}.")
    if (suspicion := outcome.suspicion) is not None:
        wrong = wrong[outcome.positions]
        ordered = suspicion[wrong].mean() > suspicion[~wrong].mean()
        _require(ordered, "Wrong labels get no more suspicion than right ones.")


CHECKS: tuple[Check, ...] = (
    the_record_is_complete,
    bad_options_are_refused,
    hard_cases_end_finite,
    an_empty_class_does_no_harm_and_rows_stay_unchanged,
    a_killed_run_resumes_to_the_same_result,
    it_trains_on_tokens_or_says_that_it_cannot,
    it_learns_digits_with_40_percent_noise,
)


def run_checks(record: MethodRecord) -> Iterator[tuple[str, str | None]]:
    """Each check in words, with why it failed; None if it passed."""
    for check in CHECKS:
        failure = None
        try:
            check(record)
        except (CheckFailed, InputError) as error:
            failure = str(error)
        except Exception as error:  # the method's own code
            failure = trace(error)
        yield check.__name__.replace("_", " "), failure


def check_method(record: MethodRecord) -> None:
    """Raises AssertionError, with every failure, unless the method passes the common checks."""
    failures = [f"{check}: {failure}" for check, failure in run_checks(record) if failure]
    _require(not failures, "\n".join(failures))


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise CheckFailed(otherwise)


def _require_finite(record: MethodRecord, outcome: fitting.Outcome, case: str) -> None:
    losses = [epoch["loss"] for epoch in outcome.history]
    finite = weights(outcome.networks).isfinite().all() and np.isfinite(losses).all()
    _require(finite, f"With {case}, the weights or the loss are not finite.")
    judges = outcome.suspicion is not None
    _require(judges == record.judges_rows, f"Set judges_rows={judges}, as its last stage has it.")
    if outcome.suspicion is not None and outcome.flagged is not None:
        _require(np.isfinite(outcome.suspicion).all(), f"With {case}, suspicion is not finite.")
        fits = outcome.suspicion.shape == outcome.flagged.shape == outcome.positions.shape
        _require(fits, f"With {case}, the verdict has not one entry for each training row.")
