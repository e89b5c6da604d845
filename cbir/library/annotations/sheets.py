"""Read a CSV, TSV or workbook into a header and numbered rows."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile
from pathlib import Path

from cbir.errors import ArgumentError
from cbir.library.annotations.workbooks import Cell as Cell
from cbir.library.annotations.workbooks import Row, read_workbook
from cbir.util.open_libraries import open_other
from cbir.util.text import restore

MAX_BYTES = 200_000_000
PATH_HEADINGS = ("path", "filepath", "imagepath", "file", "filename", "image", "photo", "name")
_WORKBOOK_MAGIC = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_DELIMITERS = "\t;|,"  # a tie goes to the earlier, since commas are common inside headings
_SEPARATOR = re.compile(f"[{_DELIMITERS}\r\n]")
_QUOTED_CELL = re.compile(f'(?:^|(?<=[{_DELIMITERS}])) *"(?:[^"]|"")*+"')
# A short table gives a detector too little to tell the legacy code pages apart.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_LINES_ABOVE_HEADER = 100  # room for titles and notes; more might take a row of data for the header
_ROWS_SAMPLED = 20_000
Likeness = Callable[[str], int]
_MOST_HEADER_LINES = 20  # quoted headings may hold line breaks; more would only be more to scan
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


def read_table(path: Path) -> bytes:
    try:
        with open_other(path) as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ArgumentError(f"{path}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise ArgumentError(f"{path}: a table may have up to {MAX_BYTES // 10**6} MB")
    return data


def parse_sheet(
    path: Path, data: bytes, encoding: str | None, sheet: str | None, likeness: Likeness
) -> Sheet:
    is_workbook = data.startswith(_WORKBOOK_MAGIC)
    found = (
        _workbook(path, data, sheet, likeness)
        if is_workbook
        else _text(path, data, encoding, likeness)
    )
    if found is None:
        raise ArgumentError(
            f'{path}: no column names indexed images, and no header row has a "path" column '
            "and another beside it"
        )
    if "picture" not in found.headings:  # in an export, any label is what a user gave
        _refuse_failed_formulas(path, found)
    return found


def _refuse_failed_formulas(path: Path, sheet: Sheet) -> None:
    """Refuse a cell such as #N/A, which is neither a label nor a sign that there is no value."""
    for line, cells in sheet.rows:
        if failed := _FORMULA_ERRORS.intersection(cells):
            raise ArgumentError(
                f'{path}, line {line}: "{min(failed)}" is what a formula gives when it fails. '
                "Mend or clear the cell. Nothing was imported."
            )


