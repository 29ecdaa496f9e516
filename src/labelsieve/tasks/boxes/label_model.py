"""What an audit keeps of each box, and of each that seems to be missing."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from labelsieve.results.label_model import Arrays
from labelsieve.results.report import shorten
from labelsieve.tasks.boxes.cells import Box, Label
from labelsieve.tasks.boxes.geometry import SAME, overlaps
from labelsieve.tasks.boxes.kind import Boxes, matched
from labelsieve.tasks.boxes.slips import FAINT, MISCLASSED, MISSING
from labelsieve.tasks.parts import PartsModel

STORED = ("corners", "codes", "sizes")
_CLASSES_SHOWN, _FAULTS_SAID = 25, 3
_PLAIN, _DOUBTED, _SUGGESTED = "#2563c9", "#e5240b", "#008a4e"


@dataclass(frozen=True, eq=False)
class BoxModel(PartsModel):
    """A row's parts are its boxes in order, but for crowds, and then those that may be missing."""

    kind: Boxes
    corners: np.ndarray  # for each part, of the suggested box; NaN for none
    codes: np.ndarray  # and its class
    sizes: np.ndarray  # for each row, its image's width and height

    @cached_property
    def chosen(self) -> np.ndarray:
        if_wrong, worst = self.found.if_wrong(), self.found.worst()
        chosen = if_wrong > 0.5
        chosen[worst[worst >= 0]] = True
        return chosen & (if_wrong > 0) | pd.isna(self.given)[self.found.rows]

    def wrong_parts(self, row: int, truth: Label) -> np.ndarray:
        given, true = self.kind.drawn(self._label(row)), self.kind.drawn(truth)
        pairs = matched(given, true)
        lacking = np.delete(true.corners, pairs[pairs >= 0], 0)
        proposed = np.nan_to_num(self.corners[self.found.of(row)][len(pairs) :])
        return np.append(pairs < 0, (overlaps(proposed, lacking) >= SAME).any(1))

    def mended(self, row: int, chosen: np.ndarray) -> Label:
        changes = zip(self._changes(row), chosen, strict=True)
        boxes = (suggested if is_chosen else given for (_, given, suggested), is_chosen in changes)
        return (*filter(None, boxes), *(box for box in self._label(row) if box[5]))

    def described(self, positions: np.ndarray) -> dict[str, Any]:
        every = [
            part for row in np.unique(self.found.rows[positions]) for part in self._changes(row)
        ]
        known = np.flatnonzero(np.isin(self.found.rows, self.found.rows[positions]))
        parts = [every[place] for place in known.searchsorted(positions)]
        given, suggested = (
            pd.Series([part[i] and self.kind.shaped((part[i],))[0] for part in parts], dtype=object)
            for i in (1, 2)
        )
        return {
            "part": np.array([part[0] for part in parts], int),
            "given": given,
            "suggested": suggested,
        }

    def parts(self, rows: pd.DataFrame, least: float = 0.0) -> pd.DataFrame:
        """A box that nobody drew is a part only if it is flagged."""
        table = super().parts(rows, least)
        return table[table["given"].notna() | table["suggested"].notna()].reset_index(drop=True)

    def reason(self, row: int) -> str:
        own, changes = self.found.of(row), self._changes(row)
        chosen = [i for i in np.argsort(-self.found.odds[own]) if self.chosen[own][i]]
        said = [_said(*changes[i][1:]) for i in chosen[:_FAULTS_SAID]]
        more = len(chosen) - len(said)
        return " ".join(said + [f"And {more} more."] * bool(more))

    def sections(self, summary: Mapping[str, Any], issues: pd.DataFrame) -> dict[str, Any]:
        counts = np.zeros((len(self.kind.classes), 5), int)
        flagged = self.flagged_parts(issues.sort_values("row"))
        for row in issues["row"][issues["given"].notna()]:
            own = self.found.of(row)
            parts = zip(self._changes(row), self.found.faults[own], flagged[own], strict=True)
            for (_, given, suggested), fault, is_flagged in parts:
                if box := given or suggested:
                    column = 1 + (MISSING if fault == FAINT else fault)
                    counts[self.kind.code(box[0]), [0, column]] += bool(given), is_flagged
        lines = sorted(
            zip(self.kind.classes, counts.tolist(), strict=True), key=lambda c: -sum(c[1][1:])
        )
        return {"classes": lines[:_CLASSES_SHOWN]}

    def overlay(self, row: int, suggested: Any) -> str:
        given, (width, height) = self._label(row), self.sizes[row].tolist()
        meant = given if pd.isna(suggested) is True else self.kind.parse(suggested)
        layers = [(box, _PLAIN if box in meant else _DOUBTED) for box in given]
        layers += [(box, _SUGGESTED) for box in meant if box not in given]
        layers.sort(key=lambda layer: layer[1] != _PLAIN)
        shapes = "".join(_shape(*layer, max(width, height) / 280) for layer in layers)
        svg = (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">{shapes}</svg>'
        )
        return (
            f"data:image/svg+xml;base64,{base64.b64encode(svg.encode(errors='replace')).decode()}"
        )

    def page(self, row: int) -> dict[str, Any]:
        return {"size": self.sizes[row].tolist()}

    def pack(self, arrays: Arrays) -> dict[str, Any]:
        arrays |= {f"box_{name}": getattr(self, name) for name in STORED}
        return super().pack(arrays)

    def _label(self, row: int) -> Label:
        return () if self.given[row] is None else self.kind.parse(self.given[row])

    def _changes(self, row: int) -> list[tuple[int, Box | None, Box | None]]:
        """Each part's number, its given box and its suggested one."""
        label, own = self._label(row), self.found.of(row)
        judged = [(place, box) for place, box in enumerate(label) if not box[5]]
        changes = []
        for i, part in enumerate(range(own.start, own.stop)):
            place, given = judged[i] if i < len(judged) else (i + len(label) - len(judged), None)
            code, corners, suggested = self.codes[part], self.corners[part], None
            if given and self.found.faults[part] == MISCLASSED:
                suggested = (self.kind.classes[code], *given[1:])
            elif not np.isnan(corners).any():
                suggested = self.kind.box(code, corners)
            changes.append((place, given, suggested))
        return changes


