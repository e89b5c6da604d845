"""What an experiment produces."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cbir.errors import ArgumentError

Table = list[dict[str, Any]]


class NotEnoughDataError(ArgumentError):
    """The library lacks what a report needs. `report all` leaves that report out."""


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes
    svg: bytes


@dataclass
class Report:
    name: str
    title: str
    conclusions: list[str] = field(default_factory=list)
    figures: list[Picture] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    """Raw results, each saved as CSV."""
    shown: dict[str, Table] = field(default_factory=dict)
    """Short tables for the page, by caption."""
    settings: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Written:
    index: Path
    conclusions: dict[str, list[str]]
    left_out: dict[str, str]
    """The reports that could not be made, and why."""


def where(table: Table, **wanted: object) -> Table:
    return [row for row in table if all(row[key] == value for key, value in wanted.items())]


def column(table: Table, name: str) -> list[Any]:
    return [row[name] for row in table]


def distinct(table: Table, name: str) -> list[Any]:
    return list(dict.fromkeys(column(table, name)))


def mean(table: Table, name: str, **wanted: object) -> float:
    """Return the mean of a column, over the rows that have the `wanted` values."""
    values = column(where(table, **wanted), name)
    return float(sum(values) / len(values))


def versus(ours: float, theirs: float, fewer: str = "fewer", more: str = "more") -> str:
    """Say how two amounts compare, whichever way it goes: "3.2x fewer"."""
    ratio = max(ours, theirs) / max(min(ours, theirs), 1e-300)
    if ratio >= 20:
        decimals = 0
    elif ratio >= 2:
        decimals = 1
    else:
        decimals = 2
    return f"{ratio:,.{decimals}f}x {fewer if ours <= theirs else more}"
