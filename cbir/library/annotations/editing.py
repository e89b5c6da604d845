"""Change values by image id, or a label wherever it is, in ways that can be taken back."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cbir.errors import ArgumentError, ConflictError
from cbir.learn.settings import Kind
from cbir.library.annotations.fields import find_field
from cbir.library.annotations.keywords import replace_keyword
from cbir.library.annotations.spelling import case_clashes
from cbir.library.annotations.writing import checked
from cbir.store import annotations
from cbir.store.annotations import Value
from cbir.store.shard_connections import ShardConnections
from cbir.util.text import plural

Held = Value | Sequence[str] | None
"""What an image holds in one field: a label, a score, some keywords, or nothing."""


class MergeError(ArgumentError):
    """A rename would merge two labels, and that was not allowed."""


class Renamed(NamedTuple):
    """How many values and saved predictions got the new label."""

    given: int
    predicted: int
    case_clashes: dict[str, str]
    """As in `Written`."""


def update(
    connections: ShardConnections,
    name: str,
    kind: Kind,
    values: Mapping[int, Held],
    expected: Mapping[int, Held],
) -> dict[int, Held]:
    kind = known.kind if (known := connections.fields().get(name)) else kind
    records = connections.by_id(values)
    pictures = dict(zip(values, connections.pictures_of(records), strict=True))
    rows = connections.values_of(file.picture_id for file in records)
    stored = {row: value for row, field, value in rows if field == name}
    before = {n: stored.get(file.picture_id) for n, file in zip(values, records, strict=True)}
    wanted, seen = (
        {number: _as_stored(value, name, kind) for number, value in each.items()}
        for each in (values, expected)
    )
    if len({(pictures[n], wanted[n]) for n in values}) > len(set(pictures.values())):
        raise ArgumentError("identical files share one value, but were given several")
    unseen = {
        number: before[number]
        for number in seen.keys() & values.keys()
        if before[number] not in (seen[number], wanted[number])
    }
    if unseen:
        raise ConflictError(name, unseen)
    new = {pictures[n]: value for n, value in wanted.items() if value is not None}
    connections.change(name, kind, dict.fromkeys(pictures.values()), annotations.delete_values)
    connections.change(name, kind, new, annotations.set_values)
    return before


def _as_stored(value: Held, name: str, kind: Kind) -> Held:
    if value is None:
        return None
    if kind == "keywords":
        words: Sequence[Value] = [value] if isinstance(value, str | float | int) else value
        return tuple(sorted({str(checked(word, name, kind)) for word in words})) or None
    if isinstance(value, Sequence) and not isinstance(value, str):
        raise ArgumentError(f'the field "{name}" holds one {kind} for each photo, not several')
    return checked(value, name, kind)


def holders(connections: ShardConnections, field: str, label: str) -> dict[int, Held]:
    _, name, kind, _ = find_field(connections.fields(), field)
    having = {
        row: value
        for row, value in connections.values_by_row(name).items()
        if label in (value if kind == "keywords" else (value,))
    }
    return {each.id: having[each.picture_id] for each in connections.names(having)}


def rename(
    connections: ShardConnections, field: str | None, old: str, new: str, merge: bool
) -> Renamed:
    _, name, kind, _ = find_field(connections.fields(), field, None if field else "label")
    if kind == "score":
        raise ArgumentError(f'the field "{name}" holds scores, and so has no labels')
    old, new = str(checked(old, name, "label")), str(checked(new, name, kind))
    before = connections.labels(name)
    is_refused = not merge and old != new and {old, new} <= before
    if kind == "keywords":
        if old not in before:
            raise ArgumentError(f'the field "{name}" has no keyword "{old}"')
        if is_refused:
            raise MergeError(f'This merges "{old}" into "{new}", which cannot be undone.')
        given = replace_keyword(connections, name, None, old, new)
        return Renamed(given, 0, case_clashes(before, connections.labels(name)))
    given = list(connections.values(name, agreed=False).values()).count(old)
    predictions = connections.values(name, annotations.predicted).values()
    predicted = [label for label, _ in predictions].count(old)
    if old not in before and not predicted:
        other_case = case_clashes(before, before | {old}).get(old)
        advice = f' Did you mean "{other_case}"?' if other_case else ""
        raise ArgumentError(f'the field "{name}" has no label "{old}".{advice}')
    if is_refused:
        raise MergeError(
            f'This merges {plural(given, "photo")} labelled "{old}" into "{new}", '
            "which cannot be undone."
        )
    for _, connection, stored in connections.having(name):
        annotations.rename_label(connection, stored, old, new)
    return Renamed(given, predicted, case_clashes(before, connections.labels(name)))