def _text(path: Path, data: bytes, encoding: str | None, likeness: Likeness) -> Sheet | None:
    import charset_normalizer

    candidates = [encoding] if encoding else _ENCODINGS
    decoded = charset_normalizer.from_bytes(data, cp_isolation=candidates, threshold=1.0).best()
    if decoded is None:
        tried = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise ArgumentError(f"{path}: not text in {tried}. Name its encoding with --encoding.")
    lines = io.StringIO(str(decoded), newline="").readlines()
    for top in range(min(len(lines), _LINES_ABOVE_HEADER)):
        if delimiter := _header_delimiter(lines[top : top + _MOST_HEADER_LINES]):
            rows = _csv_rows(path, lines, top, delimiter)
            return _under_header(rows, likeness, delimiter, decoded.encoding)
    if delimiter := _naming_delimiter(lines[:: len(lines) // _ROWS_SAMPLED + 1], likeness):
        rows = _csv_rows(path, lines, 0, delimiter)
        return _under_header(rows, likeness, delimiter, decoded.encoding)
    return None


def _naming_delimiter(lines: list[str], likeness: Likeness) -> str | None:
    """Return the delimiter that sets an image's name apart in the most lines, if any does."""

    def names_an_image(line: str, mark: str) -> bool:
        return mark in line and any(likeness(cell.strip().strip('"')) for cell in line.split(mark))

    for marks in (_DELIMITERS, " "):  # spaces also stand in names, so they come last
        counts = {mark: sum(names_an_image(line, mark) for line in lines) for mark in marks}
        if any(counts.values()):
            return max(marks, key=counts.__getitem__)
    return None


def _header_delimiter(lines: list[str]) -> str | None:
    """Return the delimiter that makes a header of the first row in `lines`, if any does.

    If several do, take the one that gives the most columns. Those inside quotes do not count.
    """
    masked = _QUOTED_CELL.sub(lambda cell: _SEPARATOR.sub(" ", cell[0]), "".join(lines))
    line = io.StringIO(masked, newline="").readline()
    fitting = [mark for mark in _DELIMITERS if _path_column(line.split(mark)) is not None]
    return max(fitting, key=line.count, default=None)


def _csv_rows(path: Path, lines: list[str], top: int, delimiter: str) -> list[Row]:
    """Parse `lines` from the header at `top` on. Each row is numbered by its first line."""
    reader = csv.reader(lines[top:], delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    line = top + 1
    try:
        for cells in reader:
            rows.append((line, list(map(restore, cells))))
            line = top + reader.line_num + 1
    except csv.Error as error:
        raise ArgumentError(f"{path}, line {line}: {error}; is a quote left open?") from error
    # An open quote takes the rest of the file into one cell, and the reader does not object.
    last_line, last_cells = rows[-1]
    quotes = "".join(lines[last_line - 1 :]).count('"')
    if last_cells and quotes % 2 == 1 and "\n" in str(last_cells[-1]):
        raise ArgumentError(f"{path}, line {last_line}: a quote is left open")
    return rows


def _workbook(path: Path, data: bytes, name: str | None, likeness: Likeness) -> Sheet | None:
    try:
        pages = read_workbook(data, name)
    except ValueError as error:
        raise ArgumentError(f"{path}: cannot read the workbook: {error}") from error
    sheets = {}
    for title, rows in pages.items():
        if sheet := _under_header(rows, likeness):
            sheets[title] = sheet
    if len(sheets) > 1:
        raise ArgumentError(f"{path}: choose one of its sheets with --sheet: {', '.join(sheets)}")
    return next(iter(sheets.values()), None)


def _under_header(
    rows: list[Row], likeness: Likeness, delimiter: str = "", encoding: str = ""
) -> Sheet | None:
    """Find the header, and keep the rows below it that are neither empty nor a repeat of it."""
    rows = [row for row in rows if any(map(text, row[1]))]
    for place, (_, header) in enumerate(rows[:_LINES_ABOVE_HEADER]):
        if any(likeness(text(cell)) == 2 for cell in header):
            break  # the data has begun
        if (headed := _path_column(header)) is not None:
            body = [row for row in rows[place + 1 :] if row[1] != header]
            column = headed if "picture" in header else _matching_column(body, likeness, headed)
            return Sheet(list(map(text, header)), column or 0, body, delimiter, encoding)
    rows = list(dropwhile(partial(_is_title, likeness), rows))
    column = _matching_column(rows, likeness, None)
    if column is None or len(rows[0][1]) < max(2, column + 1):
        return None
    first = list(map(text, rows[0][1]))
    name = first[column]
    # A heading has no digit and no extension, or it would be the name of an image that we lack.
    if likeness(name) or re.search(r"\d|\.\w{3,4}$", name):
        used = {n for _, cells in rows for n, cell in enumerate(cells[: len(first)]) if text(cell)}
        names = [f"column {n + 1}" if n in used else "" for n in range(len(first))]
        if len(used) == 2:
            names[min(used - {column})] = "label"
        names[column] = "path"
        return Sheet(names, column, rows, delimiter, encoding)
    body = [row for row in rows[1:] if row[1] != rows[0][1]]
    return Sheet(first, column, body, delimiter, encoding)


def _is_title(likeness: Likeness, row: Row) -> bool:
    filled = list(filter(None, map(text, row[1])))
    return len(filled) == 1 and not likeness(filled[0])


def _matching_column(rows: list[Row], likeness: Likeness, headed: int | None) -> int | None:
    """Return the column with the most images' names, or else stems. A heading settles a tie."""
    found: dict[int, list[set[str]]] = defaultdict(lambda: [set(), set(), set()])
    for _, cells in rows[:: len(rows) // _ROWS_SAMPLED + 1]:
        for column, name in enumerate(map(text, cells)):
            found[column][likeness(name)].add(name)
    counts = {column: (len(own[2]), len(own[1])) for column, own in found.items()}
    best = [column for column in counts if counts[column] == max(counts.values()) != (0, 0)]
    if not best or headed in best or (headed in counts and counts[headed][0]):
        return headed
    if len(best) > 1 and not counts[best[0]][0]:
        columns = " and ".join(str(column + 1) for column in best)
        raise ArgumentError(f'columns {columns} could each name the images. Head one "path".')
    return best[0]


def _path_column(header: Iterable[Cell]) -> int | None:
    """Return the column that names the images, if the header has one and another beside it."""
    names = [re.sub(r"[\W_]", "", text(cell)).lower() for cell in header]
    if len(names) - names.count("") < 2:
        return None
    for heading in PATH_HEADINGS:
        if heading in names:
            return names.index(heading)
    return None


def text(cell: Cell) -> str:
    """Return a cell as it looks in a spreadsheet, without the space around it."""
    return cell.strip() if isinstance(cell, str) else f"{cell:.15g}"
