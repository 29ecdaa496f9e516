"""CoNLL columns: a word on each line, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve.io.delimited import read_text
from labelsieve.io.formats import DELIMITED, file_format
from labelsieve.io.tables import Changes, Table
from labelsieve.io.writing import object_column

SUFFIXES = (".conll", ".conllu", ".iob", ".iob2", ".bio", ".bioes", ".bmes")
SPAN_TAG = re.compile(r"O|[BIESLUM](?:[-_].+)?")
_BLANK = " \t\r\n"
_FIELD = {
    "\t": re.compile(r"[^\t\r\n ](?:[^\t\r\n]*[^\t\r\n ])?"),
    " ": re.compile(r"[^ \t\r\n]+"),
}
_UPOS = 3  # in CoNLL-U's ten columns


@dataclass(frozen=True)
class _Grid:
    gap: str  # between columns
    columns: dict[str, int]  # each one's place in a line
    sentences: list[list[int]]  # the lines of their words

    def find(self, line: str, name: str) -> re.Match[str] | None:
        """A word may hold spaces, so the columns after it are counted from the end."""
        fields, place = list(_FIELD[self.gap].finditer(line)), self.columns[name]
        if self.gap == " " and place > self.columns["tokens"]:
            place += max(len(fields) - len(self.columns), 0)
        return fields[place] if place < len(fields) else None


class Conll:
    """Its table has the lists "tokens" and "label", and any others as "column 2" and so on."""

    def read(self, path: Path) -> Table | None:
        if path.is_dir() or file_format(path) not in (None, *DELIMITED):
            return None
        lines = read_text(path).lines
        if (grid := _grid(lines, path)) is None:
            return None

        def cells(name: str) -> pd.Series:
            found = ((grid.find(lines[i], name) for i in own) for own in grid.sentences)
            return object_column([one[0] for one in row if one] for row in found)

        return Table(pd.DataFrame({name: cells(name) for name in grid.columns}), path, "conll")

    def write(self, table: Table, path: Path, changes: Changes, drop: Collection[int]) -> list[str]:
        text = read_text(table.path)
        lines, grid = [*text.lines], _grid(text.lines, table.path)
        assert grid is not None
        for name, cells in changes.items():
            for row, tags in cells.items():
                for i, tag in zip(grid.sentences[row], tags, strict=True):
                    if not _FIELD[grid.gap].fullmatch(str(tag)):
                        raise InputError(
                            f"The tag {tag!r} cannot be one column. Answer row {row} again."
                        )
                    if found := grid.find(lines[i], name):
                        lines[i] = f"{lines[i][: found.start()]}{tag}{lines[i][found.end() :]}"
                    elif grid.columns[name] == len(_FIELD[grid.gap].findall(lines[i])):
                        newline = lines[i][len(lines[i].rstrip("\r\n")) :]
                        lines[i] = f"{lines[i].rstrip(_BLANK)}{grid.gap}{tag}{newline}"
                    else:
                        raise InputError(f"Line {i + 1} of {table.path} lacks columns. Add them.")
        for row in drop:
            start, end = grid.sentences[row][0], grid.sentences[row][-1] + 1
            while start and not _separates(text.lines[start - 1]):  # its comments
                start -= 1
            while end < len(lines) and not _separates(text.lines[end]):
                end += 1
            end += end < len(lines) and not text.lines[end].strip(_BLANK)
            lines[start:end] = [""] * (end - start)
        text.write(lines, path)
        return []


def _separates(line: str) -> bool:
    return not line.strip(_BLANK) or line.startswith("-DOCSTART-")


def _grid(lines: list[str], path: Path) -> _Grid | None:
    plain = [line for line in lines if not _separates(line) and not line.startswith("#")]
    tabs = sum("\t" in line.strip(_BLANK) for line in plain) > len(plain) / 2
    field = _FIELD[gap := "\t" if tabs else " "]
    split = [field.findall(line) for line in plain[:: len(plain) // 20_000 + 1]]
    if not split:
        return None
    width, count = Counter(map(len, split)).most_common(1)[0]
    columns = list(zip(*(fields for fields in split if len(fields) == width), strict=True))

    def mostly(pattern: str | re.Pattern[str], cells: Collection[str]) -> bool:
        return sum(bool(re.fullmatch(pattern, cell)) for cell in cells) > 0.9 * len(cells)

    numbered = width > 2 and mostly(r"\d+(?:[-.]\d+)?", columns[0])
    tagged = [k for k, cells in enumerate(columns) if mostly(SPAN_TAG, cells)]
    word = int(numbered or (tagged == [0] and width == 2))
    gaps = len(re.findall(r"[^\s][ \t]*\r?\n[ \t]*\r?\n(?=\s*\S)", "".join(lines)))
    is_named = not set(SUFFIXES).isdisjoint(suffix.lower() for suffix in path.suffixes)
    has_sentences = gaps > 0 if tagged else 2 + len(plain) / 200 < gaps < len(plain) / 2
    is_table = ".csv" in path.suffixes or not has_sentences
    if not is_named and (is_table or count < 0.9 * len(split) or not mostly(r"\S+", columns[word])):
        return None
    label = (tagged[0] if numbered else tagged[-1]) if tagged else width - 1
    label = _UPOS if numbered and width == 10 and not tagged else label
    names = {label: "label", word: "tokens"}
    tags, sentences = {fields[-1] for fields in split}, [[]]  # type: ignore[var-annotated]
    for i, line in enumerate(lines):
        if _separates(line):
            sentences += [[]] * bool(sentences[-1])
        elif line.startswith("#"):  # a comment, or a hashtag with its tag
            fields = field.findall(line)
            is_tag = width == 1 or fields[-1] in tags or SPAN_TAG.fullmatch(fields[-1])
            if not numbered and (sentences[-1] or (len(fields) == width and is_tag)):
                sentences[-1].append(i)
        elif not (numbered and re.match(r"\d+[-.]\d", line)):  # which joins words, or is elided
            sentences[-1].append(i)
    named = {names.get(k, f"column {k + 1}"): k for k in range(width)}
    return _Grid(gap, named, [own for own in sentences if own])
