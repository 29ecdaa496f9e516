"""labelsieve predict"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelsieve.cli import options
from labelsieve.cli.scripting import Outcome
from labelsieve.cli.terminal import say, warn
from labelsieve.io.storage import FILE, atomic_file, check_output, own_files


def predict(
    model_dir: Annotated[Path, Argument(metavar="MODEL_DIR", help="The folder that train wrote.")],
    data: options.Data,
    out: Annotated[
        Path, Option(metavar="FILE", help="The file to write; its suffix sets the format.")
    ],
    id: options.Id = None,
    sheet: options.Sheet = None,
) -> Outcome:
    """Predict a class for each row with a trained model."""
    check_output(out, FILE, inputs=[*data, *own_files(model_dir)])

    import numpy as np
    import pandas as pd

    from labelsieve.data import inputs_from_table
    from labelsieve.io.formats import output_format
    from labelsieve.io.reading import read_table
    from labelsieve.io.writing import write_results

    output_format(out)  # refuses a suffix that cannot be written, before any work

    from labelsieve.api.classifier import load

    model = load(model_dir)
    table = read_table(data, sheet)
    warn(table.warnings)
    inputs = inputs_from_table(table, model.schema_, id=id)
    del table
    probabilities = model.predict_proba_inputs(inputs)
    answers = pd.DataFrame(
        {
            "row": np.arange(len(inputs)),
            "id": inputs.ids,
            "predicted": model.classes_as_written_[probabilities.argmax(axis=1)],
            "confidence": probabilities.max(axis=1),
        }
    )
    by_class = pd.DataFrame(
        probabilities, columns=[f"p_{name}" for name in model.classes_as_written_]
    )
    with atomic_file(out) as draft:
        write_results(pd.concat([answers, by_class], axis=1), draft)

    if len(unreadable := np.flatnonzero(inputs.unreadable)):
        rows = ", ".join(map(str, unreadable[:10])) + (", ..." if len(unreadable) > 10 else "")
        warn([f"Predicted without their image, which is damaged or missing: rows {rows}."])
    say(f"Wrote predictions for {len(inputs):,} rows to {out}")
    return Outcome({"rows": len(inputs), "unreadable": unreadable.tolist(), "out": str(out)})