def _said(given: Box | None, suggested: Box | None) -> str:
    if (box := given or suggested) is None:
        return "A box seems to be missing."
    where = f"'{shorten(box[0], 30)}' at {box[1]:.0f}, {box[2]:.0f}"
    if not suggested:
        return f"The {where} seems surplus."
    if not given:
        return f"A box seems to be missing: {where}."
    is_moved = given[1:] != suggested[1:]
    return (
        f"The {where} seems {'misplaced' if is_moved else f'to be {shorten(suggested[0], 30)!r}'}."
    )


def _shape(box: Box, colour: str, pixel: float) -> str:
    name, x, y, w, h, _ = box
    dashes = f' stroke-dasharray="{6 * pixel:.2f} {3 * pixel:.2f}"' * (colour == _SUGGESTED)
    pen = f'stroke="{colour}" stroke-width="{(1 if colour == _PLAIN else 2.5) * pixel:.2f}"{dashes}'
    rectangle = f'<rect x="{x}" y="{y}" width="{w}" height="{h}" fill="none" {pen}/>'
    if colour == _PLAIN:
        return rectangle
    line = y + h - 4 * pixel if colour == _SUGGESTED else y + 12 * pixel
    text = escape("".join(filter(str.isprintable, shorten(name, 20))))
    return (
        f'{rectangle}<text x="{x + 3 * pixel:.1f}" y="{line:.1f}" font-size="{11 * pixel:.1f}" '
        f'font-family="sans-serif" font-weight="600" fill="{colour}" stroke="#fff" '
        f'stroke-width="{3 * pixel:.2f}" paint-order="stroke">{text}</text>'
    )
