"""From a library's record of a space to the space itself."""

from cbir.spaces import Space
from cbir.spaces.pyramid import Pyramid
from cbir.store import Connection, spaces
from cbir.store.levels import StoredLevel, levels_of
from cbir.store.spaces import StoredSpace


def is_fitted(stored: StoredSpace) -> bool:
    """A vector space has only its level 0 until its first build ends."""
    return stored.name == "pixels" or "scaled_on" in stored.recipe


def open_space(connection: Connection, stored: StoredSpace) -> Space:
    if stored.name == "pixels":
        return Pyramid.parse(stored.recipe["pyramid"])
    from cbir.spaces.vectors import VectorSpace

    groups = stored.recipe["groups"]
    fitted = spaces.arrays(connection, stored.name)
    return VectorSpace(stored.name, groups, fitted, dict.fromkeys(groups, 1.0))


def stored_levels(connection: Connection, stored: StoredSpace) -> list[StoredLevel]:
    from cbir.spaces.vectors import full_layout

    if is_fitted(stored):
        return levels_of(stored.name, open_space(connection, stored).layouts)
    return levels_of(stored.name, [full_layout(stored.recipe["groups"])])
