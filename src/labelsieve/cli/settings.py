"""The settings that `audit` and `train` share. An audit stores them for `train --audit`.

A field of `Reading` or `Modelling` is all that a new one needs: both commands then take it as an
option and pass it on under its name, and it is stored and taken over.
"""

import hashlib
import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Context

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import as_path
from labelsieve.cli import options
from labelsieve.tasks import DEFAULT_TASK, find_task

if TYPE_CHECKING:
    from labelsieve.data import Dataset
    from labelsieve.io.tables import Table
    from labelsieve.results.record import Record

Given = Mapping[str, Any]  # the settings that were typed, by name
_FIX_THE_LABELS = ("sheet", "label", "task", "tolerance", "missing", "exact_labels")
_OPPOSITES = {"ignore": "keep", "keep": "ignore"}


@dataclass(frozen=True)
class Reading:
    """How the data is read: `sheet`, and the keyword arguments of `dataset_from_table`."""

    label: options.Label = None
    task: options.Task = DEFAULT_TASK
    sheet: options.Sheet = None
    id: options.Id = None
    ignore: options.Ignore = None
    keep: options.Keep = None
    group: options.Group = None
    trusted: options.Trusted = None
    annotations: options.Annotations = None
    missing: options.Missing = None
    exact_labels: options.ExactLabels = False
    split: options.Split = None

    @property
    def options(self) -> dict[str, Any]:
        """As JSON values, which hold in any working folder."""
        repeatable = {name: getattr(self, name) or [] for name in ("ignore", "keep", "missing")}
        votes = self.annotations and str(Path(self.annotations).resolve())
        label = (
            self.label[0] if isinstance(self.label, list) and len(self.label) == 1 else self.label
        )
        return asdict(self) | repeatable | {"annotations": votes, "label": label}

    def ignoring(self, *names: str | None) -> "Reading":
        ignore = [*(self.ignore or []), *(name for name in names if name is not None)]
        return replace(self, ignore=list(dict.fromkeys(ignore)))

    def table(self, data: list[Path], votes: bool = True) -> "Table":
        """Without `votes`, an export gives just its agreed labels."""
        from labelsieve.api.other_tasks import naming_other_layouts, refuse_paired_images
        from labelsieve.io.tools.reading import read_data

        with naming_other_layouts(data, self.task):
            table = read_data(data, self.sheet, find_task(self.task).kind.layouts)
        refuse_paired_images(table)
        if table.export and not votes:
            return replace(table, export=replace(table.export, answers=()))
        return table

    def dataset(self, table: "Table", needs_inputs: bool = True) -> "Dataset":
        """Without `needs_inputs`, a file that offers nothing but labels is accepted too."""
        from labelsieve.api.datasets import dataset_from_table
        from labelsieve.api.other_tasks import naming_other_layouts

        arguments = {name: value for name, value in self.options.items() if name != "sheet"}
        with naming_other_layouts([] if table.layout else table.inputs, self.task):
            try:
                return dataset_from_table(table, **arguments)
            except InputError:
                if needs_inputs:
                    raise
            return dataset_from_table(table, **arguments, inputs=False)


@dataclass(frozen=True)
class Modelling:
    """The keyword arguments that audits and estimators share."""

    text_encoder: options.TextEncoder = None
    image_encoder: options.ImageEncoder = None
    audio_encoder: options.AudioEncoder = None
    outcome: options.IsOutcome = False
    tolerance: options.Tolerance = None
    seed: options.Seed = 0
    effort: options.Effort = "normal"

    @property
    def options(self) -> dict[str, Any]:
        """As JSON values, which hold in any working folder."""
        encoders = {k: v for k, v in asdict(self).items() if k.endswith("_encoder")}
        folders = {k: as_path(v) for k, v in encoders.items() if v and as_path(v).is_dir()}
        return asdict(self) | {name: str(path.absolute()) for name, path in folders.items()}

    @property
    def arguments(self) -> dict[str, Any]:
        return {"random_state" if k == "seed" else k: v for k, v in asdict(self).items()}


_FIELDS = (*fields(Reading), *fields(Modelling))


