"""Files as people browse them: filtered, counted, and a page at a time."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, exists, func, select, text

from cbir.store import files as records
from cbir.store.annotations import StoredField
from cbir.store.files import File
from cbir.store.schema import State, annotations, fields, files
from cbir.store.sql import among, under

Condition = ColumnElement[bool]
# Spelled so that SQLite walks the partial index on path, which is already in order.
_PRESENT = text("files.state != 'replaced' AND +files.state = 'present'")


def in_folder(folder: bytes) -> Condition:
    return under(files.c.path, folder)


def annotated(
    field: StoredField, label: str | None, low: float | None, high: float | None
) -> Condition:
    found = exists().where(
        annotations.c.field_id == field.id, annotations.c.picture_id == files.c.picture_id
    )
    if label is not None:
        found = found.where(annotations.c.label == label)
    if low is not None:
        found = found.where(annotations.c.score >= low)
    return found if high is None else found.where(annotations.c.score <= high)


def page(
    connection: Connection, conditions: list[Condition], offset: int, limit: int
) -> tuple[int, list[File]]:
    """Return how many present files meet the conditions, and some of them in order of path."""
    count = (
        select(func.count()).select_from(files).where(files.c.state == State.PRESENT, *conditions)
    )
    ids = select(files.c.id).where(_PRESENT, *conditions).order_by(files.c.path)
    found = by_id(connection, list(connection.scalars(ids.offset(offset).limit(limit))))
    return connection.scalar(count) or 0, sorted(found, key=lambda file: file.path)


def by_id(connection: Connection, ids: list[int]) -> list[File]:
    return records.load(connection, among(files.c.id, ids))


def paths(connection: Connection) -> list[bytes]:
    return list(connection.scalars(select(files.c.path).where(files.c.state == State.PRESENT)))


def values_of(connection: Connection, picture_ids: list[int]) -> list[tuple[int, str, Any]]:
    """Return each picture's annotations, as (picture, field, value)."""
    columns = annotations.c.picture_id, fields.c.name, annotations.c.label, annotations.c.score
    rows = connection.execute(
        select(*columns).join(fields).where(among(annotations.c.picture_id, picture_ids))
    )
    return [
        (picture, name, score if label is None else label) for picture, name, label, score in rows
    ]


def label_counts(connection: Connection, field: StoredField) -> dict[str, int]:
    """Count present files by label, in the order in which the labels were first given."""
    counts = (
        select(annotations.c.label, func.count())
        .join(files, files.c.picture_id == annotations.c.picture_id)
        .where(annotations.c.field_id == field.id, files.c.state == State.PRESENT)
        .group_by(annotations.c.label)
        .order_by(func.min(text("annotations.rowid")))
    )
    return dict(connection.execute(counts).all())
