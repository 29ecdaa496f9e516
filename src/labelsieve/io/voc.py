"""Pascal VOC folders: an XML file for each image, beside it or in Annotations."""

from collections.abc import Collection
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from lxml import etree

from labelsieve._utils.errors import InputError
from labelsieve.io import boxes
from labelsieve.io.boxes import ENTRY, Box, new_box, place_of
from labelsieve.io.folders import visible_files
from labelsieve.io.images import SUFFIXES
from labelsieve.io.tables import Changes, Table

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_BLANK = (
    "<object><name/><pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>"
    "<bndbox><xmin/><ymin/><xmax/><ymax/></bndbox></object>"
)


class Voc:
    def read(self, path: Path) -> Table | None:
        names = sorted(visible_files(path)) if path.is_dir() else []
        files = [name for name in names if name.lower().endswith(".xml")]
        if not any(_parsed(path / file) is not None for file in files[:20]):
            return None
        pictures: dict[str, list[str]] = {}
        for name in names:
            if name.lower().endswith(SUFFIXES):
                pictures.setdefault(Path(name).stem, []).append(name)
        images, labels, stated, damaged = [], list[Any](), [], {}
        for row, file in enumerate(files):
            root = _parsed(path / file)
            named = "" if root is None else root.findtext("filename", "").replace("\\", "/")
            found = pictures.get(Path(file).stem) or pictures.get(Path(named).stem, [named])
            images.append(max(found, key=lambda image: _nearness(image, file)))
            if root is None:
                damaged[row] = file
            labels.append(
                root if root is None else [*starmap(_box, enumerate(root.findall("object")))]
            )
            sides = [root.findtext(f"size/{s}", "") for s in ("width", "height")] if named else "  "
            stated.append(tuple(int(side) if side.isdecimal() else 0 for side in sides))
        notes = boxes.damage_notes(damaged) + boxes.size_notes([path / i for i in images], stated)
        homes, every = {Path(image).parent for image in images}, {*chain(*pictures.values())}
        notes += boxes.left_out_notes(
            sorted(i for i in every - {*images} if Path(i).parent in homes)
        )
        frame, read = boxes.frame_of(files, images, labels), tuple(path / file for file in files)
        return Table(frame, path, "voc", tuple(notes), files=read)

    def write(self, table: Table, path: Path, changes: Changes, drop: Collection[int]) -> list[str]:
        home, frame = table.path, table.frame
        lists = [n for n in visible_files(home) if "ImageSets/" in n and n.endswith(".txt")]
        boxes.copy_without(table, path, frame["id"].tolist(), drop, lists)
        for row, label in changes.get("label", {}).items():
            file = frame["id"][row]
            if (root := _parsed(home / file)) is None:
                raise InputError(f"{file} is damaged, so it can take no boxes. Mend or drop it.")
            _edit(root, label)
            old, tree = (home / file).read_bytes(), root.getroottree()
            declared, encoding = b"<?xml" in old[:8], tree.docinfo.encoding
            new = etree.tostring(tree, encoding=encoding, xml_declaration=declared)
            new += b"\n" * old.endswith(b"\n")
            (path / file).write_bytes(new.replace(b"\n", b"\r\n") if b"\r\n" in old else new)
        return []


def _parsed(file: Path) -> Any:
    """None if it is damaged, or other XML."""
    try:
        root = etree.fromstring(file.read_bytes(), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError:
        return None
    return root if root.tag == "annotation" else None


def _nearness(image: str, file: str) -> tuple[int, bool]:
    """Splits repeat names, and so do the masks in SegmentationClass."""
    shared = set(Path(image).parent.parts) & set(Path(file).parent.parts)
    return len(shared), "Segmentation" not in image


def _box(entry: int, element: Any) -> Box:
    """A damaged one has only its entry."""
    try:
        edges = (float(element.findtext(f"bndbox/{edge}")) for edge in _EDGES)
        left, top, right, bottom = (int(edge) if edge.is_integer() else edge for edge in edges)
        place = left, top, round(right - left, 6), round(bottom - top, 6)
        return new_box(element.findtext("name").strip(), place, **{ENTRY: entry})
    except (AttributeError, TypeError, ValueError):
        return {ENTRY: entry}


def _edit(root: Any, label: list[Box]) -> None:
    elements, last = dict(enumerate(root.findall("object"))), root[-1].tail if len(root) else None
    for box in label:
        if ENTRY in box:
            element = elements.pop(box[ENTRY])
            was = _box(box[ENTRY], element)
        else:
            element, was = etree.fromstring(_BLANK), new_box(None, [None] * 4)
            if root.text and root.text.isspace():
                root[-1].tail = root.text
                etree.indent(element, root.text.lstrip("\n"), level=1)
            root.append(element)
        if was["class"] != box["class"]:
            element.find("name").text = str(box["class"])
        if place_of(was) != place_of(box):
            x, y, w, h = place_of(box)
            for edge, value in zip(_EDGES, (x, y, x + w, y + h), strict=True):
                element.find(f"bndbox/{edge}").text = f"{value:.10g}"
    for element in elements.values():
        root.remove(element)
    if len(root):
        root[-1].tail = last
