"""A workbook as the archive of XML parts that it is. A part that is not opened stays as it was."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import etree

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
            self._opened[part] = self._parse(part)
        return self._opened[part]

    def has_formulas(self, part: str) -> bool:
        return bool(part and re.search(rb"[<:]f[ >]", self._archive.read(part)))

    def links(self, part: str) -> Iterator[tuple[str, str, str]]:
        """The id, kind and part of whatever a part refers to."""
        folder = posixpath.dirname(part)
        for link in self._parse(_links_of(part)) if _links_of(part) in self._names else ():
            path = posixpath.normpath(posixpath.join("/", folder, link.get("Target"))).lstrip("/")
            if path in self._names:
                yield link.get("Id"), posixpath.basename(link.get("Type")), path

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
        for part, attribute in ((_TYPES, "PartName"), (_links_of(self.book), "Target")):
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

    def _parse(self, part: str) -> Element:
        is_vml = part.endswith(".vml")  # which Excel writes with unclosed tags
        parser = etree.XMLParser(resolve_entities=False, huge_tree=True, recover=is_vml)
        return etree.fromstring(self._archive.read(part), parser)


def _links_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")
