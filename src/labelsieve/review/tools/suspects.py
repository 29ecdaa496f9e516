"""What a task shows of its row."""

import base64
import json
from dataclasses import dataclass
from typing import Any

from labelsieve._utils.names import find_column
from labelsieve.data import Kind
from labelsieve.data.chats import readable
from labelsieve.io.images import Images
from labelsieve.io.sounds import Sounds
from labelsieve.io.tools.merging import OURS
from labelsieve.results.origin import Origin
from labelsieve.results.record import Record
from labelsieve.review.items import cell_text, encode
from labelsieve.review.tools.tickets import SUGGESTED, TICKET

_SIDE, _RATE, _SECONDS, _CELL = 1280, 22_050, 180, 200


@dataclass(frozen=True)
class Suspect:
    row: int
    texts: dict[str, str]  # by column
    cells: dict[str, str]
    suggestion: Any  # in the shape of the kind's control
    score: float
    notes: dict[str, Any]  # our own fields


class Suspects:
    """Only the columns that the audit used are shown, and so none that was ignored."""

    def __init__(self, record: Record, origin: Origin) -> None:
        self._record, self._table = record, origin.table
        kind, frame = record.kind, origin.table.frame
        used = [name for name in frame if origin.uses.get(name) in set(Kind)]
        if record.source is None and (known := [n for n in used if n in record.columns]):
            used = [name for name in known if record.columns[name] in set(Kind)]
        self.images = [name for name in used if origin.uses[name] == Kind.IMAGE]
        self.sounds = [name for name in used if origin.uses[name] == Kind.SOUND]
        rest = [name for name in used if name not in self.images + self.sounds]
        # Short texts that recur are read as categories.
        worded = [n for n in rest if origin.uses[n] == Kind.TEXT or n in kind.compared]
        worded = worded or [n for n in rest if origin.uses[n] == Kind.CATEGORY and rest == [n]]
        self.texts, self.cells = worded, [name for name in rest if name not in worded]
        if kind.control == "spans":
            self.texts, self.cells = [find_column(kind.compared[0], frame, "the words")], []
        self._columns = {name: frame[name].array for name in self.texts + self.cells}

    def at(self, row: int, ticket: str) -> Suspect:
        record, kind = self._record, self._record.kind
        cells = {name: column[row] for name, column in self._columns.items()}
        texts = {name: _text(cells[name]) for name in self.texts}
        text = ""
        if kind.control == "spans":
            text = texts[self.texts[0]] = kind.tool_text(cells[self.texts[0]])
        verdict = record.rows.iloc[row]
        suggestion = kind.to_tool(kind.parse(verdict["suggested"]), text)
        notes = {
            OURS + "row": row,
            OURS + "id": str(record.ids[row]),
            OURS + "given": kind.show(verdict["given"]) if record.codes[row] >= 0 else "",
            OURS + "reason": verdict["reason"],
            OURS + "error_probability": round(chance := float(verdict["error_probability"]), 4),
            SUGGESTED: json.dumps(suggestion, ensure_ascii=False),
            TICKET: ticket,
        }
        shown = {name: cell_text(cells[name], _CELL) for name in self.cells}
        score = chance if verdict["flagged"] else 1 - chance
        return Suspect(row, texts, shown, suggestion, score, notes)

    def image(self, row: int, name: str) -> tuple[str, tuple[int, int] | None]:
        """As a data URI, which needs no server, and its size before any shrinking."""
        image = Images(self._table.frame[name].iloc[[row]], self._table.root).open(0)
        if image is None:
            return "", None
        size, (content, media_type) = image.size, encode(image.copy(), _SIDE)
        return _uri(content, media_type), size

    def sound(self, row: int, name: str) -> str:
        clip = Sounds(self._table.frame[name].iloc[[row]], self._table.root).open(
            0, _RATE, _SECONDS
        )
        return "" if clip is None else _uri(clip.encoded("WAV"), "audio/wav")


def _text(cell: Any) -> str:
    return cell if isinstance(cell := readable(cell), str) else cell_text(cell, _CELL)


def _uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
