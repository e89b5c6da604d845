"""The record of how each space is made."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, delete, select, update
from sqlalchemy.dialects.sqlite import insert

from cbir.store.schema import chunks, spaces

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class StoredSpace:
    name: str
    recipe: dict[str, Any]
    version: int
    built_through: int | None


def load(connection: Connection) -> dict[str, StoredSpace]:
    columns = spaces.c.name, spaces.c.recipe, spaces.c.version, spaces.c.built_through
    return {row.name: StoredSpace(*row) for row in connection.execute(select(*columns))}


def arrays(connection: Connection, name: str) -> Arrays:
    packed = connection.scalar(select(spaces.c.arrays).where(spaces.c.name == name))
    return dict(np.load(io.BytesIO(packed))) if packed else {}


def save(
    connection: Connection, name: str, recipe: dict[str, Any], fitted: Arrays | None = None
) -> None:
    """Record how a space is made, and tell every cache that its records have changed."""
    values: dict[str, Any] = {"recipe": recipe}
    if fitted is not None:
        np.savez(packed := io.BytesIO(), allow_pickle=False, **fitted)
        values["arrays"] = packed.getvalue()
    new = insert(spaces).values(name=name, version=1, **values)
    changes = values | {"version": spaces.c.version + 1}
    connection.execute(new.on_conflict_do_update(["name"], set_=changes))


def start(connection: Connection, name: str, recipe: dict[str, Any]) -> None:
    """Begin a space, or begin it again, with no records."""
    connection.execute(delete(chunks).where(chunks.c.space == name))
    save(connection, name, recipe, {})
    advance(connection, name, 0)


def advance(connection: Connection, name: str, picture_id: int) -> None:
    connection.execute(update(spaces).where(spaces.c.name == name).values(built_through=picture_id))
