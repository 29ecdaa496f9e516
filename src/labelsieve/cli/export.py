"""labelsieve export"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelsieve.cli.scripting import Outcome
from labelsieve.cli.terminal import say


def export(
    model_dir: Annotated[Path, Argument(metavar="MODEL_DIR", help="The folder that train wrote.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")],
) -> Outcome:
    """Write a trained model as ONNX, to run without labelsieve."""
    from labelsieve._utils.names import listing
    from labelsieve.api import exporting

    metadata = exporting.export(model_dir, out)
    inputs, outputs = ([one["name"] for one in metadata[side]] for side in ("inputs", "outputs"))
    say(f"Wrote {out / 'model.onnx'}, from {listing(inputs)} to {listing(outputs)}.")
    say(f"{out / 'metadata.json'} describes them.")
    return Outcome(metadata | {"out": str(out)})
