"""Suspects as Label Studio's tasks, and the labelling config that shows them."""

import re
from typing import Any
from xml.etree import ElementTree

from labelsieve.io.tables import Export
from labelsieve.io.tools import regions
from labelsieve.io.tools.label_studio import NAME, SIZE
from labelsieve.io.tools.merging import OURS
from labelsieve.io.tools.studio_tasks import CONTROL, DROP_CONTROL, RECORDS
from labelsieve.results.origin import Origin
from labelsieve.results.record import Record
from labelsieve.review.tools.suspects import Suspect, Suspects
from labelsieve.review.tools.tickets import TEXT

LABEL = "label"
_CELLS = OURS + "cells"
_TAGS = {"number": "Number", "rating": "Rating", "spans": "Labels", "rectangles": "RectangleLabels"}
_TAKEN = ("id", *RECORDS)  # which a flat export adds to the data
_STARS = 5


class Project:
    """Tasks from an export keep its data and names, so that they fit the user's own project too."""

    def __init__(self, record: Record, origin: Origin, suspects: Suspects) -> None:
        export = origin.table.export
        self._own: Export | None = export if export and export.tool == NAME else None
        self._record, self._suspects = record, suspects
        self.control, self.shape, target = LABEL, record.kind.control, None
        if self._own and (name := origin.label_columns[0]) in self._own.shapes:
            self.control, target = name, self._own.targets.get(name)
            self.shape = "rating" if self._own.shapes[name] == "rating" else self.shape
        tags = {"Image": suspects.images, "Audio": suspects.sounds, "Text": suspects.texts}
        order = ["Text"] * (self.shape == "spans") + [*tags]
        self._tags = {name: tag for tag in order for name in tags[tag]}
        self._keys = {name: self._key(name, place) for place, name in enumerate(self._tags)}
        self._target = target or next(iter(self._keys.values()), _CELLS)
        self._target += "_" * (self._target == self.control)

    def _key(self, name: str, place: int) -> str:
        """A config names the data as $key, which allows few characters."""
        if self.shape == "spans" and not place and not self._own:
            return TEXT
        is_plain = re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and name not in (
            *_TAKEN,
            self.control,
        )
        return name if is_plain else f"{OURS}input{place}"

    def task(self, suspect: Suspect) -> dict[str, Any]:
        data = dict(self._own.data[suspect.row]) if self._own else {}
        sizes = []
        for name, tag in self._tags.items():
            key = self._keys[name]
            if tag == "Text":
                data[key] = suspect.texts[name]
            elif tag == "Audio":
                data[key] = data.get(key) or self._suspects.sound(suspect.row, name)
            else:
                uri, size = self._suspects.image(suspect.row, name)
                data[key] = data.get(key) or uri
                sizes.append(size)
        size = next(iter(sizes), None)
        data |= {_CELLS: suspect.cells} if self._suspects.cells else {}
        data |= {SIZE: "{}x{}".format(*size)} if size and self.shape == "rectangles" else {}
        kind = regions.TYPES.get(self.shape, self.shape)
        model = {"from_name": self.control, "to_name": self._target, "type": kind}
        context = regions.Context(next(iter(suspect.texts.values()), ""), size)
        cell = suspect.suggestion
        cell = cell[0] if self.shape == "rating" and isinstance(cell, list) else cell
        result = regions.write_cell(cell, self.shape, [], model, context)
        prediction = {"model_version": "labelsieve", "score": suspect.score, "result": result}
        return {"data": data | suspect.notes | {CONTROL: self.control}, "predictions": [prediction]}

    def config(self) -> str:
        view = ElementTree.Element("View")

        def add(tag: str, parent: ElementTree.Element = view, **attributes: str) -> Any:
            return ElementTree.SubElement(parent, tag, attributes)

        for place, (name, tag) in enumerate(self._tags.items()):
            add("Header", value=_inert(name), size="5")
            add(
                tag,
                name=f"{OURS}shown{place}" if place else self._target,
                value=f"${self._keys[name]}",
            )
        if self._suspects.cells:
            add("Table", name=_CELLS if self._tags else self._target, value=f"${_CELLS}")
        tag = _TAGS.get(self.shape, "Choices")
        control = add(tag, name=self.control, toName=self._target)
        names = dict.fromkeys(self._record.kind.tool_names())
        if self.shape == "rating":
            given = self._record.labels.given[self._record.codes >= 0]
            control.set("maxRating", str(max(_STARS, *map(int, given))))
        elif self.shape == "number":
            control.set("step", "any")
        else:
            if tag == "Choices":
                control.set("choice", "multiple" if self.shape == "choices" else "single-radio")
            for name in names:
                alias = {"alias": name} if _inert(name) != name else {}
                add("Choice" if tag == "Choices" else "Label", control, value=_inert(name), **alias)
        drop = add("Choices", name=DROP_CONTROL, toName=self._target, choice="multiple")
        add("Choice", drop, value="No label fits: drop this row")
        add("Header", value="The label was", size="5")
        for note in (OURS + "given", OURS + "reason"):
            add("Text", name=note, value=f"${note}")
        ElementTree.indent(view)
        return ElementTree.tostring(view, "unicode") + "\n"


def _inert(text: str) -> str:
    """In a config, $ starts a variable; and XML holds no control characters."""
    return re.sub(r"[\x00-\x1f]", " ", text).replace("$", "\u200b$\u200b")
