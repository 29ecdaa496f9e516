"""labelsieve check"""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import openmp_library
from labelsieve.cli import options
from labelsieve.cli.gate import TOO_NOISY, FailAbove, FailOnDrift, drift_status, gate_status
from labelsieve.cli.scripting import Outcome
from labelsieve.cli.settings import Modelling, Reading, source_record
from labelsieve.cli.terminal import describe, say, suggest
from labelsieve.io.storage import check_output, own_files


def check(
    model_dir: Annotated[Path, Argument(metavar="MODEL_DIR", help="The folder that train wrote.")],
    data: options.Data,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write the audit to.")],
    label: Annotated[
        list[str] | None,
        Option(metavar="COL", help="The label column, if it has another name than in training."),
    ] = None,
    id: options.Id = None,
    sheet: options.Sheet = None,
    seed: options.Seed = 0,
    fail_above: FailAbove = None,
    fail_on_drift: FailOnDrift = False,
) -> Outcome:
    """Check a new batch against a model: its labels, unfamiliar rows, new classes and drift."""
    check_output(out, "audit", inputs=[*data, *own_files(model_dir)])

    _import_trees_alone()
    from labelsieve.api.batches import batch_from_table
    from labelsieve.api.checking import check_record, opened
    from labelsieve.api.result import save_record
    from labelsieve.data.batches import UNUSED
    from labelsieve.data.dataset import ROLES
    from labelsieve.results.report.content import drift_lines
    from labelsieve.results.review_log import ReviewLog
    from labelsieve.results.row_keys import CONTENTS, content_keys
    from labelsieve.results.store import ISSUES, REPORT
    from labelsieve.tasks.base import Settings

    ReviewLog(out).check()
    trained, outcome = opened(model_dir)
    reading, table = Reading(task=trained.kind.task, sheet=sheet), None
    if trained.schema.sheet and not sheet:
        with suppress(InputError):  # the batch need not have that sheet, or be a workbook
            table = replace(reading, sheet=trained.schema.sheet).table(data)
    table = table or reading.table(data)
    batch = batch_from_table(table, trained, label, id)
    roles = {name: getattr(batch.schema, name) for name in ROLES}
    reading = replace(
        reading,
        label=list(batch.schema.label) or None,
        ignore=[name for name, use in batch.column_uses.items() if use == UNUSED],
        missing=list(batch.schema.missing),
        exact_labels=batch.schema.exact_labels,
        **roles,
    )
    result = check_record(trained, batch, Settings(random_state=seed, outcome=outcome))
    result = replace(
        result,
        source=source_record(table, batch, reading, Modelling(outcome=outcome, seed=seed)),
        evidence=result.evidence | {CONTENTS: content_keys(table, batch.column_uses)},
    )
    result = save_record(result, out, batch.inputs)

    describe(result, out)
    say("\n" + "\n  ".join(drift_lines(summary := result.summary())))
    if result.outliers:
        say(f"Rows unlike any in training: {len(result.outliers):,}.")
    say(f"\nReport:    {out / REPORT}\nEvery row: {out / ISSUES}")
    if summary["labelled"]:
        suggest("decide on the suspects and measure the noise", "review", out)
    noise = gate_status(result, fail_above)
    drift = drift_status(summary["drift"]) if fail_on_drift else 0
    return Outcome(summary | {"out": str(out)}, noise if noise == TOO_NOISY else drift or noise)


def _import_trees_alone() -> None:
    """LightGBM would import scikit-learn for wrappers that we never use: a quarter of the run."""
    if "sklearn" not in sys.modules:
        sys.modules["sklearn"] = None  # type: ignore[assignment]
        with suppress(InputError), openmp_library("lightgbm"):  # a model with trees raises it again
            pass
        del sys.modules["sklearn"]
