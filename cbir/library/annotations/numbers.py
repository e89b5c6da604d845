"""Read a column of numbers, whichever decimal mark it uses."""

import math
import re
from collections.abc import Iterable

from cbir.library.annotations.sheets import Cell

_GROUPING = r"[ '\u2019\u00a0\u202f]"


def _form(mark: str, other_mark: str) -> re.Pattern[str]:
    """Return the pattern of a number with this decimal `mark`. The other may group thousands."""
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other_mark}]|{_GROUPING})\d{{3}})+"
    with_whole_part = rf"(?:{grouped}|\d+)(?:[{mark}]\d*)?"
    only_fraction = rf"[{mark}]\d+"
    exponent = r"[eE][+-]?\d+"
    return re.compile(rf"[+-]?(?:{with_whole_part}|{only_fraction})(?:{exponent})?")


_FORMS = {".": _form(".", ","), ",": _form(",", ".")}


def readings(cell: Cell) -> dict[str, float]:
    """Return what `cell` means under each decimal mark that it can be read with."""
    if not isinstance(cell, str):
        return dict.fromkeys(_FORMS, cell)
    cell = cell.strip().replace("\u2212", "-")
    found = {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(mark, "."))
        for mark, form in _FORMS.items()
        if form.fullmatch(cell)
    }
    return {mark: number for mark, number in found.items() if math.isfinite(number)}


class Column:
    """Reads a column's numbers. An ambiguous one, such as 1.234, follows the others' mark."""

    def __init__(self, cells: Iterable[Cell], delimiter: str, decimal: str | None) -> None:
        certain = {next(iter(found)) for found in map(readings, cells) if len(found) == 1}
        self.decimal = decimal
        self.mark = next(iter(certain)) if len(certain) == 1 else None
        # Semicolons are the separator of locales that write a decimal comma.
        self.point_by_default = not certain and delimiter != ";"

    def number(self, cell: Cell) -> float:
        """Return the value of `cell`, or raise a ValueError that says why it has none."""
        found = readings(cell)
        if not found or (self.decimal and self.decimal not in found):
            raise ValueError("is not a number")
        if self.decimal:
            return found[self.decimal]
        if self.mark and self.mark in found:
            return found[self.mark]
        if len(set(found.values())) == 1 or (self.point_by_default and "," not in str(cell)):
            return next(iter(found.values()))
        raise ValueError(f"could be {found['.']:g} or {found[',']:g}. Say which with --decimal")
