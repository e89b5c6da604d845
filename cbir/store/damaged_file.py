"""Read what is left of a damaged library.

SQLite reaches a row only through its table's tree, so one bad page can hide thousands of good
ones, and a bad first page hides them all. Here each page that holds rows is read by itself, as the
only page of a table in memory, and each row is told by the types of its columns.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from cbir.store.connect import PAGE_BYTES, driver, file_uri

Row = tuple[Any, ...]

_LEAF_OF_A_TABLE = b"\x0d"
_MOST_COLUMNS = 16
_ABSENT = b"absent"  # what a column reads as where the row ends before it
_LETTERS = {int: "i", float: "f", str: "t", bytes: "b", type(None): "n"}
# A row's id stands first. Whole numbers are stored as integers, even in a column of floats.
_SHAPES = {
    "files": "inbtibit[tn]iiit[in]i([tn][tn])?",
    "pictures": "inb",
    "fields": "intt[tn]",
    "annotations": "iii(tn|n[if])",
    "predictions": "iii(tn|n[if])[ifn]",
    "confirmations": "iiit",
    "dismissals": "iiii[in]?",  # a row from an older format lacks the later columns
    "retouches": "iibi",
    "paths": "ib",  # of `folders` or of `excludes`
}
_SHAPE = re.compile("|".join(f"(?P<{table}>{shape})" for table, shape in _SHAPES.items()))
_PYRAMID = re.compile(rb'pixels\{"pyramid": "([\dx,]+)"')


class DamagedFile:
    """The small rows of a damaged file, by table. Each starts with its id."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.pyramid: str | None = None
        with closing(sqlite3.connect(":memory:")) as reader, path.open("rb") as file:
            columns = (f"c{n} DEFAULT x'{_ABSENT.hex()}'" for n in range(_MOST_COLUMNS))
            reader.execute(f"PRAGMA page_size = {PAGE_BYTES}")
            reader.execute(f"CREATE TABLE page ({', '.join(columns)})")
            first_page = reader.serialize()[:PAGE_BYTES]
            while page := file.read(PAGE_BYTES):
                if page.startswith(_LEAF_OF_A_TABLE):
                    self._read_page(first_page + page.ljust(PAGE_BYTES, b"\0"))

    def copy_spaces(self, connection: Connection) -> None:
        """Copy the spaces and their records, which span pages, as far as SQLite can reach them."""
        address = f"{file_uri(self.path)}?immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as source:
            with suppress(sqlite3.DatabaseError):
                source.execute("PRAGMA writable_schema = ON")  # or it refuses a file that is cut
            for table in ("spaces", "chunks"):
                for row in _readable_rows(source, table):
                    insert = f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})"
                    with suppress(sqlite3.IntegrityError):
                        driver(connection).execute(insert, row)

    def _read_page(self, database: bytes) -> None:
        if match := _PYRAMID.search(database):
            self.pyramid = match[1].decode()
        with closing(sqlite3.connect(":memory:")) as reader:
            reader.deserialize(database)
            reader.text_factory = lambda text: text.decode(errors="replace")
            for row in _rows_from_both_ends(reader):
                columns = row[: row.index(_ABSENT)] if _ABSENT in row else row
                match_ = _SHAPE.fullmatch("".join(_LETTERS[type(value)] for value in columns))
                if match_ and match_.lastgroup:
                    self.rows[match_.lastgroup].append(columns)


def _rows_from_both_ends(reader: sqlite3.Connection) -> list[Row]:
    """A scan ends at the first bad row, so what lies beyond is reached from the other end."""
    rows: dict[int, Row] = {}
    for order in ("ASC", "DESC"):
        with suppress(sqlite3.DatabaseError):
            # Only the tables with large rows have text in their first column.
            small = f"SELECT rowid, * FROM page WHERE typeof(c0) != 'text' ORDER BY rowid {order}"
            for row in reader.execute(small):
                rows[row[0]] = row
            break
    return list(rows.values())


def _readable_rows(source: sqlite3.Connection, table: str) -> Iterator[Row]:
    """Ask for each row by its id, so that a bad one costs no other."""
    ids: set[int] = set()
    for route in ("", "NOT INDEXED ORDER BY rowid", "NOT INDEXED ORDER BY rowid DESC"):
        with suppress(sqlite3.DatabaseError):
            for (number,) in source.execute(f"SELECT rowid FROM {table} {route}"):
                ids.add(number)
    for number in sorted(ids):
        with suppress(sqlite3.DatabaseError):
            yield from source.execute(f"SELECT * FROM {table} WHERE rowid = ?", [number]).fetchall()
