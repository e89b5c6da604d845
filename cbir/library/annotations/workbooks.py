"""Read a workbook's filled cells, at a cost that does not depend on how far apart they lie.

Calamine lays a sheet out as a full rectangle, so one stray cell in a far corner takes gigabytes.
An .xlsx therefore reaches it with the gaps closed, and its values are put back in their places
afterwards. An .ods states its values plainly, and is read here. An .xls has at most 65,536 by
256 cells, and goes to calamine as it is.
"""

import io
import posixpath
import re
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse
from zipfile import BadZipFile, ZipFile

Cell = str | float
Row = tuple[int, list[Cell]]
_Grid = dict[int, dict[int, Cell]]
"""Filled cells by row and then column, both counted from 0."""
_Layout = list[tuple[int, list[int]]]
"""For each row of a sheet whose gaps were closed: where it was, and where its cells were."""

MAX_UNPACKED_BYTES = 1_000_000_000  # a small archive can unpack to more than memory holds
MAX_ODS_CELLS = 20_000_000  # a few bytes of an .ods can repeat a value over the whole sheet

_XLSX_BOOK = "xl/workbook.xml"
_XLSX_TAG = re.compile(rb"<((?:\w+:)?(row|c))(\s[^>]*?)??(/?)>")
_XLSX_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["']""")
_TABLE, _OFFICE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office", "text")
)
_ODS_WHITESPACE = {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}


class _Merge(NamedTuple):
    top: int
    bottom: int
    column: int


