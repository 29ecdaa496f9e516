"""Numbers, dates and vectors, from cells that may be typed or written as text."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from labelsieve._utils.errors import InputError
from labelsieve.io.limits import LONG_CELL, MAX_CELL

# What people write for "no value" in a column of numbers or dates.
_NO_VALUE = (
    r"|na|n/a|n\.a\.|nan|nat|<na>|null|none|missing|[?.\-–—]|#[a-z/0]+[!?]?|[+-]?inf(?:inity)?"
    r"|unknown|unk|undefined|no data|n\.?d\.?|tbd|--+|\?\?+"
    r"|not (?:available|applicable|known|measured|recorded|given)"
)
_NUMBER = {
    ".": r"[+-]?(?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[, '][0-9]{3})+)(?:\.[0-9]*)?|\.[0-9]+)",
    ",": r"[+-]?(?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[. '][0-9]{3})+)(?:,[0-9]*)?|,[0-9]+)",
}
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_PLAIN = r"-?[0-9]+(?:\.[0-9]+)?" + _EXPONENT
_PLAIN_LINES = rf"^(?:(?:(?:0|[1-9][0-9]*|-[0-9]+)(?:\.[0-9]+)?{_EXPONENT})?\n)*$"  # 007 is a code
_CLOCK = r"(?:-?[0-9]+ days?,? )?\+?[0-9]{1,3}:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?"
# These only tell what is a date; pandas reads it. dateutil also takes 1.2.3, 10-20 and "May", and
# pandas' guess_datetime_format misses 5/1/24, 05-Jan-24 and 1/5/2024 3:04 PM.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
YEAR_LAST = r"([0-9]{1,2})(?:[/-]([0-9]{1,2})[/-](?:[0-9]{2}){1,2}|\.([0-9]{1,2})\.[0-9]{4})"
_DATE = (
    rf"(?:[0-9]{{4}}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}|{YEAR_LAST}"
    rf"|[0-9]{{1,2}}[ /-]?{_MONTH},?[ /-]?[0-9]{{2,4}}|{_MONTH}[ -][0-9]{{1,2}},?[ -][0-9]{{4}}"
    rf"|[0-9]{{4}}[ -]{_MONTH}[ -][0-9]{{1,2}}|{_MONTH}[ -][0-9]{{4}}"
    r"|(?:19|20)[0-9]{2}-(?:0[1-9]|1[0-2]))"
    r"(?:[T ,]+[0-9]{1,2}:[0-9:.]+ ?(?:[ap]m)? ?(?:z|utc|gmt|[+-][0-9:]+)?)?"
)
_DATE_REWRITES = (
    (r"\s+", " "),
    (r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"(?i)([0-9])(?:st|nd|rd|th)\b(?: of)?", r"\1"),
    (r"^([0-9]{4}) ?[年년] ?([0-9]{1,2}) ?[月월] ?([0-9]{1,2}) ?[日일]", r"\1-\2-\3"),
    (r"^([0-9]{1,2})\. ([A-Za-z])", r"\1 \2"),
    (r"^([0-3][0-9]\.[01][0-9])\.([0-4][0-9])( |$)", r"\1.20\2\3"),
    (r"^([0-3][0-9]\.[01][0-9])\.([5-9][0-9])( |$)", r"\1.19\2\3"),
    (r" at ", " "),
)
_DAY = 86400
_EXCEL_1970 = 25569  # Excel's number for 1 January 1970
_EXCEL_2100 = 73051
_VECTOR = re.compile(r"\s*\[[-+\d\s.,eEnaifNIty]*\]\s*")


def as_text(cells: pd.Series) -> pd.Series:
    """Each cell as stripped text, and "" where it is missing."""
    try:
        text = cells.astype("string[pyarrow]")
    except (UnicodeError, ValueError):  # bytes, or half of a surrogate pair
        clean = [str(cell).encode(errors="replace").decode() for cell in cells]
        text = pd.Series(clean, index=cells.index, dtype="string[pyarrow]").mask(cells.isna())
    text = text.fillna("")
    if text.nbytes > MAX_CELL and (longest := text.str.len().max()) > MAX_CELL:
        raise InputError(
            f"Column {cells.name!r} has a cell of {longest:,} characters; {LONG_CELL}, or leave "
            "the column out with --ignore."
        )
    return text.str.strip()


def with_type(cells: pd.Series) -> pd.Series:
    """Objects that are all numbers or all dates, as a column of that type."""
    return cells if pd.api.types.infer_dtype(cells) == "string" else cells.infer_objects()


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    """For each cell of `as_text`, whether all of it matches. Equal cells are tried once."""
    codes, distinct = pd.factorize(text.array)
    found = pc.match_substring_regex(pa.array(distinct, pa.large_string()), f"^(?:{pattern})$")
    return np.asarray(found)[codes]


def has_value(text: pd.Series) -> np.ndarray:
    return ~matches(text, f"(?i:{_NO_VALUE})")


def is_numeric(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf"


def are_plain_numbers(cells: pd.Series) -> bool:
    """Whether every cell is empty or a text such as -1.5. Cheap, as tables can be very wide."""
    if len(cells) and not re.fullmatch(f"|{_PLAIN}", str(cells.iloc[0])):
        return False
    try:
        lines = "\n".join([*cells.tolist(), ""])
    except TypeError:
        return False
    if not (lines.isascii() and lines.count("\n") == len(cells) < len(lines)):
        return False
    return bool(pc.match_substring_regex(pa.scalar(lines, pa.large_string()), _PLAIN_LINES).as_py())


def parse_numbers(cells: pd.Series, decimal: str = ".") -> np.ndarray:
    """Floats, with NaN for whatever is not a finite number. Times and durations become seconds."""
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    elif decimal == "." and not is_numeric(cells) and are_plain_numbers(cells):
        plain = pa.array(cells.tolist(), pa.large_string())
        return finite(np.asarray(pc.if_else(pc.equal(plain, ""), None, plain).cast(pa.float64())))
    if is_numeric(cells):
        return finite(cells.to_numpy(dtype=np.float64, na_value=np.nan))
    text = as_text(cells)
    if decimal != "." or not matches(text, f"|{_PLAIN}").all():
        if (clocks := matches(text, _CLOCK)).any() and clocks.sum() > has_value(text).sum() / 2:
            text = text.where(clocks, "").str.replace(r"^([^:]+:[0-9]+)$", r"\1:00", regex=True)
            return parse_numbers(pd.to_timedelta(text, errors="coerce"))
        text = text.str.normalize("NFKC").str.replace("−", "-").str.replace("’", "'")
        text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
        text = text.str.replace(r"^(.*[0-9])-$", r"-\1", regex=True)
        text = text.str.replace(r"[$€£¥] ?| ?[%€]$", "", regex=True).str.strip()
        text = text.where(matches(text, _NUMBER[decimal] + _EXPONENT), "")
        text = text.str.replace("[, ']" if decimal == "." else "[. ']", "", regex=True)
        text = text.str.replace(",", ".")
    return finite(text.mask(text == "", "nan").to_numpy(dtype=object).astype(np.float64))


def finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)


def plain_dates(text: pd.Series) -> pd.Series:
    """Dates without weekdays, ordinals and other trimmings."""
    text = text.str.normalize("NFKC")
    for pattern, replacement in _DATE_REWRITES:
        text = text.str.replace(pattern, replacement, regex=True)
    return text


def may_hold_digits(text: pd.Series) -> np.ndarray:
    """ASCII without a digit is neither a number nor a date."""
    return ~matches(text, "[ -/:-~]*")


def looks_like_date(text: pd.Series) -> np.ndarray:
    if (dated := may_hold_digits(text)).any():  # rewriting the others would be slow
        dated[dated] = matches(plain_dates(text[dated]), f"(?i:{_DATE})")
    return dated


def parse_numbered_dates(text: pd.Series) -> np.ndarray:
    """Seconds since 1970, from Excel's days, YYYYMMDD, or Unix seconds or milliseconds."""
    text = text.where(text.str.fullmatch(r"[0-9]+(?:[.,][0-9]+)?"), "")
    numbers = parse_numbers(text.str.replace(",", "."))
    digits = text.str.replace(r"\.0+$", "", regex=True)
    digits = digits.where(digits.str.fullmatch(r"(?:19|20)[0-9]{6}"), "")
    return np.select(
        [
            (numbers >= 1) & (numbers < _EXCEL_2100),
            (numbers >= 1e8) & (numbers < 4e9),
            (numbers >= 1e11) & (numbers < 4e12),
        ],
        [((numbers - _EXCEL_1970) * _DAY).round(), numbers, numbers / 1000],
        _seconds(pd.to_datetime(digits, format="%Y%m%d", errors="coerce", utc=True)),
    )


