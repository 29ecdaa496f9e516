"""Numbers, dates and categories in a graph, as `features.tables` makes them."""

import unicodedata

import numpy as np

from labelsieve._utils.names import fold
from labelsieve.data.columns import read_categories, without_zeros
from labelsieve.data.dataset import Reading
from labelsieve.exporting.dates import date_parts
from labelsieve.exporting.graph import Graph
from labelsieve.exporting.strings import (
    changed_by,
    concatenated,
    equals,
    joined,
    never_empty,
    split,
    translated,
)
from labelsieve.features.tables import SOFT_LIMIT, Category, Date, Number

LARGEST = float(np.finfo(np.float32).max)
_UNSEEN, _MISSING = -1, -2
_GAPS = ("", "None", "nan", "NaN", "<NA>")  # what `str` makes of a missing value


class Table:
    """Takes columns in the featurizer's order. All numbers are scaled together."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._numbers: list[tuple[str, Number]] = []
        # Other blocks, and where among the numbers each belongs.
        self._dense: list[tuple[str, int, int]] = []
        self._raw: list[tuple[str, int, int]] = []

    def add(self, reading: Reading, step: Number | Date | Category) -> None:
        graph, name = self.graph, reading.name
        if isinstance(step, Number):
            unit = {"unit": reading.unit} if reading.unit else {}
            values = graph.input(name, "float64", column=name, kind="number", **unit)
            self._numbers.append((graph.op("Unsqueeze", values, [1]), step))
        elif isinstance(step, Date):
            parts = date_parts(graph, reading, step.origin)
            self._numbers += [(parts[key], part) for key, part in step.parts.items()]
        else:
            codes = graph.op("Unsqueeze", _codes(graph, reading, step), [1])
            # By code; the last two are those of missing and unseen values.
            slots = np.arange(len(step.names) + 2).clip(max=step.frequent)
            slots[_MISSING], slots[_UNSEEN] = step.frequent + step.has_missing, step.frequent
            width = slots[_MISSING] + 1
            one_hot = graph.op("Equal", graph.op("Gather", slots, codes), np.arange(width))
            self._dense.append((graph.cast(one_hot, "float32"), width, len(self._numbers)))
            raw = graph.op(
                "Where", graph.op("Less", codes, 0), np.nan, graph.cast(codes, "float32")
            )
            self.add_for_trees(raw, 1)

    def add_for_trees(self, block: str, width: int) -> None:
        self._raw.append((block, width, len(self._numbers)))

    def blocks(self) -> tuple[str | None, str | None]:
        """For linear models, and for trees."""
        dense, raw = self._scaled() if self._numbers else ([], [])
        count = len(self._numbers)
        flagged = [step.has_missing for _, step in self._numbers]
        columns = [[i, count + i][: 1 + flag] for i, flag in enumerate(flagged)]
        return (
            self._in_order(dense, columns, self._dense),
            self._in_order(raw, [[i] for i in range(count)], self._raw),
        )

    def _scaled(self) -> tuple[list[str], list[str]]:
        graph, op, double = self.graph, self.graph.op, self.graph.double
        columns, steps = zip(*self._numbers, strict=True)
        values = graph.join(*columns)
        missing = is_missing(graph, values)
        values = op("Clip", values, double(-LARGEST), double(LARGEST))
        offsets = op(
            "Where", missing, double(0), op("Sub", values, double([s.mean for s in steps]))
        )
        limits = double([(SOFT_LIMIT * step.spread) ** 2 for step in steps])
        lengths = op("Sqrt", op("Add", op("Mul", offsets, offsets), limits))
        scaled = op("Div", op("Mul", offsets, double(SOFT_LIMIT)), lengths)
        raw = op("Where", missing, np.nan, graph.cast(values, "float32"))
        return [graph.cast(scaled, "float32"), graph.cast(missing, "float32")], [raw]

    def _in_order(
        self, numbers: list[str], columns: list[list[int]], others: list[tuple[str, int, int]]
    ) -> str | None:
        """`columns` says where each number lies within the blocks `numbers`."""
        if not (numbers or others):
            return None
        start = len(numbers) * len(columns)
        before: list[list[int]] = [[] for _ in range(len(columns) + 1)]
        for _, width, place in others:
            before[place] += range(start, start := start + width)
        order = [
            i for pair in zip(before, [*columns, []], strict=True) for one in pair for i in one
        ]
        whole = self.graph.join(*numbers, *(block for block, _, _ in others))
        return self.graph.op("Gather", whole, order, axis=1)


def is_missing(graph: Graph, values: str) -> str:
    return graph.op("Or", graph.op("IsNaN", values), graph.op("IsInf", values))


def _codes(graph: Graph, reading: Reading, step: Category) -> str:
    """Each value's place in `step.names`. Spacing is ignored, and case if training ignored it."""
    op, space = graph.op, graph.text(" ")
    values = graph.input(reading.name, "string", column=reading.name, kind="category")
    known: dict[str, int] = {}
    for code, name in enumerate(step.names):
        bare = without_zeros(name)
        forms = [name, unicodedata.normalize("NFD", name), name.title(), name.upper()]
        forms += [f"{name}.0", bare, f"{bare}.0"]
        read = zip(forms, read_categories(forms, reading.spellings), strict=True)
        known |= {form: code for form, meant in read if meant == name}
    change = fold if reading.spellings else str
    letters_of = {letter for name in known for letter in change(name)} | {" "}
    changes = {old: new for old, new in changed_by(change).items() if letters_of >= set(new)}
    loose = {" ".join(["", *change(name).split(), ""]): code for name, code in known.items()}

    distinct, _, places, _ = graph.ops(4, "Unique", never_empty(graph, values))
    longest = 2 * max(map(len, known), default=0) + 200
    letters = split(graph, concatenated(graph, space, distinct, space))
    letters = translated(graph, graph.part(letters, 0, longest), changes)
    spaces = equals(graph, letters, " ")
    repeated = op("And", graph.part(spaces, 1), graph.part(spaces, 0, -1))
    rest = op("Where", repeated, graph.text(""), graph.part(letters, 1))
    tidy = joined(graph, graph.join(graph.part(letters, 0, 1), rest), longest)
    roughly = op("Reshape", graph.look_up(tidy, loose | {" ": _MISSING}, _UNSEEN), [-1])
    exactly = graph.look_up(distinct, dict.fromkeys(_GAPS, _MISSING) | known, _UNSEEN)
    is_sure = op("Or", op("GreaterOrEqual", exactly, 0), op("Equal", roughly, _UNSEEN))
    return op("Gather", op("Where", is_sure, exactly, roughly), graph.part(places, 0, -1))