def read_workbook(data: bytes, only: str | None) -> dict[str, list[Row]]:
    """Return the filled rows, with their numbers, of every sheet or of the one named `only`.

    Raises ValueError if the workbook cannot be read.
    """
    from python_calamine import CalamineError

    try:
        if not data.startswith(b"PK"):
            return _through_calamine(data, {}, only)
        with ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**6:,} MB")
            if "content.xml" in archive.namelist():
                return _read_ods(archive, only)
            return _through_calamine(*_without_gaps(archive), only)
    except (CalamineError, BadZipFile, ParseError, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(str(error)) from error


def _through_calamine(
    data: bytes, layouts: dict[str, _Layout], only: str | None
) -> dict[str, list[Row]]:
    from python_calamine import CalamineWorkbook

    book, sheets = CalamineWorkbook.from_filelike(io.BytesIO(data)), {}
    for title in [only] if only else book.sheet_names:
        page = book.get_sheet_by_name(title, load_merged_cells=True)
        if layout := layouts.get(title):
            grid = _put_back(page.to_python(skip_empty_area=False, preserve_errors=True), layout)
        elif page.start:
            grid = _in_place(page.iter_rows(preserve_errors=True), page.start[1])
        else:
            grid = {}
        merges = [_Merge(start[0], end[0], start[1]) for start, end in page.merged_cell_ranges]
        sheets[title] = _rows(grid, merges)
    return sheets


def _put_back(rows: Iterable[Sequence[object]], layout: _Layout) -> _Grid:
    """Return the filled cells of a sheet whose gaps were closed, in their original places."""
    return {
        row: _filled(zip(columns, values, strict=False))
        for (row, columns), values in zip(layout, rows, strict=False)
    }


def _in_place(rows: Iterable[Sequence[object]], left: int) -> _Grid:
    """Return the filled cells of `rows`, which start at the top row but at the column `left`."""
    return {
        row: _filled(enumerate(values, left))
        for row, values in enumerate(rows)
        if values.count("") < len(values)
    }


def _filled(values: Iterable[tuple[int, object]]) -> dict[int, Cell]:
    cells = ((column, _cell(value)) for column, value in values)
    return {column: cell for column, cell in cells if _is_filled(cell)}


def _is_filled(cell: Cell) -> bool:
    return not isinstance(cell, str) or cell.strip() != ""


def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return str(getattr(value, "value", value))  # an error such as #N/A has its text there


def _rows(grid: _Grid, merges: list[_Merge]) -> list[Row]:
    """Leave out empty rows, and empty columns but for the first, which may hold row numbers."""
    filled = sorted(row for row, cells in grid.items() if cells)
    # A label that is merged down several rows belongs to them all.
    for top, bottom, column in merges:
        if column in grid.get(top, ()):
            for row in filled[bisect_right(filled, top) : bisect_right(filled, bottom)]:
                grid[row][column] = grid[top][column]
    columns = sorted({0}.union(*grid.values()))
    rows = []
    for row in filled:
        up_to_last = columns[: bisect_right(columns, max(grid[row]))]
        rows.append((row + 1, [grid[row].get(column, "") for column in up_to_last]))
    return rows


def _without_gaps(archive: ZipFile) -> tuple[bytes, dict[str, _Layout]]:
    """Return the workbook with each sheet's gaps closed, and the layouts by sheet name."""
    parts = {name.replace("\\", "/").lower(): archive.read(name) for name in archive.namelist()}
    layouts = {}
    for title, name in _sheet_parts(parts):
        if name in parts:
            parts[name], layouts[title] = _close_gaps(parts[name])
    packed = io.BytesIO()
    with ZipFile(packed, "w") as copy:
        for name, content in parts.items():
            copy.writestr(name, content)
    return packed.getvalue(), layouts


def _sheet_parts(parts: dict[str, bytes]) -> Iterator[tuple[str, str]]:
    """Yield each sheet's title, and the name of the part that holds its cells."""
    book, relations = parts.get(_XLSX_BOOK), parts.get("xl/_rels/workbook.xml.rels")
    if book and relations:
        targets = {each.get("Id"): each.get("Target", "") for each in fromstring(relations)}
        for sheet in fromstring(book).iterfind("{*}sheets/{*}sheet"):
            key = next((value for name, value in sheet.items() if name.endswith("}id")), None)
            name = posixpath.normpath(posixpath.join("/xl", targets.get(key, "")))
            yield sheet.get("name", ""), name.removeprefix("/").lower()


def _close_gaps(sheet: bytes) -> tuple[bytes, _Layout]:
    """Take away the addresses, since a row or cell without one follows the one before it."""
    layout: _Layout = []
    row = column = -1

    def unaddressed(tag: re.Match[bytes]) -> bytes:
        nonlocal row, column
        name, kind, attributes, empty = tag.groups(b"")
        address = _XLSX_ADDRESS.search(attributes)
        if kind == b"row":
            row = int(address[2]) - 1 if address else row + 1
            column = -1
            if not empty:
                layout.append((row, []))
        else:
            column = _column_number(address[1]) if address else column + 1
            if layout and not empty:
                layout[-1][1].append(column)
                if address:  # some writers number only the cells
                    row = int(address[2]) - 1
                    layout[-1] = row, layout[-1][1]
        return b"" if empty else b"<" + name + _XLSX_ADDRESS.sub(b"", attributes) + b">"

    return _XLSX_TAG.sub(unaddressed, sheet), layout


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number - 1


def _read_ods(archive: ZipFile, only: str | None) -> dict[str, list[Row]]:
    sheets: dict[str, list[Row]] = {}
    grid: _Grid = {}
    merges: list[_Merge] = []
    row = count = 0
    with archive.open("content.xml") as content:
        for _, element in iterparse(content):
            if element.tag == f"{_TABLE}table-row":
                repeats = int(element.get(f"{_TABLE}number-rows-repeated", 1))
                for columns, cell, height in _ods_cells(element):
                    count += repeats * len(columns)
                    if count > MAX_ODS_CELLS:
                        raise ValueError(f"it has more than {MAX_ODS_CELLS:,} filled cells")
                    for each in range(row, row + repeats):
                        grid.setdefault(each, {}).update(dict.fromkeys(columns, cell))
                    if height > 1:
                        merges.append(_Merge(row, row + height - 1, columns[0]))
                row += repeats
                element.clear()
            elif element.tag == f"{_TABLE}table":
                sheets[element.get(f"{_TABLE}name", "")] = _rows(grid, merges)
                grid, merges, row = {}, [], 0
    if only and only not in sheets:
        raise ValueError(f'it has no sheet named "{only}"')
    return {only: sheets[only]} if only else sheets


def _ods_cells(row: Element) -> Iterator[tuple[range, Cell, int]]:
    """Yield each filled cell's columns, its value, and the number of rows that it spans."""
    end = 0
    for cell in row:
        start, end = end, end + int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        value = _ods_value(cell)
        if end > start and _is_filled(value):
            yield range(start, end), value, int(cell.get(f"{_TABLE}number-rows-spanned", 1))


def _ods_value(cell: Element) -> Cell:
    if (number := cell.get(f"{_OFFICE}value")) is not None:
        return float(number)
    if (date := cell.get(f"{_OFFICE}date-value")) is not None:
        return date.replace("T", " ")
    if (truth := cell.get(f"{_OFFICE}boolean-value")) is not None:
        return truth.capitalize()
    shown = "\n".join(map(_ods_text, cell.iterfind(f"{_TEXT}p")))
    return cell.get(f"{_OFFICE}string-value") or shown


def _ods_text(element: Element) -> str:
    if element.tag == f"{_TEXT}s":
        return " " * min(int(element.get(f"{_TEXT}c", 1)), 4096)  # no path is longer
    own = _ODS_WHITESPACE.get(element.tag, element.text or "")
    return own + "".join(_ods_text(child) + (child.tail or "") for child in element)