def with_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command with an option for each setting, in place of its parameter `given`."""

    @wraps(command)
    def run(context: Context, **values: Any) -> Any:
        shared = {field.name: values.pop(field.name) for field in _FIELDS}
        sources: dict[str, Any] = {name: context.get_parameter_source(name) for name in shared}
        given = {name: shared[name] for name in shared if sources[name].name != "DEFAULT"}
        return command(given=given, **values)

    own, kind = inspect.signature(command, eval_str=True), inspect.Parameter.POSITIONAL_OR_KEYWORD
    added = [inspect.Parameter(f.name, kind, default=f.default, annotation=f.type) for f in _FIELDS]
    parameters = [inspect.Parameter("context", kind, annotation=Context)]
    for parameter in own.parameters.values():
        parameters += added if parameter.name == "given" else [parameter]
    vars(run)["__signature__"] = own.replace(parameters=parameters)
    return run


def split_settings(values: Given) -> tuple[Reading, Modelling]:
    def own(kind: type) -> dict[str, Any]:
        return {field.name: values[field.name] for field in fields(kind) if field.name in values}

    return Reading(**own(Reading)), Modelling(**own(Modelling))


def confidence_cells(table: "Table", column: str | None) -> Any:
    from labelsieve._utils.names import find_column

    return None if column is None else table.frame[find_column(column, table.frame, "--confidence")]


def source_record(
    table: "Table", dataset: "Dataset", reading: Reading, modelling: Modelling
) -> dict[str, Any]:
    """What an audit stores, to find its input again and to notice if it has changed."""
    settings = reading.options | modelling.options | {"sheet": table.sheet or reading.sheet}
    members = {"members": list(table.members)} if table.members else {}
    place = {"path": str(table.path.resolve()), **members}
    place |= {"export": table.export.tool} if table.export else {}
    return place | {"sha256": data_checksum(table, dataset), "options": settings}


def data_checksum(table: "Table", dataset: "Dataset") -> str:
    """Of a folder of classes, it covers each file's relative path and content, and no stray one."""
    from labelsieve.data.dataset import MEDIA

    if table.format != "folder":
        return table.checksum()
    digest = hashlib.sha256(b"\0".join(os.fsencode(str(name)) for name in dataset.inputs.ids))
    for column in dataset.inputs.columns:
        if column.kind in MEDIA:
            for position in range(len(dataset)):
                digest.update(column.values.digest(position))
    return digest.hexdigest()


def taken_over(audit: "Record", folder: Path, given: Given) -> dict[str, Any]:
    """The audit's settings, but for those given. Columns to ignore or keep are added to its own."""
    from labelsieve._utils.names import fold
    from labelsieve.results.origin import audited_sheet

    if audit.source is None:
        return {"task": audit.kind.task, **given}
    audited = {"task": DEFAULT_TASK} | audit.source["options"]
    for name in _FIX_THE_LABELS:
        if name in given and name in audited and _as_set(given[name]) != _as_set(audited[name]):
            words = " ".join(options.as_arguments({name: audited[name]})) or "none"
            raise InputError(
                f"The audit in {folder} read the labels differently (its option: {words}). Leave "
                f"out --{name.replace('_', '-')} to take the audit's, or leave out --audit."
            )
    merged = audited | {"sheet": audited_sheet(audit.source)} | dict(given)
    for name, opposite in _OPPOSITES.items():
        overruled = set(map(fold, given.get(opposite, ())))
        inherited = [column for column in audited[name] if fold(column) not in overruled]
        merged[name] = list(dict.fromkeys([*inherited, *given.get(name, ())]))
    return merged


def _as_set(value: Any) -> set[Any]:
    return set(value) if isinstance(value, list | tuple) else {value}


def as_audited_in_python(audit: "Record", table: "Table", reading: Reading) -> "Dataset":
    """Such an audit stores no settings, but its columns, groups and trusted rows tell them."""
    if len(table.frame) == len(audit.codes):  # else the classifier refuses it
        table = replace(table, splits=audit.by_split.cells) if audit.by_split else table
    dataset = reading.ignoring(*_withheld_columns(audit, table, reading)).dataset(table)
    if len(dataset) != len(audit.codes):  # which the classifier refuses
        return dataset
    names = ["groups"] * (not reading.group) + ["trusted"] * (not reading.trusted)

    def as_audited(own: "Dataset", rows: Any) -> "Dataset":
        return replace(own, **{name: getattr(audit, name)[rows] for name in names})

    def training() -> "Dataset":
        return as_audited(dataset.for_training(), dataset.training_rows)

    whole = as_audited(dataset, slice(None))
    return replace(whole, read_training_rows=dataset.read_training_rows and training)


def _withheld_columns(audit: "Record", table: "Table", reading: Reading) -> list[str]:
    """Those that the audit was told to ignore, or was never shown."""
    from labelsieve.data.batches import UNUSED

    withheld = "left out: ignored", UNUSED, "split"
    shown = {name for name, use in audit.columns.items() if use not in withheld}
    same_names = bool(shown) and shown <= set(table.frame)  # not so for an array or a list
    hidden = set(table.frame if same_names else audit.columns) - shown - set(reading.keep or ())
    return [name for name in table.frame if name in hidden]
