"""labelsieve corrupt"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from labelsieve._utils.errors import InputError
from labelsieve.cli import options
from labelsieve.cli.scripting import Outcome
from labelsieve.cli.settings import Reading
from labelsieve.cli.terminal import say, suggest, warn
from labelsieve.io.storage import FILE, atomic_file, check_output
from labelsieve.tasks import DEFAULT_TASK, find_task

if TYPE_CHECKING:
    import numpy as np


_CLASSES_SHOWN = 12
_KINDS = (
    "symmetric; for classification also pair, uniform, flip, asymmetric, idn, boundary, open-set "
    "or damaged"
)


def corrupt(
    data: options.Data,
    noise: Annotated[str, Option(metavar="KIND:RATE", help=f"Such as pair:0.3. KIND: {_KINDS}.")],
    out: Annotated[
        Path, Option(metavar="FILE", help="The copy to write; for a folder, a new one.")
    ],
    label: options.Label = None,
    task: options.Task = DEFAULT_TASK,
    tolerance: options.Tolerance = None,
    sheet: options.Sheet = None,
    class_map: Annotated[
        str | None,
        Option("--map", metavar="MAP", help="For asymmetric: such as 'cat>dog,deer>horse'."),
    ] = None,
    pool: Annotated[
        Path | None, Option(metavar="DATA", help="For open-set: inputs of none of the classes.")
    ] = None,
    scale: Annotated[
        float | None,
        Option(metavar="X", help="For idn: a factor on the inputs; less spreads the errors."),
    ] = None,
    estimate: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Show the transition matrix that anchors, dual-t, hoc or confident-joint finds.",
        ),
    ] = None,
    matrix: Annotated[
        Path | None, Option(metavar="FILE", help="Write the realised transition matrix as a table.")
    ] = None,
    id: options.Id = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    missing: options.Missing = None,
    exact_labels: options.ExactLabels = False,
    text_encoder: options.TextEncoder = None,
    image_encoder: options.ImageEncoder = None,
    audio_encoder: options.AudioEncoder = None,
    seed: options.Seed = 0,
) -> Outcome:
    """Write a copy of the data with some labels made wrong."""
    if out.is_dir():
        raise InputError(f"{out} already exists. Name a file or a new folder for the copy.")
    check_output(out, FILE, inputs=[*data, pool])

    import numpy as np

    from labelsieve._utils.names import find_column
    from labelsieve.data import MISSING
    from labelsieve.io.copying import copy_is_folder, keeps_format, write_like
    from labelsieve.io.formats import split_name
    from labelsieve.io.linked import with_files_written
    from labelsieve.io.reading import read_table, without_test_files
    from labelsieve.io.tools.reading import read_data
    from labelsieve.noise import parse_noise
    from labelsieve.noise.corruption import READ_INPUTS, REPLACE_INPUTS
    from labelsieve.noise.files import write_open_set
    from labelsieve.tasks.base import Noise, Settings

    kind, rate = parse_noise(noise)
    wishes: dict[str, Any] = {"class_map": class_map, "scale": scale, "estimate": estimate}
    corrupter = find_task(task).taking(**wishes, pool=pool, matrix=matrix)
    settings = Settings(
        random_state=seed,
        tolerance=tolerance,
        text_encoder=text_encoder,
        image_encoder=image_encoder,
        audio_encoder=audio_encoder,
    )
    corrupter.check(settings)
    if kind not in corrupter.noises:
        kinds = ", ".join(corrupter.noises)
        raise InputError(f"The task {task} has no {kind} noise. Use one of: {kinds}.")
    _check_kind(kind, class_map, pool, scale)
    _check_reports(kind, estimate, matrix, out, [*data, pool])
    table = without_test_files(read_data(data, sheet, corrupter.kind.layouts))
    if copy_is_folder(table, out) and out.exists():
        raise InputError(f"{out} already exists. Name a new folder for the copy.")
    reading = Reading(
        label, task, sheet, id, ignore, keep, missing=missing, exact_labels=exact_labels
    )
    dataset = reading.dataset(table, bool(estimate) or kind in READ_INPUTS + REPLACE_INPUTS)
    codes, classes = dataset.labels.codes, dataset.labels.classes
    names = [find_column(name, table.frame, "--label") for name in label or ()]
    names = names or [name for name, use in dataset.column_uses.items() if use == "label"]
    cells = dataset.labels.kind.with_context(table.frame, names) if names else table.frame
    found: dict[str, np.ndarray] = {}

    if kind in REPLACE_INPUTS:
        donors, rng = read_table(pool) if pool else None, np.random.default_rng(seed)
        with atomic_file(out) as draft:
            changed = int(write_open_set(table, dataset, draft, names[0], rate, donors, rng).sum())
    else:
        noisy = corrupter.corrupt(dataset, Noise(noise=noise, **wishes), settings)
        changed, found = len(noisy.labels), noisy.matrices
        written = with_files_written(dataset.labels.kind.write(noisy.labels, cells), table, out)
        with atomic_file(out) as draft:
            warn(write_like(table, draft, written))
            if matrix:
                _write_matrices(found, classes, matrix)

    warn(dataset.warnings)
    labelled = int((codes != MISSING).sum())
    what = "inputs" if kind in REPLACE_INPUTS else "labels"
    say(f"Changed {changed:,} of {labelled:,} {what} ({changed / labelled:.1%}) in {out}")
    _show_matrices(found, classes)
    again: dict[str, Any] = {
        "tolerance": tolerance,
        "out": out.with_name(f"{split_name(out)[0]}-audit"),
    }
    again |= {} if keeps_format(table, out) else {"sheet": None}
    copies = [out / name for name in table.members if out.is_dir()] or [out]
    arguments = options.as_arguments(reading.options | again)
    suggest("see how many an audit finds", "audit", *copies, *arguments)
    record = {"rows": len(codes), "changed": changed, "realised_noise": changed / labelled}
    return Outcome(record | {"warnings": list(dataset.warnings), "out": str(out)})


def _check_kind(kind: str, class_map: str | None, pool: Path | None, scale: float | None) -> None:
    owners = ("--map", class_map, "asymmetric"), ("--pool", pool, "open-set")
    for flag, value, owner in (*owners, ("--scale", scale, "idn")):
        if value is not None and kind != owner:
            raise InputError(f"{flag} is for {owner} noise, not {kind}. Leave it out.")
    if kind == "open-set" and pool is None:
        raise InputError("Open-set noise needs --pool: inputs that belong to none of the classes.")


def _check_reports(
    kind: str, estimate: str | None, matrix: Path | None, out: Path, inputs: list[Path | None]
) -> None:
    from labelsieve.io.formats import output_format
    from labelsieve.noise.corruption import REPLACE_INPUTS
    from labelsieve.noise.estimators import check_estimator

    if kind in REPLACE_INPUTS and (estimate or matrix):
        raise InputError(f"No matrix describes {kind} noise. Leave out --estimate and --matrix.")
    if estimate is not None:
        check_estimator(estimate)
    if matrix:
        check_output(matrix, FILE, inputs)
        output_format(matrix)
        if matrix.resolve().is_relative_to(out.resolve()):
            raise InputError("--matrix would overwrite --out or lie in it. Choose another file.")


def _write_matrices(found: dict[str, np.ndarray], classes: Sequence[Hashable], path: Path) -> None:
    import pandas as pd

    from labelsieve.io.writing import write_results

    pairs = pd.MultiIndex.from_product([classes, classes], names=["true", "given"])
    frame = pd.DataFrame({name: values.ravel() for name, values in found.items()}, pairs)
    with atomic_file(path) as draft:
        write_results(frame.reset_index(), draft)


def _show_matrices(found: dict[str, np.ndarray], classes: Sequence[Hashable]) -> None:
    import pandas as pd

    names = [" ".join(str(name).split())[:10] for name in classes]
    for name, values in found.items():
        if len(classes) <= _CLASSES_SHOWN:
            say(f"\nTransition matrix, {name} (rows: true class; columns: given label)")
            say(pd.DataFrame(values, names, names).to_string(float_format="{:.2f}".format))
        if name != "realised":
            error = abs(values - found["realised"]).sum(axis=1).mean() / 2
            say(f"On average, {name} misplaces {error:.1%} of a row of the realised matrix.")
    if found and len(classes) > _CLASSES_SHOWN:
        say("The transition matrix is too wide to print; --matrix FILE writes it.")
