"""A label that is a tag for each word, or spans of characters."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError, use_task
from labelsieve._utils.names import canonical, listing
from labelsieve.data import Column, LabelKind, Labels
from labelsieve.data.dataset import LabelColumn
from labelsieve.data.frames import as_pandas
from labelsieve.data.lists import listed
from labelsieve.data.shapes import nested_cells, other_tasks
from labelsieve.io.conll import Conll
from labelsieve.io.writing import plain_cell
from labelsieve.tasks.tokens import cells as forms
from labelsieve.tasks.tokens.scheme import IOB2, OUTSIDE, Scheme, Span, find_scheme
from labelsieve.tasks.tokens.sentences import Sentence

_SAMPLE = 500
_UNTYPED = "(span)"  # for labelling tools, where the tags are just B, I and O
_USUAL_NAMES = ("tokens", "words", "text", "sentence")


@dataclass(frozen=True)
class Tags(LabelKind):
    """Its labels are tuples of the scheme's tags. `classes` are those tags as the user has them."""

    task, control = "tokens", "spans"
    layouts = (Conll(),)
    classes: tuple[Hashable, ...] = ()
    scheme: Scheme = field(default_factory=Scheme)
    column: str | None = None  # the input that holds the words
    written: int = 0  # the classes that come after these are needed, but were not in the labels

    @property
    def compared(self) -> Sequence[str]:
        return () if self.column is None else (self.column,)

    def inputs(self, X: Any) -> Any:
        nested = isinstance(X, list | tuple | np.ndarray) and len(X) and listed(X[0]) is not None
        return pd.Series(np.fromiter(X, object)) if nested else X

    def cells(self, y: Any, name: str, count: int | None = None, exact: bool = False) -> np.ndarray:
        y = as_pandas(y)
        if isinstance(y, pd.DataFrame) and y.shape[1] > 1:
            raise InputError(f"Give one column of tags. For several, {use_task('multilabel')}.")
        return nested_cells(y, name, count)

    def beside(self, frame: pd.DataFrame, column: LabelColumn) -> "Tags":
        """The words are the input that fits the labels, by its name or else the most varied."""
        some = np.arange(len(frame))[:: len(frame) // _SAMPLE + 1]
        firsts = [items[0] for items in map(forms.items_of, column.cells) if items]
        kind = Spans() if any(map(forms.span_of, firsts[:_SAMPLE])) else self
        labels = [forms.items_of(cell) for cell in column.cells[some]]

        def merit(name: str) -> tuple[bool, bool, int]:
            cells = frame[name].iloc[some].tolist()
            fits = [kind.suits(one, cell) for one, cell in zip(labels, cells, strict=True) if one]
            words = {word for cell in cells for word in forms.items_of(cell) if type(word) is str}
            return bool(words) and sum(fits) > len(fits) / 2, name in _USUAL_NAMES, len(words)

        merits = {name: merit(name) for name in frame}
        best = max(merits, key=merits.__getitem__, default=None)
        return replace(kind, column=best if best and merits[best][0] else None)

    def suits(self, items: list[Any], cell: Any) -> bool:
        """Whether the input's cell could be what these items are the label of."""
        return len(items) == len(forms.items_of(cell))

    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        rows = [_tags_in(cell, column) for cell in column.cells]
        if (self.column is None and inputs) or max(len(row or ()) for row in rows) < 2:
            raise InputError(
                "The labels must be spans of a text, or lists with a tag for each word of an input "
                f"that is a list of words.{other_tasks(column.cells, self.task)}"
            )
        values = {canonical(tag): tag for row in rows for tag in row or ()}
        if column.order:
            values = {canonical(tag): tag for tag in column.order} | values
        elif all(name.isdecimal() for name in values):
            values = dict(sorted(values.items(), key=lambda pair: int(pair[0])))
        else:
            values = dict(sorted(values.items()))
        if len(values) < 2:
            raise InputError(
                f"Every tag is {listing(values)}. Check that this is the label column."
            )
        named = [[*map(canonical, row)] for row in rows if row]
        written = len(values)
        if names := _numbered_spans(named, values):
            as_given = type(next(iter(values.values())))
            values = {name: as_given(number) for number, name in enumerate(names)}
            named = [[names[int(tag)] for tag in row] for row in named]
        scheme = find_scheme(named, list(values))
        classes = tuple(values.get(tag, tag) for tag in scheme.tags)
        return replace(self, classes=classes, scheme=scheme, written=written).labels(rows)

    def read_later(self, column: LabelColumn, warnings: list[str]) -> Labels:
        """Of new rows, whose tags may be only some of these, or others."""
        rows = [_tags_in(cell, column) for cell in column.cells]
        return self._with({canonical(tag): tag for row in rows for tag in row or ()}).labels(rows)

    def _with(self, tags: Mapping[str, Hashable]) -> "Tags":
        known = {*self._tags, *self.scheme.tags}
        new = {name: tag for name, tag in sorted(tags.items()) if name not in known}
        scheme = replace(self.scheme, tags=(*self.scheme.tags, *new))
        return replace(self, classes=(*self.classes, *new.values()), scheme=scheme)

    def labels(self, cells: Sequence[Any]) -> Labels:
        labels = np.fromiter((one if one is None else self.parse(one) for one in cells), object)
        given = np.fromiter((one if one is None else self.shaped(one) for one in labels), object)
        return Labels(pd.factorize(labels)[0], given, self)

    def unused(self, inputs: list[Column]) -> dict[str, str]:
        return {one.name: "not the words" for one in inputs if one.name != self.column}

    def parse(self, cell: Any) -> tuple[Any, ...]:
        tags = tuple(self._tags.get(name, name) for name in map(canonical, forms.items_of(cell)))
        # A reviewer may name a type that the labels lack.
        prefixes = {*self.scheme.prefixes} if self.classes == self.scheme.tags else ()
        unknown = [
            t for t in set(tags) - {*self.scheme.tags} if self.scheme.split(t)[0] not in prefixes
        ]
        if unknown or (not tags and listed(cell) is None):
            raise InputError(
                f"{listing(unknown, 3) or repr(cell)} is not among the tags. Give a list with one "
                f"of {listing(self.classes)} for each word, or labelsieve.DROP."
            )
        return tags

    def sentence(self, cell: Any, label: Any = None) -> Sentence:
        return Sentence.of_words([str(word) for word in forms.items_of(cell)])

    def misfit(self, label: Any, sentence: Sentence) -> str:
        """Why the label cannot be this sentence's; "" if it can."""
        return f"{len(label)} tags for {len(sentence)} words" * (len(label) != len(sentence))

    def tags_of(self, label: Any, sentence: Sentence) -> list[str]:
        return [*label, *[""] * len(sentence)][: len(sentence)]

    def label_of(self, tags: Sequence[str], sentence: Sentence, given: Any = None) -> Any:
        return tuple(tags)

    def places(self, sentence: Sentence) -> np.ndarray:
        """Each word's start and end, in the units of `spans`."""
        return np.arange(len(sentence))[:, None] + np.arange(2)

    def spans(self, label: Any) -> Sequence[Span]:
        return self.scheme.spans(label)

    def classes_in(self, label: Any) -> tuple[int, ...]:
        names = {name for *_, name in self.spans(label)}
        return tuple(k for k, t in enumerate(self.scheme.tags) if self.scheme.split(t)[1] in names)

    def as_given(self, tags: Iterable[str]) -> list[Hashable]:
        return [self._classes.get(tag, tag) for tag in tags]

    def shaped(self, label: Any) -> list[Any]:
        return self.as_given(label)

    def show(self, cell: Any) -> str:
        if self.scheme.outside is None:
            return " ".join(self.parse(cell))
        spans = self.spans(self.parse(cell))
        shown = (f"{name} at {a + 1}{f'–{b}' * (b > a + 1)}" for a, b, name in spans)
        return ", ".join(shown) or "(no span)"

    def keys(self, cells: np.ndarray) -> Iterable[str]:
        return (" ".join(map(canonical, _tags_in(cell) or ())) for cell in cells)

    def write(self, labels: Mapping[int, Any], frame: pd.DataFrame) -> dict[str, dict[int, Any]]:
        cells = frame.iloc[:, 0].tolist()
        usual = next((cell for cell in cells if forms.items_of(cell)), [[0, 0, ""]])
        example, written = forms.items_of(usual)[0], {}
        for row, label in labels.items():
            items = self.rewritten(
                plain_cell(forms.items_of(cells[row])), label, example, frame.iloc[row, 1:]
            )
            written[row] = forms.written_like(usual, items)
        return {frame.columns[0]: written}

    def rewritten(
        self, items: list[Any], label: Any, example: Any, context: pd.Series
    ) -> list[Any]:
        return self.shaped(label)

    def to_page(self, label: Any) -> str:
        """With the tags too, if they are no valid spelling of their spans."""
        page: dict[str, Any] = {"spans": (spans := self.spans(label)), "words": len(label)}
        broken = self.scheme.spelled(spans, len(label)) != list(label)
        return json.dumps(page | ({"tags": label} if broken else {}))

    def from_page(self, choice: int | str) -> Any:
        try:
            page = json.loads(str(choice))
            return self.parse(self.paged(page, [(*map(int, s[:2]), s[2]) for s in page["spans"]]))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"These are no spans ({error}). Reload the page.") from None

    def paged(self, page: dict[str, Any], spans: list[Any]) -> Any:
        if not all(0 <= start < end <= page["words"] for start, end, _ in spans):
            raise ValueError("one lies outside the sentence")
        return page.get("tags") or self.scheme.spelled(spans, page["words"])

    def tool_names(self) -> list[str]:
        return [name or _UNTYPED for name in self.scheme.types]

    def tool_text(self, cell: Any) -> str:
        return " ".join(str(word).replace(" ", "\xa0") for word in forms.items_of(cell))

    def to_tool(self, label: Any, text: str) -> Any:
        bounds = Sentence.of_words(text.split(" ")).bounds.tolist()
        spans = (span for span in self.spans(label) if span[1] <= len(bounds))
        return [[bounds[a][0], bounds[b - 1][1], name or _UNTYPED] for a, b, name in spans]

    def from_tool(self, answer: Any, text: str) -> Hashable:
        """A word belongs to any span that touches it."""
        sentence = Sentence.of_words(text.split(" "))
        spans = sorted(Spans._by_words(Spans().parse(answer), sentence))
        if any(a >= b for a, b, _ in spans) or any(a[1] > b[0] for a, b in pairwise(spans)):
            raise InputError("Each span must cover words of its own.")
        spans = [(a, b, "" if name == _UNTYPED else name) for a, b, name in spans]
        return self.parse(self.scheme.spelled(spans, len(sentence)))

    def form(self) -> dict[str, Any]:
        about = {"column": self.column, "written": self.written, "spans": type(self) is Spans}
        return about | {"scheme": asdict(self.scheme)}

    @classmethod
    def restored(cls, classes: Sequence[Hashable], form: dict[str, Any]) -> "Tags":
        scheme = Scheme(**form["scheme"] | {"tags": tuple(form["scheme"]["tags"])})
        return (Spans if form["spans"] else Tags)(
            tuple(classes), scheme, form["column"], form["written"]
        )

    @cached_property
    def _classes(self) -> dict[str, Hashable]:
        return dict(zip(self.scheme.tags, self.classes, strict=True))

    @cached_property
    def _tags(self) -> dict[str, str]:
        return {canonical(value): tag for tag, value in self._classes.items()}


