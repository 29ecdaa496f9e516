"""Deciding what a column holds, and reading it that way."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from labelsieve._utils.names import canonical, fold, listing, name_words
from labelsieve.data.chats import chat_text, readable
from labelsieve.data.dataset import MEDIA, Column, Kind, Reading
from labelsieve.data.quantities import parse_quantities, usual_unit
from labelsieve.io import cells as parse
from labelsieve.io.cells import spread
from labelsieve.io.images import SUFFIXES, Images
from labelsieve.io.sounds import Sounds, is_sound, refuse_waveforms

_SAMPLE = 2000
_YEAR_1927 = -43 * 365.25 * 86400  # in seconds; about Excel's day 10,000
_MOST = 0.9  # the share of cells that must fit a kind; the others count as missing
_MOST_GRADES, _MOST_PLACEHOLDERS = 12, 3
_DATE_WORDS = {"date", "datetime", "timestamp", "dob", "birthdate", "birthday", "datum", "fecha"}
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|idx|row([ _]?(no|num|number))?|index|unnamed: \d+)"
    r"|.*[a-z](Id|ID)"
)


def _is_image(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower().endswith(SUFFIXES) and "://" not in cell
    if isinstance(cell, Mapping):
        return bool(cell) and set(cell) <= {"bytes", "path"}
    if isinstance(cell, np.ndarray):
        return cell.ndim in (2, 3) and min(cell.shape[:2]) > 1
    if isinstance(cell, bytes | bytearray | memoryview):
        return True
    return isinstance(cell, Image.Image | os.PathLike)


def infer_reading(
    cells: pd.Series, decimal: str = ".", warnings: list[str] | None = None, sounds: bool = True
) -> Reading:
    """`decimal` is the mark to assume where a number such as 1,234 can be read both ways.

    Without `sounds`, the names of sound files are mere words.
    """
    name, cells = str(cells.name), parse.with_type(cells)
    warnings = [] if warnings is None else warnings
    if _holds_numbered_dates(cells):
        return _as_date(name, parse.as_text(cells), warnings)
    if parse.is_numeric(cells) or cells.dtype.kind == "m":
        return Reading(name, Kind.NUMBER)
    if cells.dtype.kind == "M":
        return Reading(name, Kind.DATE)
    if cells.dtype.kind == "b":
        return Reading(name, Kind.CATEGORY)
    categorical = isinstance(cells.dtype, pd.CategoricalDtype)
    if decimal == "." and not categorical and parse.are_plain_numbers(cells):
        return Reading(name, Kind.NUMBER)
    present = cells.dropna()
    sample = [c for c in spread(present, 200).tolist() if not isinstance(c, str) or c.strip()]
    if sounds and sample and np.mean([is_sound(cell) for cell in sample]) > 0.5:
        return Reading(name, Kind.SOUND)
    if sample and np.mean([_is_image(cell) for cell in sample]) > 0.5:
        return Reading(name, Kind.IMAGE)
    if any(map(chat_text, sample)):
        return Reading(name, Kind.TEXT, chat=True)
    widths = [len(v) for v in map(parse.parse_vector, sample) if v is not None and len(v)]
    if widths and len(widths) >= _MOST * len(sample):
        width = int(np.bincount(widths).argmax())
        if widths.count(width) >= _MOST * len(widths):
            return Reading(name, Kind.VECTOR, width=width)

    text = parse.as_text(present)
    valued = text[parse.has_value(text)]
    sampled = spread(valued, _SAMPLE)
    if len(valued) and not categorical and parse.may_hold_digits(sampled).mean() >= 0.5:
        if reading := _as_number(name, valued, decimal, warnings):
            return reading
        if sampled.str.len().median() < 60 and parse.looks_like_date(sampled).mean() >= _MOST:
            return _as_date(name, valued, warnings)
    return Reading(name, Kind.TEXT if _is_free_text(text[text != ""]) else Kind.CATEGORY)


def _as_number(name: str, text: pd.Series, decimal: str, warnings: list[str]) -> Reading | None:
    sample = spread(text, _SAMPLE)
    wordy = sample.str.len().median() > 40 or sample.str.contains(r"\d").mean() < 0.5
    if wordy or sample.str.fullmatch(r"0[0-9]+[A-Za-z]*").mean() > 0.05:
        return None  # words, or codes such as 007
    # With few values, a category loses nothing, and keeps "5more" or "none of these" apart.
    varied = sample.nunique() > min(_MOST_GRADES, len(sample) / 2)
    unit = usual_unit(sample) if varied else ""
    other = "," if decimal == "." else "."
    values, doubts = parse_quantities(text, decimal, unit), []
    if np.isnan(values).any() or text.str.contains(",").any() or decimal == ",":
        otherwise = parse_quantities(text, other, unit)
        gain = np.isnan(values).sum() - np.isnan(otherwise).sum()
        differ = np.abs(values - otherwise) > 0
        if gain > 0:
            decimal, values = other, otherwise
        elif gain == 0 and differ.any() and (decimal == "." or text.str.contains(r"\.").any()):
            doubts.append(
                f"In column {name!r}, {text[differ].iloc[0]!r} was read as {values[differ][0]:g}. "
                "If that is wrong, write numbers with a decimal point and no thousands mark."
            )
    strays = text[np.isnan(values)]
    # A placeholder, such as "not weighed" or "<0.5", is known by repeating among varied numbers.
    commonest = strays.str.lower().value_counts().head(_MOST_PLACEHOLDERS if varied else 0)
    unexplained = len(strays) - commonest[commonest > 1].sum()
    if len(text) - unexplained < _MOST * len(text) or len(strays) > len(text) / 2:
        return None
    warnings += doubts
    _note_strays(name, strays, "numbers", warnings)
    return Reading(name, Kind.NUMBER, decimal=decimal, unit=unit)


def _holds_numbered_dates(cells: pd.Series) -> bool:
    """Only the column's name tells a date such as Excel's 45322 from a measurement."""
    words = name_words(str(cells.name))
    named = _DATE_WORDS.intersection(words) or (len(words) > 1 and words[-1] in ("at", "on"))
    if not named or cells.dtype.kind not in "iufO" or isinstance(cells.dtype, pd.CategoricalDtype):
        return False
    text = parse.as_text(spread(cells.dropna(), _SAMPLE))
    text = text[parse.has_value(text)]
    dates = parse.parse_numbered_dates(text)
    if not (numbered := ~np.isnan(dates)).any() or np.median(dates[numbered]) < _YEAR_1927:
        return False  # small numbers are years or counts of days
    return bool((numbered | parse.looks_like_date(text)).mean() >= _MOST)


def _as_date(name: str, text: pd.Series, warnings: list[str]) -> Reading:
    dated = parse.looks_like_date(text) | ~np.isnan(parse.parse_numbered_dates(text))
    _note_strays(name, text[~dated & parse.has_value(text)], "dates", warnings)
    text = parse.plain_dates(text)
    year_last = text[text.str.match(parse.YEAR_LAST)].drop_duplicates()
    if year_last.empty:
        return Reading(name, Kind.DATE)
    first, second = year_last.str.extract(r"(\d+)\D(\d+)").astype(int).max() > 12
    day_first = bool(first or (not second and "." in year_last.iloc[0][:3]))
    if first == second:
        warnings.append(
            f"In column {name!r}, dates such as {year_last.iloc[0]!r} were read with the "
            f"{'day' if day_first else 'month'} first. If that is wrong, write them as YYYY-MM-DD."
        )
    return Reading(name, Kind.DATE, day_first=day_first)


def _note_strays(name: str, strays: pd.Series, kind: str, warnings: list[str]) -> None:
    if len(strays):
        warnings.append(
            f"Column {name!r} holds {kind}; other cells count as missing: "
            f"{listing(strays.unique(), 3)}."
        )


def _is_free_text(text: pd.Series) -> bool:
    if text.empty:
        return False
    distinct = text.drop_duplicates()
    if np.median([len("".join(cell.split())) for cell in spread(distinct, 200).tolist()]) >= 100:
        return True  # without the time it takes to normalise long texts
    distinct = distinct.str.lower().str.replace(r"\s\s+|[^\S ]", " ", regex=True).drop_duplicates()
    sample = spread(distinct, _SAMPLE).tolist()
    # Bytes rather than words, since many scripts put no spaces between words.
    joined = "".join(sample).encode()
    length, words = len(joined) / len(sample), joined.count(b" ") / len(sample) + 1
    if words >= 5 or length >= 40:
        return True
    if len(distinct) > len(text) / 2:
        return len(distinct) > 20 or length > 12
    return len(distinct) > 100 and (words >= 3 or length >= 24)


def read_column(cells: pd.Series, reading: Reading, root: Path | None = None) -> Column:
    values: Any
    written = cells.array if reading.kind == Kind.TEXT else None
    if cells.dtype == object and reading.kind in (Kind.TEXT, Kind.CATEGORY, Kind.IMAGE):
        refuse_waveforms(spread(cells, 20), f"Column {reading.name!r}")
    match reading.kind:
        case Kind.NUMBER:
            values = parse_quantities(cells, reading.decimal, reading.unit)
        case Kind.DATE:
            values = parse.parse_dates(cells, bool(reading.day_first))
        case Kind.VECTOR:
            values = parse.parse_vectors(cells, reading.width)
        case Kind.IMAGE | Kind.SOUND:
            items = (c.strip() or None if isinstance(c, str) else c for c in cells)
            values = (Images if reading.kind == Kind.IMAGE else Sounds)(items, root)
        case Kind.TEXT:
            cells = cells.astype(object).map(readable) if reading.chat else cells
            texts = (unicodedata.normalize("NFC", text) for text in parse.as_text(cells).tolist())
            values = np.fromiter((text.replace("\xa0", " ") for text in texts), dtype=object)
        case Kind.CATEGORY:
            codes, distinct = pd.factorize(parse.as_text(cells))
            values = read_categories(distinct.tolist(), reading.spellings)[codes]
    return Column(reading.name, reading.kind, values, written)


def read_categories(texts: Iterable[str], spellings: tuple[str, ...]) -> np.ndarray:
    """None for an empty text."""
    return np.array(_as_usual(map(canonical, texts), spellings), dtype=object)


def why_useless(column: Column, rows: np.ndarray) -> str | None:
    """Why a column cannot help a model, whatever the labels are; None if it can."""
    if column.kind in (*MEDIA, Kind.VECTOR):
        return None
    cells = column.values[rows]
    present = cells[cells.astype(bool) if cells.dtype == object else ~np.isnan(cells)]
    distinct = len(pd.unique(present))
    if distinct == 0:
        return "empty"
    if distinct == 1 and len(present) == len(cells):
        return "constant"
    return "looks like an id" if _is_id(column, present, distinct) else None


def _is_id(column: Column, present: np.ndarray, distinct: int) -> bool:
    count = len(present)
    named = bool(_ID_NAME.fullmatch(column.name))
    if column.kind == Kind.DATE or count < 4 or distinct <= count / 2:
        return False
    if column.kind == Kind.NUMBER:
        if (present % 1 != 0).any():
            return False
        span = present.max() - present.min() + 1
        running = count >= 10 and bool((np.diff(present) == 1).all())
        # Measurements packed this closely would repeat, as birthdays do.
        never_repeats = distinct == count and count**2 / (2 * span) >= 12
        return named or running or never_repeats
    sample = spread(pd.Series(present, dtype=object), _SAMPLE).astype("string[pyarrow]")
    if sample.str.fullmatch(r"[!-~]+").mean() < _MOST:
        return False
    # Codes with digits, but not long strings such as molecules or addresses of pages.
    code = sample.str.fullmatch(r"[\w.:/#@-]+") & sample.str.contains(r"\d")
    return named or (count >= 10 and distinct >= _MOST * count and code.mean() >= _MOST)


def usual_spellings(column: Column, warnings: list[str]) -> tuple[str, ...]:
    """The most frequent spelling of each category, so that Red and RED are read as one."""
    counts = Counter(column.values.tolist())
    del counts[None]
    alike = defaultdict(list)
    for spelling in sorted(counts, key=lambda s: (-counts[s], len(s), s)):
        alike[fold(spelling)].append(spelling)
    if mixed := [spellings for spellings in alike.values() if len(spellings) > 1]:
        warnings.append(
            f"In column {column.name!r}, spellings such as {listing(mixed[0], 3)} were read as one "
            "category. To keep them apart, name the column with --keep."
        )
    return tuple(sorted(spellings[0] for spellings in alike.values()))


def respell(column: Column, spellings: tuple[str, ...]) -> Column:
    if not spellings:
        return column
    codes, distinct = pd.factorize(column.values)
    values = np.array([*_as_usual(distinct, spellings), None], dtype=object)
    return replace(column, values=values[codes])


def _as_usual(names: Iterable[str], spellings: tuple[str, ...]) -> list[str | None]:
    usual = _by_folded(spellings)
    return [usual.get(fold(name), name) if name else None for name in names]


@lru_cache(maxsize=256)
def _by_folded(spellings: tuple[str, ...]) -> dict[str, str]:
    """With codes also as a spreadsheet leaves them, unless that would make two of them one."""
    bare = Counter(map(without_zeros, spellings))
    codes = {without_zeros(code): code for code in spellings if bare[without_zeros(code)] == 1}
    return codes | {fold(spelling): spelling for spelling in spellings}


def without_zeros(name: str) -> str:
    """7 for the code 007."""
    return name.lstrip("0") or "0" if name.isdecimal() else name
