"""What is shown beside files when people browse them."""

from collections import Counter
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select, text

from cbir.search.arrays import Rows
from cbir.store.annotations import StoredField, as_keywords
from cbir.store.filters import Filter, conditions
from cbir.store.schema import State, annotations, fields, files
from cbir.store.sql import among, run_prepared

Order = Literal["path", "newest", "oldest"]


def paths(connection: Connection) -> list[bytes]:
    return list(connection.scalars(select(files.c.path).where(files.c.state == State.PRESENT)))


def values_of(connection: Connection, picture_ids: list[int]) -> list[tuple[int, str, Any]]:
    """Return each picture's annotations, as (picture, field, value)."""
    columns = (
        annotations.c.picture_id,
        fields.c.name,
        fields.c.kind,
        annotations.c.label,
        annotations.c.score,
    )
    rows = connection.execute(
        select(*columns).join(fields).where(among(annotations.c.picture_id, picture_ids))
    )
    return [
        (picture, name, as_keywords(label) if kind == "keywords" else label or score)
        for picture, name, kind, label, score in rows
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
    if field.kind != "keywords":
        return dict(connection.execute(counts).all())
    each: Counter[str] = Counter()
    for lines, count in connection.execute(counts):
        each.update(dict.fromkeys(as_keywords(lines), count))
    return each


def dates(connection: Connection, wanted: Filter) -> list[tuple[bytes, str | None, str | None]]:
    """Return the path, date and camera of each admitted file."""
    rows = select(files.c.path, files.c.taken, files.c.camera).where(*conditions(wanted))
    return run_prepared(connection, rows).fetchall()


def aspects(connection: Connection, rows: Rows) -> NDArray[np.float32]:
    """Return the width over the height of each of these pictures."""
    columns = files.c.picture_id, files.c.width, files.c.height
    joined = connection.execute(select(*map(func.group_concat, columns))).one()
    ids, widths, heights = (np.fromstring(each or "", np.intp, sep=",") for each in joined)
    by_id = np.ones(ids.max(initial=0) + 1, "f4")
    by_id[ids] = widths / heights
    return by_id[rows]


def outline(
    connection: Connection, wanted: Filter, order: Order, limit: int | None
) -> list[tuple[int, float, str]]:
    """Return each admitted file's id, its width over its height, and its month or ""."""
    shape = func.round(1.0 * files.c.width / files.c.height, 2)
    rows = select(files.c.id, shape, func.coalesce(func.substr(files.c.taken, 1, 7), ""))
    by_date = {"path": [], "oldest": [files.c.taken.nulls_last()], "newest": [files.c.taken.desc()]}
    rows = rows.where(*conditions(wanted, by_path=order == "path"))
    rows = rows.order_by(*by_date[order], files.c.path).limit(limit)
    return run_prepared(connection, rows).fetchall()