def parse_dates(cells: pd.Series, day_first: bool) -> np.ndarray:
    """Seconds since 1970, with NaN for whatever is not a date. Times without a zone are UTC."""
    if cells.dtype.kind == "M":
        return _seconds(pd.to_datetime(cells, utc=True))
    text = as_text(cells)
    numbered = parse_numbered_dates(text)
    text = plain_dates(text).where(looks_like_date(text), "")
    seconds = _seconds(pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True))
    year_last = text.str.match(YEAR_LAST).to_numpy(dtype=bool)
    for rows, first in ((year_last, day_first), (~year_last & np.isnan(seconds), False)):
        seconds[rows] = _seconds(
            pd.to_datetime(text[rows], format="mixed", dayfirst=first, errors="coerce", utc=True)
        )
    return np.where(np.isnan(seconds), numbered, seconds)


def _seconds(dates: pd.Series) -> np.ndarray:
    moments = dates.dt.tz_localize(None).to_numpy(dtype="datetime64[us]")
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def parse_vector(cell: Any) -> np.ndarray | None:
    """The numbers of a list, an array or a text such as "[0.1, 0.2]"; None for anything else."""
    if isinstance(cell, str) and _VECTOR.fullmatch(cell):
        cell = cell.strip()[1:-1].replace(",", " ").split()
    elif not isinstance(cell, list | tuple | np.ndarray):
        return None
    try:
        with np.errstate(over="ignore"):
            return np.asarray(cell, dtype=np.float32).ravel()
    except (TypeError, ValueError):
        return None


def parse_vectors(cells: pd.Series, width: int) -> np.ndarray:
    matrix = np.full((len(cells), width), np.nan, dtype=np.float32)
    for row, cell in enumerate(cells):
        if (vector := parse_vector(cell)) is None or not len(vector):
            continue
        if len(vector) != width:
            raise InputError(
                f"Row {row} of column {cells.name!r} has {len(vector)} numbers, not {width}. "
                "Give every vector the same length, or leave the column out with --ignore."
            )
        matrix[row] = vector
    matrix[np.isinf(matrix)] = np.nan
    return matrix


def decimal_mark(frame: pd.DataFrame) -> str:
    return "," if any(uses_decimal_comma(cells) for _, cells in frame.items()) else "."


def uses_decimal_comma(cells: pd.Series) -> bool:
    """Whether the column holds numbers that make sense only with a decimal comma."""
    sample = [cell for cell in spread(cells, 50).tolist() if isinstance(cell, str)]
    found = sum(bool(re.fullmatch(r"\s*-?[\d. ]+,(\d{1,2}|\d{4,})\s*", cell)) for cell in sample)
    return found > len(sample) / 2


def spread(cells: pd.Series, count: int) -> pd.Series:
    return cells.iloc[:: max(1, len(cells) // count)]
