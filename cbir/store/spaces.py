"""The record of how each space is made, and how far it is built."""

import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, delete, select, update
from sqlalchemy.dialects.sqlite import insert

from cbir.search.arrays import Rows
from cbir.spaces.geometry import Arrays, Geometry
from cbir.spaces.recipes import FeatureRecipe, PixelRecipe, Recipe
from cbir.spaces.registry import NAMES, PIXELS, get_space
from cbir.store.levels import StoredLevel, levels_of
from cbir.store.schema import chunks, spaces
from cbir.store.sql import run_prepared

_ALL = select(spaces.c.name, spaces.c.recipe, spaces.c.version, spaces.c.built_through)
_ARRAYS = select(spaces.c.arrays).where(spaces.c.name == bindparam("name"))


@dataclass(frozen=True)
class StoredSpace[AnyRecipe: Recipe]:
    name: str
    recipe: AnyRecipe
    version: int
    built_through: int | None
    """The last picture with records. It is None where every picture has them from the start."""

    def built(self, rows: Rows) -> Rows:
        """Return those of `rows`, which are sorted, that have their records."""
        if self.built_through is None:
            return rows
        return rows[: rows.searchsorted(self.built_through, "right")]

    def geometry(self, connection: Connection) -> Geometry:
        return self.recipe.geometry(self.name, arrays(connection, self.name))

    def levels(self, connection: Connection) -> list[StoredLevel]:
        return levels_of(self.name, self.recipe.layouts(self.name, arrays(connection, self.name)))


def load(connection: Connection) -> dict[str, StoredSpace[Recipe]]:
    return {
        name: StoredSpace(name, get_space(name).recipe_type.from_json(json.loads(recipe)), *rest)
        for name, recipe, *rest in run_prepared(connection, _ALL)
        if name in NAMES
    }


def of_pixels(connection: Connection) -> PixelRecipe | None:
    """Return the library's chain of levels, without opening any other space."""
    recipes = {name: recipe for name, recipe, *_ in run_prepared(connection, _ALL)}
    return PixelRecipe.from_json(json.loads(recipes[PIXELS])) if PIXELS in recipes else None


def with_features(connection: Connection) -> dict[str, StoredSpace[FeatureRecipe]]:
    return {
        name: StoredSpace(name, stored.recipe, stored.version, stored.built_through)
        for name, stored in load(connection).items()
        if isinstance(stored.recipe, FeatureRecipe)
    }


def arrays(connection: Connection, name: str) -> Arrays:
    (packed,) = run_prepared(connection, _ARRAYS, name=name).fetchone()
    return dict(np.load(io.BytesIO(packed))) if packed else {}


def save(connection: Connection, name: str, recipe: Recipe, fitted: Arrays | None = None) -> None:
    """Record how a space is made, and tell every cache that its records have changed."""
    values: dict[str, Any] = {"recipe": recipe.to_json()}
    if fitted is not None:
        np.savez(packed := io.BytesIO(), allow_pickle=False, **fitted)
        values["arrays"] = packed.getvalue()
    new = insert(spaces).values(name=name, version=1, **values)
    changes = values | {"version": spaces.c.version + 1}
    connection.execute(new.on_conflict_do_update(["name"], set_=changes))


def start(connection: Connection, name: str, recipe: Recipe) -> None:
    """Begin a space, or begin it again, with no records."""
    connection.execute(delete(chunks).where(chunks.c.space == name))
    save(connection, name, recipe, {})
    advance(connection, name, 0)


def advance(connection: Connection, name: str, picture_id: int) -> None:
    connection.execute(update(spaces).where(spaces.c.name == name).values(built_through=picture_id))
