"""labelsieve predict"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelsieve.cli import options
from labelsieve.cli.scripting import Outcome
from labelsieve.cli.terminal import say, warn
from labelsieve.io.storage import FILE, atomic_file, check_output, own_files
from labelsieve.tasks import find_task


def predict(
    model_dir: Annotated[Path, Argument(metavar="MODEL_DIR", help="The folder that train wrote.")],
    data: options.Data,
    out: Annotated[
        Path, Option(metavar="FILE", help="The file to write; its suffix sets the format.")
    ],
    id: options.Id = None,
    sheet: options.Sheet = None,
) -> Outcome:
    """Predict a label for each row with a trained model."""
    check_output(out, FILE, inputs=[*data, *own_files(model_dir)])

    import numpy as np
    import pandas as pd

    from labelsieve.data import inputs_from_table
    from labelsieve.data.dataset import media_name
    from labelsieve.io.formats import output_format
    from labelsieve.io.tools.reading import read_data
    from labelsieve.io.writing import write_results

    output_format(out)  # refuses a suffix that cannot be written, before any work

    from labelsieve.loading import load_trained

    trained = load_trained(model_dir)
    task = find_task(trained.kind.task)
    table = read_data(data, sheet, task.kind.layouts)
    warn(table.warnings)
    inputs = inputs_from_table(table, trained.schema, id=id)
    del table
    predicted = task.predictions(trained, inputs)
    rows = pd.DataFrame({"row": np.arange(len(inputs)), "id": inputs.ids})
    with atomic_file(out) as draft:
        write_results(pd.concat([rows, predicted], axis=1), draft)

    if len(unreadable := np.flatnonzero(inputs.unreadable)):
        named = ", ".join(map(str, unreadable[:10])) + (", ..." if len(unreadable) > 10 else "")
        lost = media_name(inputs.schema.values())
        warn([f"Predicted without their {lost}, which is damaged or missing: rows {named}."])
    say(f"Wrote predictions for {len(inputs):,} row{'s' * (len(inputs) != 1)} to {out}")
    return Outcome({"rows": len(inputs), "unreadable": unreadable.tolist(), "out": str(out)})
