"""Labels and scores. They belong to pictures, so they follow a file wherever it goes."""

from collections.abc import Collection

from sqlalchemy import Connection, exists, func, insert, literal, select

from cbir.store.files import ON_DISK
from cbir.store.schema import annotations, files
from cbir.store.sql import among


def stranded(connection: Connection) -> set[int]:
    """Return the annotated pictures that no file on disk holds."""
    held = exists().where(files.c.picture_id == annotations.c.picture_id, ON_DISK)
    return set(connection.scalars(select(annotations.c.picture_id).where(~held)))


def count_held_only_by(connection: Connection, file_ids: Collection[int | None]) -> int:
    """Count the annotations that would go if these records did."""
    others = exists().where(
        files.c.picture_id == annotations.c.picture_id, ~among(files.c.id, file_ids)
    )
    return connection.scalar(select(func.count()).select_from(annotations).where(~others)) or 0


def copy(connection: Connection, source: int, target: int) -> int:
    """Give picture `target` those annotations of `source` that it lacks; return how many."""
    values = select(
        annotations.c.field_id, literal(target), annotations.c.label, annotations.c.score
    ).where(annotations.c.picture_id == source)
    statement = insert(annotations).prefix_with("OR IGNORE").from_select([*annotations.c], values)
    return connection.execute(statement).rowcount