class Spans(Tags):
    """Its labels are sorted tuples of spans, counted in characters. They are judged as IOB2."""

    def suits(self, items: list[Any], cell: Any) -> bool:
        return isinstance(cell, str) and (forms.span_of(items[-1]) or (0, 0))[1] <= len(cell)

    def read(self, column: LabelColumn, inputs: list[Column], warnings: list[str]) -> Labels:
        if self.column is None:
            raise InputError(
                "Spans need their text, and no input is a text that holds them. Add it."
            )
        rows = _spans_in(column, warnings)
        types = sorted({name for row in rows for *_, name in self.parse(row or ())})
        tags = OUTSIDE, *(f"{prefix}-{name}" for name in types for prefix in "BI")
        return replace(self, classes=tags, scheme=Scheme(tags, IOB2), written=len(tags)).labels(
            rows
        )

    def read_later(self, column: LabelColumn, warnings: list[str]) -> Labels:
        if all(listed(cell) is None for cell in column.cells):
            return self.labels([None] * len(column.cells))
        rows = _spans_in(column, warnings)
        types = {name for row in rows for *_, name in self.parse(row or ())}
        tags = [f"{prefix}-{name}" for name in types for prefix in "BI"]
        return self._with(dict(zip(tags, tags, strict=True))).labels(rows)

    def parse(self, cell: Any) -> tuple[Any, ...]:
        items = listed(cell)
        if items is None or None in (spans := {*map(forms.span_of, items)}):
            raise InputError(
                f"{cell!r} is no list of spans. Give each as [start, end, label], an empty list "
                "for none, or labelsieve.DROP."
            )
        return tuple(sorted(filter(None, spans)))

    def sentence(self, cell: Any, label: Any = None) -> Sentence:
        cuts = chain.from_iterable(span[:2] for span in label or ())
        return Sentence.of_text(cell if isinstance(cell, str) else "", cuts)

    def misfit(self, label: Any, sentence: Sentence) -> str:
        inside = all(0 <= start < end <= len(sentence.text) for start, end, _ in label)
        return "a span outside the text" * (not inside)

    def tags_of(self, label: Any, sentence: Sentence) -> list[str]:
        spans = (span for span in self._by_words(label, sentence) if span[0] < span[1])
        return self.scheme.spelled(spans, len(sentence))

    def label_of(self, tags: Sequence[str], sentence: Sentence, given: Any = None) -> Any:
        """A span that stays keeps any space at its ends."""
        stays, bounds = self._by_words(given or (), sentence), sentence.bounds.tolist()
        spans = self.scheme.spans(tags)
        return tuple(stays.get(s, (bounds[s[0]][0], bounds[s[1] - 1][1], s[2])) for s in spans)

    def places(self, sentence: Sentence) -> np.ndarray:
        return sentence.bounds

    def spans(self, label: Any) -> Sequence[Span]:
        return label

    def shaped(self, label: Any) -> list[Any]:
        return [list(span) for span in label]

    def show(self, cell: Any) -> str:
        return ", ".join(f"{name} at {a}:{b}" for a, b, name in self.parse(cell)) or "(no span)"

    def keys(self, cells: np.ndarray) -> Iterable[str]:
        rows = ({*map(forms.span_of, listed(cell) or ())} for cell in cells)
        return (repr(sorted(row)) if row and None not in row else "" for row in rows)  # type: ignore[type-var]

    def with_context(self, frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        return frame[
            [*names, *(n for n in frame if n in (self.column, "tokens") and n not in names)]
        ]

    def rewritten(
        self, items: list[Any], label: Any, example: Any, context: pd.Series
    ) -> list[Any]:
        tokens = [one for one in listed(context.get("tokens")) or () if isinstance(one, Mapping)]
        return forms.respanned(items, label, example, context.get(self.column) or "", tokens)

    def to_page(self, label: Any) -> str:
        return json.dumps({"spans": label})

    def paged(self, page: dict[str, Any], spans: list[Any]) -> Any:
        return spans

    def tool_text(self, cell: Any) -> str:
        return cell if isinstance(cell, str) else ""

    def to_tool(self, label: Any, text: str) -> Any:
        return self.shaped(label)

    def from_tool(self, answer: Any, text: str) -> Hashable:
        return self.parse(answer)

    @staticmethod
    def _by_words(label: Any, sentence: Sentence) -> dict[Span, Span]:
        starts, ends = sentence.bounds.T
        return {
            (int(ends.searchsorted(s[0], "right")), int(starts.searchsorted(s[1])), s[2]): s
            for s in label
        }


def _spans_in(column: LabelColumn, warnings: list[str]) -> list[Any]:
    rows = [listed(cell) for cell in column.cells]
    # Some tools leave the field out where there is no span.
    if [] not in rows and not column.none_is_missing:
        rows = [
            None if out else r or []
            for r, out in np.broadcast(np.fromiter(rows, object), column.margins)
        ]
    for row, items in enumerate(rows):
        if not all(map(forms.span_of, items or ())):
            warnings.append(f"Row {row} has a span without its start, end or label.")
            rows[row] = None
    return rows


def _tags_in(cell: Any, column: LabelColumn | None = None) -> list[Any] | None:
    """None if the row has no label, or lacks some of it."""
    if column and isinstance(cell, str) and cell.strip() in column.missing:
        return None
    tags = forms.items_of(cell)
    whole = all(
        type(t) is str or (isinstance(t, int | float | np.integer) and t >= 0 and t % 1 == 0)
        for t in tags
    )
    return tags if tags and whole else None


def _numbered_spans(rows: list[list[str]], values: Mapping[str, Any]) -> list[str]:
    """Names for numbers in the usual order: 0 for O, and then each type's B and I."""
    if not all(name.isdecimal() and len(name) < 4 for name in values):
        return []
    pairs = (pair for row in rows for pair in pairwise([0, *map(int, row)]))
    follows = Counter(tag - before in (0, 1) for before, tag in pairs if tag and tag % 2 == 0)
    if follows[True] <= 0.9 * follows.total():
        return []
    begins = range(1, max(map(int, values)) + 1, 2)
    return [OUTSIDE, *(f"{prefix}-{number}" for number in begins for prefix in "BI")]
