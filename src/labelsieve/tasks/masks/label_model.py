"""What an audit keeps of each mask's doubted regions."""

import base64
import colorsys
import io
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

from labelsieve.results.label_model import Arrays
from labelsieve.tasks.masks.kind import Masks
from labelsieve.tasks.masks.scenes import VOID, regions, resized
from labelsieve.tasks.parts import PartsModel

RECLASSED, MISSED, SPILLED, ELSEWHERE = range(4)
STORED = ("details", "maps", "starts", "shapes")
_CONFUSIONS_SHOWN = 25


@dataclass(frozen=True, eq=False)
class RegionModel(PartsModel):
    """A judged row's first part is all that lies outside its doubted regions."""

    kind: Masks
    details: np.ndarray  # parts × given and predicted class, left, top, right and bottom
    maps: np.ndarray  # the bytes of each row's `packed_maps`
    starts: np.ndarray  # of each row in `maps`, and their end
    shapes: np.ndarray  # each image's height and width

    def suggest_again(self, rows: np.ndarray, first: Self, cells: Mapping[int, Any]) -> list[Any]:
        changed = set(self.found.rows[self.chosen != first.chosen].tolist())
        kept = {row: cell for row, cell in cells.items() if row not in changed}
        return [kept.get(row) or self.suggest(np.array([row]))[0] for row in rows.tolist()]

    def mended(self, row: int, chosen: np.ndarray) -> bytes | None:
        if self.starts[row] == self.starts[row + 1]:
            return self.given[row]
        parts, predicted = self._maps(row)
        if self.given[row] is None:
            return self.kind.label(predicted)
        mask = self.kind.judged(self.given[row])
        doubted = chosen[parts] & (parts > 0) & (mask != VOID)
        new, numbers = np.where(doubted, predicted, mask), regions(mask)
        sizes = np.bincount(numbers.ravel()).clip(1)
        covered = np.bincount(numbers.ravel(), doubted.ravel()) / sizes
        boxes = ndimage.find_objects(numbers)
        # A region that is all of another class keeps the outline that a person drew.
        for number in np.flatnonzero(covered > 0.5):
            inside = numbers[box := boxes[number - 1]] == number
            votes = np.bincount(predicted[box][inside], minlength=VOID) / inside.sum()
            if votes[mask[box][inside][0]] < 0.15 and votes.max() > 0.6:
                new[box][inside] = votes.argmax()
        return self.kind.label(new)

    def wrong_parts(self, row: int, truth: bytes) -> np.ndarray:
        wrong = np.zeros(len(self.found.rows[self.found.of(row)]), bool)
        if len(wrong) and self.kind.differs(self.given[row], truth):
            parts, mask = self._maps(row)[0].ravel(), self.kind.places(self.given[row])
            changed = (mask != resized(self.kind.places(truth), mask.shape)).ravel()
            wrong = (
                np.bincount(parts, changed, len(wrong)) > np.bincount(parts, None, len(wrong)) / 3
            )
            wrong[0] = not wrong[1:].any()
        return wrong

    def misfit(self, row: int, answer: bytes) -> str:
        size, wanted = self.kind.places(answer).shape[::-1], tuple(self.shapes[row, ::-1])
        is_unfit = all(wanted) and size != wanted
        return "{} × {} pixels, not {} × {}".format(*size, *wanted) if is_unfit else ""

    def described(self, positions: np.ndarray) -> dict[str, Any]:
        names = np.array([*self.kind.classes, "any", "other"], object)
        given, predicted, *box = self.details[positions].T
        places = [
            "x {}–{}, y {}–{}".format(*one) for one in zip(*box[::2], *box[1::2], strict=True)
        ]
        rest = self.found.faults[positions] == ELSEWHERE
        return {
            "part": np.where(rest, "elsewhere", np.array(places, object)),
            "given": names[np.where(rest, -2, given)],
            "suggested": names[np.where(rest, -1, predicted)],
        }

    def reason(self, row: int) -> str:
        own = self.found.of(row)
        order = own.start + np.argsort(-self.found.odds[own], kind="stable")
        order = order[self.chosen[order]][:2]
        texts = (
            "The region of class {1} at {0} looks like class {2}.",
            "A region of class {2} seems to be missing at {0}.",
            "Class {1} seems to spill over class {2} at {0}.",
            "No one region stands out.",
        )
        lines = zip(self.found.faults[order], *self.described(order).values(), strict=True)
        return " ".join(texts[fault].format(*words) for fault, *words in lines)

    def overlay(self, row: int, suggested: Any) -> str:
        """The suggested classes as tints, with a white line around what they change."""
        if self.given[row] is None:
            return ""
        given = self.kind.places(self.given[row])
        scale = self.kind.preview_side / max(given.shape)
        given = resized(given, shape := tuple(max(round(scale * side), 1) for side in given.shape))
        new = resized(self.kind.places(suggested), shape) if isinstance(suggested, bytes) else given
        changed, count = new != given, len(self.kind.classes)
        image = Image.fromarray(np.where(_outline(changed), np.uint8(count), new))
        image.putpalette(b"".join(map(_colour, self.kind.classes, range(count))) + b"\xff" * 3)
        image.save(buffer := io.BytesIO(), "PNG", transparency=b"\x60" * count + b"\xff")
        return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()

    def sections(self, summary: Mapping[str, Any], issues: pd.DataFrame) -> dict[str, Any]:
        flagged = self.flagged_parts(issues.sort_values("row")) & (self.found.faults != ELSEWHERE)
        found = self.described(np.flatnonzero(flagged))
        counts = Counter(zip(found["given"], found["suggested"], strict=True))
        colours = ("#" + _colour(name, k).hex() for k, name in enumerate(self.kind.classes))
        return {
            "confusions": counts.most_common(_CONFUSIONS_SHOWN),
            "all_confusions": len(counts),
            "colours": dict(zip(self.kind.classes, colours, strict=True)),
        }

    def pack(self, arrays: Arrays) -> dict[str, Any]:
        arrays |= {f"region_{name}": getattr(self, name) for name in STORED}
        return super().pack(arrays)

    def _maps(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        content = self.maps[self.starts[row] : self.starts[row + 1]].tobytes()
        image = Image.open(io.BytesIO(content), formats=["PNG"])
        parts, predicted = np.split(np.asarray(image), 2)
        return resized(parts, self.shapes[row]), resized(predicted, self.shapes[row])


def packed_maps(parts: np.ndarray, predicted: np.ndarray) -> bytes:
    """Each pixel's part and predicted class."""
    Image.fromarray(np.vstack([parts, predicted])).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def _colour(name: Any, position: int) -> bytes:
    """As in editor.js."""
    if isinstance(name, str):
        return bytes.fromhex(name[1:])
    shade = colorsys.hls_to_rgb((210 + 137.5 * position) / 360 % 1, 0.35 + position % 3 * 0.15, 0.9)
    return bytes(round(255 * channel) for channel in shade)


def _outline(area: np.ndarray) -> np.ndarray:
    return ndimage.binary_dilation(area, iterations=2) & ~area
