"""labelsieve audit"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from labelsieve.cli import options
from labelsieve.cli.gate import FailAbove, gate_status
from labelsieve.cli.scripting import Outcome
from labelsieve.cli.settings import Given, confidence_cells, source_record, split_settings
from labelsieve.cli.terminal import describe, say, suggest
from labelsieve.io.storage import check_output
from labelsieve.tasks import find_task


def audit(
    data: options.Data,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write the audit to.")],
    given: Given,
    pred_probs: options.PredProbs = None,
    method: Annotated[
        str, Option(metavar="NAME", help="Take the verdict of a published method that judges rows.")
    ] = "auto",
    settings: options.Settings = None,
    network: options.Network = None,
    pretrained: options.Pretrained = False,
    epochs: options.Epochs = None,
    confidence: options.Confidence = None,
    ray: options.Ray = None,
    fail_above: FailAbove = None,
) -> Outcome:
    """Find wrong labels and estimate the noise rate."""
    reading, modelling = split_settings(given)
    reading = reading.ignoring(confidence)
    check_output(out, "audit", inputs=[*data, reading.annotations, pred_probs])

    from labelsieve.api.auditing import audit_record, audit_settings
    from labelsieve.api.result import save_record
    from labelsieve.results.review_log import ReviewLog
    from labelsieve.results.row_keys import CONTENTS, content_keys
    from labelsieve.results.store import ISSUES, REPORT

    ReviewLog(out).check()
    checked = audit_settings(
        reading.task,
        pred_probs=pred_probs,
        method=method,
        options=options.parse_settings(settings),
        network=network,
        pretrained=pretrained,
        epochs=epochs,
        confidences=confidence,
        **modelling.arguments,
    )
    table = reading.table(data, votes=method == "auto" and not modelling.outcome)
    confidences = confidence_cells(table, confidence)
    dataset = reading.dataset(table, needs_inputs=not (pred_probs or reading.annotations))
    # Of all cells, so that decisions outlast a change in which columns are used.
    contents = {CONTENTS: content_keys(table, dataset.column_uses)}
    source = source_record(table, dataset, reading, modelling)
    del table
    result = audit_record(dataset, replace(checked, confidences=confidences))
    result = replace(result, source=source, evidence=result.evidence | contents)
    result = save_record(result, out, dataset.inputs)

    describe(result, out)
    say(f"\nReport:    {out / REPORT}\nEvery row: {out / ISSUES}")
    suggest("decide on the suspects and measure the noise", "review", out)
    if result.conclusive and dataset.inputs.columns and find_task(reading.task).trains:
        model = Path(f"{out if out.name else out.resolve()}-model")
        again = (
            {**given, "ignore": reading.ignore} if network or method != "auto" else {"audit": out}
        )
        suggest(
            "train a model that allows for the noise",
            "train",
            *data,
            *options.as_arguments(again | {"out": model}),
            lead="Then, or straight away",
        )
    return Outcome(result.summary() | {"out": str(out)}, gate_status(result, fail_above))
