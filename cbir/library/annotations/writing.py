"""Check values, and store them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cbir.errors import ArgumentError
from cbir.learn.settings import Kind
from cbir.library.annotations import numbers
from cbir.library.annotations.export import Annotation
from cbir.library.annotations.sheets import text
from cbir.library.annotations.spelling import case_clashes
from cbir.library.annotations.tables import Entry
from cbir.store import annotations
from cbir.store.annotations import Value
from cbir.store.shard_connections import ShardConnections
from cbir.util.paths import as_path


@dataclass
class Written:
    """How many values each field received, and what was left out."""

    fields: dict[str, int] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    conflicts: list[list[Annotation]] = field(default_factory=list)
    """Groups of identical pictures that were given different values."""
    unknown: int = 0
    """Rows about pictures that this library does not have."""
    skipped_columns: list[str] = field(default_factory=list)
    unread: dict[Path, str] = field(default_factory=dict)
    """Files whose metadata could not be used, and why."""
    encoding: str = ""
    case_clashes: dict[str, str] = field(default_factory=dict)
    """Each new label that differs only by case from another in its field, and that other."""


def as_cell(value: Value) -> str | float:
    return value if isinstance(value, str) else float(value)


def checked(value: Value, field: str, kind: Kind) -> Value:
    cell = as_cell(value)
    if kind != "score":
        if not (name := text(cell)):
            raise ArgumentError(f"a {kind.removesuffix('s')} cannot be empty")
        name = " ".join(name.split()) if kind == "keywords" else name
        return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    try:
        number = numbers.Column([], "", None).number(cell)
        if not math.isfinite(number):
            raise ValueError("is not a number")
    except ValueError as error:
        raise ArgumentError(f'the {field} "{value}" {error}') from error
    return number


def write(
    connections: ShardConnections, entries: Sequence[Entry], kinds: Mapping[str, Kind]
) -> Written:
    by_field: dict[str, dict[bytes, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry, picture in zip(
        entries, connections.pictures_of([e.file for e in entries]), strict=True
    ):
        by_field[entry.field][picture].append(entry)
    written = Written()
    for name, by_picture in by_field.items():
        agreed: dict[bytes, Any] = {}
        held = connections.values(name) if kinds[name] == "keywords" else {}
        for picture, said in by_picture.items():
            if kinds[name] == "keywords":  # they add up, and so never conflict
                new = (checked(entry.value, name, "keywords") for entry in said)
                agreed[picture] = {*held.get(picture, ()), *new}
            elif len({entry.value for entry in said}) == 1:
                agreed[picture] = said[0].value
            else:
                rows = [Annotation(as_path(e.file.path), name, e.value, kinds[name]) for e in said]
                written.conflicts.append(rows)
        before = connections.labels(name)
        connections.change(name, kinds[name], agreed, annotations.set_values)
        written.case_clashes |= case_clashes(before, connections.labels(name))
        written.fields[name], written.kinds[name] = len(agreed), kinds[name]
    return written
