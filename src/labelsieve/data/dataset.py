"""The one validated form that every input takes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import fold
from labelsieve.data.splits import Splits
from labelsieve.io.tables import Layout

MISSING = -1  # the code of a row without a label
ROLES = ("id", "group", "trusted", "split")  # of columns; a `Schema` keeps their names


class Kind(StrEnum):
    """What a column holds, and so the form of `Column.values`."""

    NUMBER = "number"  # float64 array; NaN where missing or infinite
    DATE = "date"  # float64 array of seconds since 1970; NaN where missing
    CATEGORY = "category"  # object array of str; None where missing
    TEXT = "text"  # object array of str; "" where missing
    IMAGE = "image"  # `labelsieve.io.images.Images`
    SOUND = "sound"  # `labelsieve.io.sounds.Sounds`
    VECTOR = "vector"  # n × d float32 array (NaN where missing) or CSR matrix


MEDIA = (Kind.IMAGE, Kind.SOUND)  # files, whose values are a `labelsieve.io.media.Media`


def media_name(uses: Iterable[str]) -> str:
    """What to call the files, or else the texts, of a row whose columns are of these kinds."""
    kinds = set(uses)
    return " or ".join(kind for kind in MEDIA if kind in kinds) or Kind.TEXT.value


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: Any  # `values[positions]` selects rows, whatever the kind
    written: Any = None  # of a text: its cells untouched, for labels that point into them

    @cached_property
    def codes(self) -> np.ndarray:
        """Of texts or categories: a number for each distinct one, and -1 where it is missing."""
        if self.kind != Kind.TEXT:
            return pd.factorize(self.values)[0]
        folded = (fold(text).replace("\0", "") or None for text in self.values)
        return pd.factorize(np.fromiter(folded, object))[0]

    def take(self, positions: np.ndarray) -> Column:
        written = None if self.written is None else self.written[positions]
        return Column(self.name, self.kind, self.values[positions], written)


@dataclass(frozen=True)
class Inputs:
    """The columns that a model may look at, without labels."""

    columns: tuple[Column, ...]
    index: pd.Index  # the caller's own index, one entry per row
    ids: np.ndarray  # object array: the id column, a file's relative path, or else the position
    unreadable: np.ndarray  # bool: the row's image or sound is damaged or missing

    def __len__(self) -> int:
        return len(self.index)

    @property
    def schema(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self.columns}

    def take(self, positions: np.ndarray) -> Inputs:
        return Inputs(
            tuple(column.take(positions) for column in self.columns),
            self.index[positions],
            self.ids[positions],
            self.unreadable[positions],
        )


@dataclass(frozen=True)
class LabelColumn:
    """The labels as they were found, and how the user wants them read."""

    cells: np.ndarray  # object array; a list for each row, if there are several columns
    names: tuple[Hashable, ...] = ()  # of the columns
    missing: Collection[str] = ()  # what means no label
    exact: bool = False  # keep spellings apart
    from_text: bool = False  # the file has no types
    order: Sequence[Hashable] = ()  # the classes, where the labels are names for numbers
    decimal: str = "."  # the mark in the file's other columns
    groups: np.ndarray | None = None  # the user's, as codes
    margins: np.ndarray | np.bool_ = np.False_  # the rows that are not data; their cells are None
    none_is_missing: bool = False  # None is known to mean no label, and never an empty one


@dataclass(frozen=True)
class Labels:
    codes: np.ndarray  # int64: rows with the same label share a number; MISSING for none
    given: np.ndarray  # object array: each row's own spelling; None where missing
    kind: LabelKind

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.kind.classes


@dataclass(frozen=True)
class Question:
    """How a row is put to a language model. Nothing in it may tell the given label."""

    task: str
    fields: Mapping[str, str]  # the columns to send, by the names under which they are shown
    choices: Mapping[str, Hashable]  # the classes, by their names
    several: bool = False


class LabelKind(Protocol):
    """One kind of label. Each task has its own, for whatever reads, shows or writes labels.

    A *cell* is a label in any of the shapes that users write; `parse` makes it a *label*, which is
    hashable, and equal to another if it means the same. Reading a set gives a kind that knows it.
    """

    task: ClassVar[str]
    layouts: ClassVar[tuple[Layout, ...]] = ()  # the files of its own field
    control: ClassVar[str] = ""  # its shape in labelling tools, as in `Export.shapes`
    holds_images: ClassVar[bool] = False  # as its labels
    preview_side: ClassVar[int] = 0  # in pixels, if the labels need more than a thumbnail
    codes_are_classes: ClassVar[bool] = False  # so that rows with one label are of one kind
    approximate: ClassVar[bool] = False  # a label that is not wrong may still differ from the truth

    @property
    def compared(self) -> Sequence[str]:
        """The inputs that a label chooses between or points into. They are never left out."""
        return ()

    def with_context(self, frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """For `write`: the label columns `names`, and then any others that it reads."""
        return frame[names]

    @property
    def classes(self) -> tuple[Hashable, ...]:
        """What labels are made of, as the user typed them; sorted where they can be."""

    def inputs(self, X: Any) -> Any:
        """X from Python, where the task reads a plain list in its own way."""
        return X

    def at(self, root: Path) -> LabelKind:
        """The kind for cells whose relative paths start from `root`."""
        return self

    def cells(self, y: Any, name: str, count: int | None = None, exact: bool = False) -> np.ndarray:
        """An object array with a cell for each row of the label column or columns."""

    def recognises(self, cell: Any) -> bool:
        """Whether the cell has a shape that only this kind of label has."""
        return False

    def implied(self, frame: pd.DataFrame) -> np.ndarray | None:
        """The cells, if the table tells them without a label column. `write` then gets it all."""
        return None

    def beside(self, frame: pd.DataFrame, column: LabelColumn) -> LabelKind:
        """The kind that reads these labels, once it has seen the inputs as they were found."""
        return self

    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        """Labels of another kind are refused, with the task that would fit."""

    def leaks(self, inputs: list[Column], labels: Labels) -> dict[str, str]:
        """The inputs that give the label away, each with how it does."""
        return {}

    def proxies(self, inputs: list[Column], labels: Labels, gone: set[str]) -> dict[str, str]:
        """Likewise those that were made from it, as the inputs that are not `gone` reveal."""
        return {}

    def unused(self, inputs: list[Column]) -> dict[str, str]:
        """The inputs that the task has no use for, each with why."""
        return {}

    def parse(self, cell: Any) -> Hashable:
        """Raises InputError, with the cure, if the cell is no label of this set."""

    def differs(self, given: Any, truth: Any) -> bool:
        """Whether the first label is wrong if the second is true."""
        return bool(given != truth)

    def classes_in(self, label: Any) -> tuple[int, ...]:
        """As positions in `classes`."""
        return ()

    def likeliest(self, scores: np.ndarray) -> np.ndarray:
        """Cells, from rows × classes of a model's probabilities or logits."""
        return np.fromiter(self.classes, object)[scores.argmax(axis=1)]

    def shaped(self, label: Any) -> Any:
        """As a cell like those that the user gave."""
        return label

    def show(self, cell: Any) -> str:
        """For people."""

    def in_lists(self, cell: Any) -> Any:
        """For issues.csv and the list of changes."""
        return cell

    def keys(self, cells: np.ndarray) -> Iterable[str]:
        """Texts by which labels are known again in any format of the file; "" for none."""

    def write(self, labels: Mapping[int, Any], frame: pd.DataFrame) -> dict[str, dict[int, Any]]:
        """By column and row, cells in the manner of `frame`, a file's label columns."""

    def to_page(self, label: Any) -> int | str:
        """For the review page's editor. A number is a class's position."""

    def from_page(self, choice: int | str) -> Any: ...

    def tool_names(self) -> list[str]:
        """The classes, as a labelling tool offers them."""
        return [str(name) for name in self.classes]

    def tool_text(self, cell: Any) -> str:
        """The text that spans point into, from the cell of the `compared` input."""
        return str(cell)

    def to_tool(self, label: Any, text: str) -> Any:
        """In the shape of its `control`."""
        return [str(self.classes[code]) for code in self.classes_in(label)]

    def from_tool(self, answer: Any, text: str) -> Hashable:
        """Reverses `to_tool`. Raises InputError if the answer is no label of this set."""
        return self.parse(answer)

    def question(self, columns: Sequence[str], turned: bool) -> Question:
        """`turned` is a coin's toss, for labels that the order of `columns` might tell."""
        raise InputError(
            f"A model can only be asked to choose among classes, which the task {self.task} does "
            "not do. Use `labelsieve review`."
        )

    def form(self) -> dict[str, Any]:
        """What must be stored besides `classes`, as JSON values by the constructor's names."""
        return {}

    def asset(self, name: str) -> str:
        """The task's own "editor.js" or "editor.css", or its "sections.html.j2" for reports."""
        file = files(type(self).__module__.rpartition(".")[0]) / "assets" / name
        return file.read_text(encoding="utf-8") if file.is_file() else ""


