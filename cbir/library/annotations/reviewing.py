"""What a user decides on looking over values and predictions: accept, confirm or remove them."""

from collections.abc import Mapping, Sequence

from cbir.errors import ArgumentError
from cbir.library.annotations.fields import find_field
from cbir.library.annotations.keywords import accept_keywords
from cbir.library.annotations.writing import checked
from cbir.store import annotations
from cbir.store.annotations import Value
from cbir.store.files import File
from cbir.store.shard_connections import ShardConnections

_ROUNDING = 1e-12  # format 1 saved some unanimous votes a hair under 1


def accept(
    connections: ShardConnections,
    field: str | None,
    records: Sequence[File] | None,
    min_confidence: float,
) -> int:
    """Accept the predictions for these files, or for all."""
    _, name, kind, _ = find_field(connections.fields(), field)
    if kind == "score" and min_confidence:
        raise ArgumentError(
            f'the field "{name}" holds scores, which have no confidence. '
            "Name the files to accept, or leave out --min-confidence."
        )
    chosen = None if records is None else set(connections.pictures_of(records))
    if kind == "keywords":
        return accept_keywords(connections, name, chosen, min_confidence)
    given, predictions = connections.values(name), connections.values(name, annotations.predicted)
    values = {
        picture: value
        for picture, (value, confidence) in predictions.items()
        if picture not in given and (chosen is None or picture in chosen)
        if kind == "score" or confidence >= min_confidence - _ROUNDING
    }
    connections.change(name, kind, values, annotations.set_values)
    return len(values)


def confirm(
    connections: ShardConnections, field: str | None, records: Sequence[File], undo: bool
) -> int:
    _, name, kind, _ = find_field(connections.fields(), field)
    held = connections.values(name, annotations.confirmed if undo else annotations.given)
    pictures = held.keys() & connections.pictures_of(records)
    if not pictures and not undo:
        raise ArgumentError(f'none of these photos has a value in "{name}" to confirm')
    values = {picture: None if undo else held[picture] for picture in pictures}
    connections.change(name, kind, values, annotations.set_confirmed)
    return len(values)


def update_confirmed(
    connections: ShardConnections, field: str, values: Mapping[int, Value | None]
) -> dict[int, Value | None]:
    _, name, kind, _ = find_field(connections.fields(), field)
    pictures = dict(zip(values, connections.pictures_of(connections.by_id(values)), strict=True))
    before = connections.values(name, annotations.confirmed)
    new = {
        pictures[number]: None if value is None else checked(value, name, kind)
        for number, value in values.items()
    }
    connections.change(name, kind, new, annotations.set_confirmed)
    return {number: before.get(picture) for number, picture in pictures.items()}


def remove(
    connections: ShardConnections,
    field: str | None,
    records: Sequence[File],
    only_predictions: bool,
) -> int:
    _, name, kind, _ = find_field(connections.fields(), field)
    pictures = dict.fromkeys(connections.pictures_of(records))
    removed = len(pictures.keys() & connections.values(name, annotations.predicted))
    connections.change(name, kind, pictures, annotations.delete_predictions)
    if not only_predictions:
        removed += len(pictures.keys() & connections.values(name))
        connections.change(name, kind, pictures, annotations.delete_values)
    return removed
