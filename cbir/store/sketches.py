"""The sketches by which copies are found. They are stored as a space is, but never searched."""

from typing import NamedTuple

from sqlalchemy import Connection, select
from sqlalchemy.dialects.sqlite import insert

from cbir.matching.sketch import LAYOUT
from cbir.store.levels import StoredLevel
from cbir.store.schema import spaces

LEVEL = StoredLevel("sketches", 0, LAYOUT)
_METHOD = 2  # raised when verdicts change, so that all pictures are compared again


class Extent(NamedTuple):
    """The ids of the last pictures that each step has reached."""

    sketched: int = 0
    compared: int = 0


def extent(connection: Connection) -> Extent:
    columns = select(spaces.c.built_through, spaces.c.recipe)
    row = connection.execute(columns.where(spaces.c.name == LEVEL.space)).first()
    if not row:
        return Extent()
    is_current = row.recipe.get("method") == _METHOD
    return Extent(row.built_through or 0, row.recipe["compared_through"] if is_current else 0)


def advance(connection: Connection, **reached: int) -> None:
    """Set some fields of the `Extent`."""
    sketched, compared = extent(connection)._replace(**reached)
    row = {"built_through": sketched, "recipe": {"compared_through": compared, "method": _METHOD}}
    new = insert(spaces).values(name=LEVEL.space, version=1, **row)
    connection.execute(new.on_conflict_do_update(["name"], set_=row))
