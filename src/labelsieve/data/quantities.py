"""Numbers that are written with a unit, such as 12.5kg or USD 40."""

import numpy as np
import pandas as pd

from labelsieve.io.cells import as_text, parse_numbers, with_type

_CURRENCY = (
    r"USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|Rs\.?|(?:US|[ACR])\$|[₹₩₽₺]"
)
_QUANTITY = (
    rf"^(?:({_CURRENCY}) ?)?(.*?[0-9]) ?"
    r"""((?:[^\W\d_]|[°'"$£¥₹₩₽₺‰])(?:[^\W\d_]|[ ./]){0,14}[23]?)?$"""
)
# Each line holds units of one quantity, by their size.
_SIZES: tuple[dict[str, float], ...] = (
    {"μg": 1e-6, "mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"ml": 1e-3, "cl": 0.01, "dl": 0.1, "l": 1},
    {"ms": 1e-3, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60}
    | {"h": 3600, "hr": 3600, "hour": 3600, "day": 86400, "week": 604800}
    | {"month": 2629800, "yr": 31557600, "year": 31557600},
    {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
)
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9}  # as in 950, 1.2k and 3M


def _split(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each cell's number, still as text, and its unit in one spelling."""
    codes, distinct = pd.factorize(text)
    written = pd.Series(distinct, dtype=object).str.normalize("NFKC")
    parts = written.str.extract(_QUANTITY).fillna("")
    units = (parts[0] + parts[2]).str.lower().str.rstrip(". ")
    singular = units.str.replace(r"^(?!ms$)([a-z]+)s$", r"\1", regex=True)
    return parts[1].iloc[codes], singular.iloc[codes]


def usual_unit(text: pd.Series) -> str:
    """The commonest unit; empty if hardly any cell has one."""
    units = _split(text)[1]
    units = units[units != ""]
    if len(units) <= 0.02 * len(text):
        return ""
    if (units == "k").any() and units.isin(_MULTIPLES).all():
        return "k"
    unit = units.mode()[0]
    # Seats such as 12A and 12B, or sizes such as 40S and 40L, are codes.
    return unit if units.isin(_related(unit)).mean() >= 0.9 else ""


def _related(unit: str) -> dict[str, float]:
    return next((sizes for sizes in _SIZES if unit in sizes), {unit: 1})


def parse_quantities(cells: pd.Series, decimal: str, unit: str) -> np.ndarray:
    """In `unit`, which a bare number is taken to have. NaN where a unit cannot be converted."""
    cells = with_type(cells)  # typed numbers have no decimal mark to interpret
    if not unit or cells.dtype.kind != "O":
        return parse_numbers(cells, decimal)
    numbers, units = _split(as_text(cells))
    sizes = _related(unit)
    factors = {name: size / sizes[unit] for name, size in sizes.items()} | {"": 1}
    scale = units.map(_MULTIPLES if unit == "k" else factors).to_numpy(float)
    return parse_numbers(numbers, decimal) * scale
