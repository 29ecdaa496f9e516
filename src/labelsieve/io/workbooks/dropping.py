"""Deleting a sheet's rows as a spreadsheet does: everything that refers to cells follows them."""

from collections.abc import Collection

from openpyxl.formula.translate import TranslatorError
from openpyxl.utils import range_boundaries

from labelsieve._utils.errors import InputError
from labelsieve.io.workbooks.cells import Cells, is_row_by_row, spell_out_shared
from labelsieve.io.workbooks.package import Element, Package, remove, tag
from labelsieve.io.workbooks.references import LAST_ROW, Deletion, Unkeepable, filled

# Rules hold formulas that are written for their first cell, and stand for all of their cells.
_RULES = ("{*}conditionalFormatting", "{*}dataValidation")
_RULE_FORMULAS = ("{*}formula", "{*}formula1", "{*}formula2", "{*}f")
_TABLE_FORMULAS = ("calculatedColumnFormula", "totalsRowFormula")
_FORMULA_ATTRIBUTES = ("location", "textlink", "fmlaLink", "fmlaRange")
_ANCHORED = ("table", "comments", "threadedComment", "drawing", "pivotTable", "ctrlProp")
_CHARTS = ("chart", "chartEx")
# Excel rejects these lists when they are empty.
_LISTS = (
    *("mergeCells", "hyperlinks", "dataValidations", "conditionalFormattings", "ignoredErrors"),
    *("protectedRanges", "sparklines"),
)
_NAMED = 5


def drop_rows(package: Package, sheet: str, rows: Collection[int]) -> None:
    """Rows count from 1. Refuses if any formula cannot be kept right."""
    dropping = _Dropping(package, Deletion(sheet, rows, list(package.sheets)))
    for name, part in package.sheets.items():
        if part:
            dropping.sheet(name, part)
    dropping.book()
    if faults := dropping.faults:
        more = f"; and {len(faults) - _NAMED:,} more" if len(faults) > _NAMED else ""
        raise InputError(
            f"Dropping these rows would break the workbook: {'; '.join(faults[:_NAMED])}{more}. "
            "Change that or keep the rows, or write only the values, to a .csv file."
        )


