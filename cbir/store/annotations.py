"""Labels, scores and keywords. They belong to pictures, so they follow a file wherever it goes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, delete, insert, literal, select, update

from cbir.store.schema import annotations, confirmations, dismissals, fields, pictures, predictions
from cbir.store.sql import among, plain_rows

Keywords = tuple[str, ...]
"""Sorted, and never empty. `Animals|Cat` is a path in a hierarchy."""
Value = str | float


class StoredField(NamedTuple):
    id: int
    name: str
    kind: Any
    tuned: dict[str, Any] | None


def all_fields(connection: Connection) -> dict[str, StoredField]:
    rows = connection.execute(select(fields).order_by(fields.c.name))
    return {row.name: StoredField(*row) for row in rows}


def add_field(connection: Connection, name: str, kind: str) -> StoredField:
    connection.execute(insert(fields).values(name=name, kind=kind))
    return all_fields(connection)[name]


def drop_field(connection: Connection, field: StoredField) -> None:
    for table in (annotations, predictions, confirmations):
        connection.execute(delete(table).where(table.c.field_id == field.id))
    connection.execute(delete(fields).where(fields.c.id == field.id))


def save_tuned(connection: Connection, field: StoredField, tuned: dict[str, Any]) -> None:
    connection.execute(update(fields).where(fields.c.id == field.id).values(tuned=tuned))


def given(connection: Connection, field: StoredField) -> dict[int, Any]:
    """Return what the user gave, by picture."""
    values = select(annotations.c.picture_id, annotations.c[_column(field)])
    found = dict(plain_rows(connection, values.where(annotations.c.field_id == field.id)))
    if field.kind == "keywords":
        return {picture: as_keywords(lines) for picture, lines in found.items()}
    return found


def as_keywords(lines: str) -> Keywords:
    return tuple(lines.split("\n"))


def _column(field: StoredField) -> str:
    return "score" if field.kind == "score" else "label"


def predicted(connection: Connection, field: StoredField) -> dict[int, tuple[Any, float | None]]:
    """Return each saved prediction and its confidence, by picture.

    For keywords, the prediction has the confidence of each.
    """
    value = predictions.c[_column(field)]
    values = select(predictions.c.picture_id, value, predictions.c.confidence)
    rows = connection.execute(values.where(predictions.c.field_id == field.id))
    decode = json.loads if field.kind == "keywords" else lambda value: value
    return {picture: (decode(value), confidence) for picture, value, confidence in rows}


def confirmed(connection: Connection, field: StoredField) -> dict[int, Any]:
    """Return the value that the user last confirmed, by picture. It may have another by now."""
    values = select(confirmations.c.picture_id, confirmations.c.value)
    rows = connection.execute(values.where(confirmations.c.field_id == field.id))
    return {picture: json.loads(value) for picture, value in rows}


def labels(connection: Connection, field: StoredField) -> set[str]:
    """Return the labels or keywords that the user gave. A field of scores has none."""
    given = annotations.c.field_id == field.id, annotations.c.label.is_not(None)
    found = set(connection.scalars(select(annotations.c.label).where(*given).distinct()))
    if field.kind == "keywords":
        return {keyword for lines in found for keyword in as_keywords(lines)}
    return found


def rename_label(connection: Connection, field: StoredField, old: str, new: str) -> None:
    for column, before, after in (
        (annotations.c.label, old, new),
        (predictions.c.label, old, new),
        (confirmations.c.value, json.dumps(old), json.dumps(new)),
    ):
        rows = update(column.table).where(column.table.c.field_id == field.id, column == before)
        connection.execute(rows.values({column: after}))


def set_confirmed(
    connection: Connection, field: StoredField, values: Mapping[int, Value | None]
) -> None:
    """Store the value that is confirmed for each picture, or None to take that back."""
    _delete(connection, confirmations, field, values)
    rows = [{"picture_id": p, "value": json.dumps(v)} for p, v in values.items() if v is not None]
    _put(connection, confirmations, field, rows)


def set_values(connection: Connection, field: StoredField, values: Mapping[int, Any]) -> None:
    """Store the user's values. They supersede any predictions for those pictures."""
    if field.kind == "keywords":
        delete_values(connection, field, [picture for picture in values if not values[picture]])
        values = {picture: "\n".join(sorted(set(own))) for picture, own in values.items() if own}
    rows = [{"picture_id": picture, _column(field): value} for picture, value in values.items()]
    _put(connection, annotations, field, rows)
    delete_predictions(connection, field, values)


def set_predictions(
    connection: Connection, field: StoredField, values: Mapping[int, Sequence[Any]]
) -> None:
    """Store each picture's predicted value and confidence, unless the vote abstained."""
    encode = json.dumps if field.kind == "keywords" else lambda value: value
    rows = [
        {"picture_id": picture, _column(field): encode(value), "confidence": confidence}
        for picture, (value, confidence) in values.items()
        if value is not None
    ]
    _put(connection, predictions, field, rows)


def delete_values(connection: Connection, field: StoredField, picture_ids: Iterable[int]) -> int:
    """Remove the user's values; return how many there were."""
    return _delete(connection, annotations, field, picture_ids)


def delete_predictions(
    connection: Connection, field: StoredField, picture_ids: Iterable[int]
) -> int:
    """Remove predictions; return how many there were."""
    return _delete(connection, predictions, field, picture_ids)


def _put(connection: Connection, table: Table, field: StoredField, rows: list[Any]) -> None:
    if rows:
        connection.execute(insert(table).prefix_with("OR REPLACE").values(field_id=field.id), rows)


def _delete(connection: Connection, table: Table, field: StoredField, ids: Iterable[int]) -> int:
    doomed = delete(table).where(table.c.field_id == field.id, among(table.c.picture_id, ids))
    return connection.execute(doomed).rowcount


def annotated(connection: Connection) -> set[bytes]:
    """Return the digests of the pictures that have a given value in any field."""
    return set(connection.scalars(select(pictures.c.digest).join(annotations)))


def inherit(connection: Connection, source: int, target: int) -> bool:
    """Give picture `target` whatever was said or predicted of `source` that it lacks.

    Return whether it now has every value that `source` has.
    """
    for table in (annotations, predictions, confirmations, dismissals):
        columns = [literal(target) if each is table.c.picture_id else each for each in table.c]
        rows = select(*columns).where(table.c.picture_id == source)
        connection.execute(insert(table).prefix_with("OR IGNORE").from_select([*table.c], rows))
    values = select(annotations.c.field_id, annotations.c.label, annotations.c.score)
    old, new = (values.where(annotations.c.picture_id == each) for each in (source, target))
    return connection.execute(old.except_(new)).first() is None
