"""A workbook as the archive of XML parts that it is. A part not opened stays as it was.

Saving through openpyxl would lose every formula's stored result, and its `delete_rows` moves no
reference. Excelize leaves charts and notes behind, and points a dropped cell's readers at another.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import etree
from openpyxl.packaging.relationship import get_dependents, get_rels_path

Element = Any  # lxml has no types
_TYPES = "[Content_Types].xml"


def tag(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def new_child(parent: Element, name: str, **attributes: str) -> Element:
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name), attributes)


def remove(element: Element) -> None:
    element.getparent().remove(element)


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._names = archive, set(archive.namelist())
        self._opened: dict[str, Element] = {}
        self.book = next(part for _, kind, part in self.links("") if kind == "officeDocument")
        targets = {key: part for key, _, part in self.links(self.book)}
        self.sheets: dict[str, str] = {}  # each one's part, in the order of the tabs
        for sheet in self.open(self.book).iterfind("{*}sheets/{*}sheet"):
            key = next(value for name, value in sheet.items() if name.endswith("}id"))
            self.sheets[sheet.get("name")] = targets.get(key, "")

    def open(self, part: str) -> Element:
        """The part's root. Changes to it are saved."""
        if part not in self._opened:
            is_vml = part.endswith(".vml")  # which Excel writes with unclosed tags
            parser = etree.XMLParser(resolve_entities=False, huge_tree=True, recover=is_vml)
            self._opened[part] = etree.fromstring(self._archive.read(part), parser)
        return self._opened[part]

    def has_formulas(self, part: str) -> bool:
        return bool(part and re.search(rb"[<:]f[ >]", self._archive.read(part)))

    def links(self, part: str) -> Iterator[tuple[str, str, str]]:
        """The id, kind and part of whatever a part refers to."""
        listed = get_rels_path(part)
        for link in get_dependents(self._archive, listed) if listed in self._names else ():
            if link.target in self._names:
                yield link.Id, link.Type.rpartition("/")[2], link.target

    def reachable(self, part: str) -> dict[str, str]:
        """The kind of each part that belongs to this one, at any depth."""
        found: dict[str, str] = {}
        waiting = [part]
        while waiting:
            for _, kind, other in self.links(waiting.pop()):
                if other not in found:
                    found[other] = kind
                    waiting.append(other)
        return found

    def recalculate_on_opening(self) -> None:
        book = self.open(self.book)
        if (settings := book.find("{*}calcPr")) is None:
            before = ("sheets", "functionGroups", "externalReferences", "definedNames")
            last = [child for child in book if tag(child) in before][-1]
            last.addnext(settings := new_child(book, "calcPr"))
        settings.set("fullCalcOnLoad", "1")
        # An optional list of the cells with formulas. Excel makes it anew, but rejects a wrong one.
        self._names -= {name for name in self._names if name.endswith("/calcChain.xml")}
        for part, attribute in ((_TYPES, "PartName"), (get_rels_path(self.book), "Target")):
            for entry in list(self.open(part)):
                if entry.get(attribute, "").endswith("calcChain.xml"):
                    remove(entry)

    def save(self, path: Path) -> None:
        with zipfile.ZipFile(path, "w") as new:
            for item in self._archive.infolist():
                if (root := self._opened.get(item.filename)) is not None:
                    declared = {"standalone": True} if item.filename[-4:] != ".vml" else {}
                    new.writestr(item, etree.tostring(root, encoding="UTF-8", **declared))
                elif item.filename in self._names:
                    new.writestr(item, self._archive.read(item))