class _Dropping:
    def __init__(self, package: Package, deletion: Deletion) -> None:
        self.package, self.deletion = package, deletion
        self.faults: list[str] = []

    def sheet(self, name: str, part: str) -> None:
        root, is_audited = self.package.open(part), name == self.deletion.sheet
        spell_out_shared(root, lambda first: is_audited or "!" in first.text)
        if (rows := root.find("{*}sheetData")) is not None:
            if is_audited:
                self._delete(Cells(root))
            for formula in rows.iter("{*}f"):
                cell = formula.getparent()
                self._formula(formula, f"the formula in {name}!{cell.get('r')}", name)
            if is_audited:
                self._renumber(rows)
        for child in [child for child in root if child is not rows]:
            for rule in list(child.iter(*_RULES)):
                self._rule(rule, name)
            for line in list(child.iter("{*}sparkline")):
                self._sparkline(line, name)
            self._follow(child, name)
        for other, kind in self.package.reachable(part).items():
            if kind in _CHARTS:
                self._chart(self.package.open(other), name)
            elif kind in _ANCHORED:
                self._follow(self.package.open(other), name)
            elif kind == "vmlDrawing" and is_audited:
                self._note_boxes(self.package.open(other))

    def book(self) -> None:
        names = list(self.package.sheets)
        for name in self.package.open(self.package.book).iter("{*}definedName"):
            home = names[int(name.get("localSheetId"))] if name.get("localSheetId") else None
            # A name's relative rows count from the cell that uses it.
            self._formula(name, f"the name {name.get('name')}", home, offset=0)
        for _, kind, part in self.package.links(self.package.book):
            if kind == "pivotCacheDefinition":
                cache = self.package.open(part)
                cache.set("refreshOnLoad", "1")
                for source in cache.iter("{*}worksheetSource", "{*}rangeSet"):
                    if source.get("sheet") == self.deletion.sheet and source.get("ref"):
                        source.set("ref", self.deletion.area(source.get("ref")) or "A1")

    def _delete(self, cells: Cells) -> None:
        for merged in cells.root.iter("{*}mergeCell"):  # whose value is in its first cell
            column, top, _, bottom = range_boundaries(merged.get("ref"))
            if top < (kept := self.deletion.next_kept(top)) <= bottom:
                cells.move(top, kept, column)
        for formula in list(cells.root.iterfind("{*}sheetData/*/*/{*}f[@ref]")):
            _, top, _, bottom = range_boundaries(formula.get("ref"))
            gone = [row in self.deletion for row in range(top, bottom + 1)]
            if any(gone) and not all(gone):
                if not is_row_by_row(formula.text or "(", top, bottom):
                    place = f"{self.deletion.sheet}!{formula.get('ref')}"
                    self.faults.append(f"the array formula in {place} would lose some of its cells")
                elif gone[0]:
                    cells.hand_down(formula, self.deletion.next_kept(top))
        for number, row in cells.rows.items():
            if number in self.deletion:
                remove(row)

    def _renumber(self, rows: Element) -> None:
        for row in rows:
            old = row.get("r")
            if (new := str(self.deletion.row(int(old)))) != old:
                row.set("r", new)
                for cell in row.iterfind("{*}c"):
                    cell.set("r", cell.get("r").removesuffix(old) + new)
        for formula in rows.iterfind("*/*/{*}f[@ref]"):
            for name in {"ref", "r1", "r2"} & set(formula.attrib):  # r1, r2: a data table's inputs
                formula.set(name, self.deletion.area(formula.get(name)) or formula.get(name))

    def _rewritten(self, text: str, what: str, home: str | None, offset: int | None = None) -> str:
        try:
            return self.deletion.formula(text, home, offset)
        except Unkeepable as reason:
            self.faults.append(f"{what} (={text[:80]}) {reason}")
            return text

    def _formula(
        self, held: Element, what: str, home: str | None, offset: int | None = None
    ) -> None:
        if held.text:
            held.text = self._rewritten(held.text, what, home, offset)

    def _rule(self, rule: Element, home: str) -> None:
        areas = (rule.get("sqref") or rule.findtext("{*}sqref") or "A1").split()
        what = f"the rule for {home}!{areas[0]}"
        spans = [(top or 1, end or LAST_ROW) for _, top, _, end in map(range_boundaries, areas)]
        top, bottom = min(top for top, _ in spans), max(end for _, end in spans)
        offset = None
        if home == self.deletion.sheet:
            pairs = zip(spans, map(self.deletion.area, areas), strict=True)
            if not (kept := [first for (first, _), left in pairs if left]):
                return
            offset = self.deletion.row(min(kept)) - top if bottom > top else None
        for formula in (one for one in rule.iter(*_RULE_FORMULAS) if one.text):
            old = formula.text
            self._formula(formula, what, home, offset)
            if offset is None and bottom > top and not self._holds_below(old, home, bottom - top):
                self.faults.append(f"{what} (={old[:80]}) reads {self.deletion.sheet} row by row")
        for limit in rule.iterfind(".//{*}cfvo[@val]"):
            limit.set("val", self._rewritten(limit.get("val"), what, home))

    def _holds_below(self, formula: str, home: str, rows: int) -> bool:
        """Whether another sheet's rule, once rewritten, is also right for its last row."""
        if "!" not in formula:
            return True
        try:
            new, last = (self.deletion.formula(f, home) for f in (formula, filled(formula, rows)))
            return filled(new, rows) == last
        except (Unkeepable, TranslatorError):
            return False

    def _sparkline(self, line: Element, home: str) -> None:
        place = line.findtext("{*}sqref")
        if home != self.deletion.sheet or self.deletion.area(place):
            for formula in line.iter("{*}f"):
                self._formula(formula, f"the sparkline in {home}!{place}", home)

    def _chart(self, chart: Element, home: str) -> None:
        for formula in list(chart.iter("{*}f", "{*}sqref")):
            old = formula.text
            self._formula(formula, f"a chart on {home}", None)
            if formula.text != old:  # its copy of the values is read afresh
                for cache in list(formula.itersiblings("{*}numCache", "{*}strCache")):
                    remove(cache)

    def _follow(self, part: Element, home: str) -> None:
        """Whatever else is tied to cells: tables, filters, links, merged cells, notes, drawings."""
        for element in list(part.iter("{*}*")):
            for name in _FORMULA_ATTRIBUTES:
                if element.get(name) and not self._is_gone(element, home):
                    what = f"the link at {home}!{element.get('ref', '')}".rstrip("!")
                    element.set(name, self._rewritten(element.get(name), what, home))
            if tag(element) in _TABLE_FORMULAS:
                self._formula(element, f"the table {part.get('displayName')}", home, offset=0)
            if home == self.deletion.sheet:
                self._move(element)

    def _is_gone(self, element: Element, home: str) -> bool:
        return home == self.deletion.sheet and not self.deletion.area(element.get("ref", "A:A"))

    def _move(self, element: Element) -> None:
        name = tag(element)
        if name == "row":  # of a drawing's corner, from 0
            element.text = str(self.deletion.row(int(element.text) + 1) - 1)
        elif name == "brk" and tag(element.getparent()) == "rowBreaks":
            element.set("id", str(self.deletion.row(int(element.get("id")) + 1) - 1))
        elif name == "sqref":
            element.text = self._areas(element.text)
            if not element.text:
                _discard(element.getparent())
        elif name != "selection":
            for key in {"ref", "sqref"} & set(element.attrib):
                element.set(key, areas := self._areas(element.get(key)))
                ends = areas.split(":")
                if not areas or (name == "mergeCell" and ends[0] == ends[-1]):
                    if element.getparent() is None or name == "location":
                        self.faults.append(f"a table on {self.deletion.sheet} would lose every row")
                    else:
                        _discard(element)

    def _areas(self, areas: str) -> str:
        return " ".join(filter(None, map(self.deletion.area, areas.split())))

    def _note_boxes(self, drawing: Element) -> None:
        """The boxes in which notes appear. Their rows count from 0."""
        for shape in list(drawing.iter("{*}ClientData")):
            if (row := shape.find("{*}Row")) is None:
                continue
            if (old := int(row.text) + 1) in self.deletion:
                remove(shape.getparent())
                continue
            row.text = str(self.deletion.row(old) - 1)
            for anchor in shape.iterfind("{*}Anchor"):  # column, offset, row, offset; twice
                numbers, up = list(map(int, anchor.text.split(","))), old - self.deletion.row(old)
                numbers[2::4] = [max(0, number - up) for number in numbers[2::4]]
                anchor.text = ", ".join(map(str, numbers))


def _discard(element: Element) -> None:
    if (parent := element.getparent()) is None:
        return
    parent.remove(element)
    if parent.get("count"):
        parent.set("count", str(len(parent)))
    name = tag(parent)
    if name == "sparklines" and not len(parent):
        _discard(parent.getparent())
    elif not len(parent) and name in (*_LISTS, "sparklineGroups", "ext", "extLst"):
        _discard(parent)
