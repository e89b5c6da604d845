"""Read a CSV, TSV or workbook into a header and numbered rows."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cbir.errors import ArgumentError
from cbir.library.annotations.workbooks import Cell as Cell
from cbir.library.annotations.workbooks import Row, read_workbook
from cbir.util.open_libraries import open_other
from cbir.util.text import restore

MAX_BYTES = 200_000_000
PATH_HEADINGS = ("path", "filepath", "imagepath", "file", "filename", "image", "photo", "name")
_WORKBOOK_MAGIC = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_DELIMITERS = ",;\t|"
# A short table gives a detector too little to tell the legacy code pages apart.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_LINES_ABOVE_HEADER = 100
_FORMULA_ERRORS = frozenset(
    {"#CALC!", "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"}
)


@dataclass(frozen=True)
class Sheet:
    headings: list[str]
    path_column: int
    rows: list[Row]
    delimiter: str = ""
    encoding: str = ""


def read_sheet(path: Path, encoding: str | None, sheet: str | None) -> Sheet:
    try:
        with open_other(path) as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ArgumentError(f"{path}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise ArgumentError(f"{path}: a table may have up to {MAX_BYTES // 10**6} MB")
    is_workbook = data.startswith(_WORKBOOK_MAGIC)
    found = _workbook(path, data, sheet) if is_workbook else _text(path, data, encoding)
    if found is None:
        raise ArgumentError(f'{path}: no header row has a "path" column and another beside it')
    _refuse_failed_formulas(path, found)
    return found


def _refuse_failed_formulas(path: Path, sheet: Sheet) -> None:
    """Such a cell is neither a label nor a sign that there is no value."""
    for line, cells in sheet.rows:
        if failed := _FORMULA_ERRORS.intersection(cells):
            raise ArgumentError(
                f'{path}, line {line}: "{min(failed)}" is what a formula gives when it fails. '
                "Mend or clear the cell. Nothing was imported."
            )


def _text(path: Path, data: bytes, encoding: str | None) -> Sheet | None:
    import charset_normalizer
    import clevercsv

    candidates = [encoding] if encoding else _ENCODINGS
    decoded = charset_normalizer.from_bytes(data, cp_isolation=candidates, threshold=1.0).best()
    if decoded is None:
        tried = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise ArgumentError(f"{path}: not text in {tried}. Name its encoding with --encoding.")
    lines = io.StringIO(str(decoded), newline="").readlines()
    starts = (re.split(f"[{_DELIMITERS}]", line) for line in lines[:_LINES_ABOVE_HEADER])
    top = next((n for n, cells in enumerate(starts) if _path_column(cells) is not None), None)
    if top is None:
        return None
    dialect = clevercsv.Sniffer().sniff(lines[top], list(_DELIMITERS))
    delimiter = (dialect and dialect.delimiter) or ","
    reader = csv.reader(lines[top:], delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    line = top + 1
    try:
        for cells in reader:
            rows.append((line, list(map(restore, cells))))
            line = top + reader.line_num + 1
    except csv.Error as error:
        raise ArgumentError(f"{path}, line {line}: {error}; is a quote left open?") from error
    if (
        rows[-1][1]
        and "".join(lines[rows[-1][0] - 1 :]).count('"') % 2
        and "\n" in str(rows[-1][1][-1])
    ):
        raise ArgumentError(f"{path}, line {rows[-1][0]}: a quote is left open")
    return _under_header(rows, delimiter, decoded.encoding)


def _workbook(path: Path, data: bytes, name: str | None) -> Sheet | None:
    try:
        pages = read_workbook(data, name)
    except ValueError as error:
        raise ArgumentError(f"{path}: cannot read the workbook: {error}") from error
    sheets = {title: sheet for title, rows in pages.items() if (sheet := _under_header(rows))}
    if len(sheets) > 1:
        raise ArgumentError(f"{path}: choose one of its sheets with --sheet: {', '.join(sheets)}")
    return next(iter(sheets.values()), None)


def _under_header(rows: list[Row], delimiter: str = "", encoding: str = "") -> Sheet | None:
    for place, (_, header) in enumerate(rows[:_LINES_ABOVE_HEADER]):
        if (column := _path_column(header)) is not None:
            body = [row for row in rows[place + 1 :] if row[1] != header and any(map(text, row[1]))]
            return Sheet(list(map(text, header)), column, body, delimiter, encoding)
    return None


def _path_column(header: Iterable[Cell]) -> int | None:
    names = [re.sub(r"[\W_]", "", text(cell)).lower() for cell in header]
    found = (names.index(heading) for heading in PATH_HEADINGS if heading in names)
    return next(found, None) if sum(map(bool, names)) > 1 else None


def text(cell: Cell) -> str:
    """Return a cell as it looks in a spreadsheet, without the space around it."""
    return cell.strip() if isinstance(cell, str) else f"{cell:.15g}"
