"""Users' text stays text, in a terminal and in a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path

# Control characters, the marks that reorder a line, and bytes that were not text at all.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r\n])")
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")


def printable(text: object) -> str:
    """Return `text` with anything that a terminal would act on written as an escape."""
    return _UNPRINTABLE.sub(_escape, str(text))


def _escape(match: re.Match[str]) -> str:
    stray_byte = "\udc80" <= match[0] <= "\udcff"
    return f"\\x{ord(match[0]) - 0xDC00:02x}" if stray_byte else ascii(match[0])[1:-1]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def defuse(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run. Numbers are left alone."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def as_csv(rows: Iterable[Iterable[object]], show: Callable[[object], str] = str) -> str:
    """Write rows as CSV, with all text defused."""
    cells = ([defuse(show(c)) if isinstance(c, str | Path) else c for c in row] for row in rows)
    csv.writer(text := io.StringIO()).writerows(cells)
    return text.getvalue()


def restore(cell: str) -> str:
    """Undo `defuse`."""
    return cell[1:] if cell.startswith("'") and defuse(cell[1:]) == cell else cell


def megabytes(size: int) -> int:
    """Round up, so that a small file is not nothing."""
    return math.ceil(size / 1e6)


def contents(kind: str) -> str:
    """Say what a field of this kind holds."""
    return f"{kind.removesuffix('s')}s"