@dataclass(frozen=True)
class Votes:
    """Several annotators' labels, with an entry for each vote."""

    rows: np.ndarray  # int64 positions
    annotators: np.ndarray  # int64 positions in `names`
    codes: np.ndarray  # int64 positions in the classes
    names: tuple[Hashable, ...]

    @cached_property
    def weights(self) -> np.ndarray:
        """One annotator's votes on one row add up to 1."""
        pairs = self.annotators * (self.rows.max() + 1) + self.rows
        _, places, repeats = np.unique(pairs, return_inverse=True, return_counts=True)
        return (1 / repeats[places]).astype(np.float32)


@dataclass(frozen=True)
class Reading:
    """How one column's cells become `Column.values`."""

    name: str
    kind: Kind
    decimal: str = "."
    day_first: bool | None = None  # None where no date showed the order
    width: int = 0  # of a vector, before `dropped`
    dropped: tuple[int, ...] = ()  # positions left out of a vector
    value_range: tuple[float, ...] = ()  # black and white, in an array of images
    spellings: tuple[str, ...] = ()  # of categories; other case and spacing is read as these
    unit: str = ""  # of numbers that are written with one
    chat: bool = False  # cells may be lists of messages, or of words


@dataclass(frozen=True)
class Schema:
    """What training used and how it was read, so that prediction can do the same."""

    readings: tuple[Reading, ...] = ()
    names: tuple[str, ...] = ()  # every input column in the caller's order, used or not
    named: bool = True  # False for an array, list or folder, whose column names are ours
    id: str | None = None
    text_labels: bool = False  # the labels came from a file without types
    # How the labels were read, so that a later batch needs no options.
    label: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    exact_labels: bool = False
    group: str | None = None
    trusted: str | None = None
    split: str | None = None
    sheet: str | None = None

    def labelled_as(self, column: LabelColumn) -> Schema:
        return replace(
            self,
            text_labels=column.from_text,
            label=tuple(name for name in column.names if name and isinstance(name, str)),
            missing=tuple(column.missing),
            exact_labels=bool(column.exact),
        )

    def to_json(self) -> dict[str, Any]:
        """A dict of plain values, ready for `json.dumps`."""
        readings = [
            {key: list(v) if isinstance(v, tuple) else v for key, v in asdict(r).items()}
            | {"kind": r.kind.value}
            for r in self.readings
        ]
        lists = {key: list(v) for key, v in vars(self).items() if isinstance(v, tuple)}
        return vars(self) | lists | {"readings": readings}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Schema:
        try:
            readings = []
            for stored in record["readings"]:
                fields: dict[str, Any] = {
                    key: tuple(v) if isinstance(v, list) else v for key, v in stored.items()
                }
                fields["kind"] = Kind(stored["kind"])
                readings.append(Reading(**fields))
            fields = {key: tuple(v) if isinstance(v, list) else v for key, v in record.items()}
            fields |= {"readings": tuple(readings), "names": tuple(record["names"])}
            return cls(**fields)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError("The stored record of columns is damaged. Train again.") from error


@dataclass(frozen=True)
class Dataset:
    inputs: Inputs
    labels: Labels
    trusted: np.ndarray  # bool: the label is known to be right
    copies: np.ndarray  # int64: rows with the same inputs share a number, from 0 up
    groups: np.ndarray  # int64: rows joined as copies, near copies or a group share a number
    column_uses: dict[str, str] = field(default_factory=dict)  # every column, used or not
    warnings: tuple[str, ...] = ()
    schema: Schema = Schema()
    votes: Votes | None = None
    margins: tuple[int, ...] = ()  # rows of totals or units: unlabelled copies of a row of data
    near_duplicates: tuple[tuple[int, ...], ...] = ()  # groups of positions
    blank: tuple[int, ...] = ()  # rows with just silence or an image of one colour, as one group
    splits: Splits | None = None
    twins: np.ndarray | None = None  # with splits: each row's near copy in another split, or -1
    read_training_rows: Callable[[], Dataset] | None = None  # if there are test rows
    sample_weight: np.ndarray | None = None  # for training

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def training_rows(self) -> np.ndarray:
        return np.flatnonzero(~self.splits.test_rows) if self.splits else np.arange(len(self))

    def for_training(self) -> Dataset:
        """Read afresh without the test rows, whose labels helped to choose classes and columns."""
        if self.read_training_rows is None:
            return self
        training = self.read_training_rows()
        named = {name: getattr(self.schema, name) for name in (*ROLES, "sheet")}
        return replace(training, schema=replace(training.schema, **named))

    @property
    def weights(self) -> np.ndarray | None:
        """`sample_weight` with a mean of 1 over the labelled rows; None if it favours none."""
        if self.sample_weight is None or not np.ptp(own := self.sample_weight[self.usable]):
            return None
        return (self.sample_weight / own.mean()).astype(np.float32)

    @property
    def usable(self) -> np.ndarray:
        """The rows with a label and something to judge it by, not a damaged or blank input."""
        void = self.inputs.unreadable & (len(self.inputs.columns) == 1)
        void[list(self.blank)] = True
        return (self.labels.codes != MISSING) & ~void
