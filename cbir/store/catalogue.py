"""From names to what a library holds: its spaces and its files."""

from cbir.errors import UnknownImageError
from cbir.imaging.types import Pixels
from cbir.matching import sketch
from cbir.search.arrays import Rows
from cbir.spaces import Space
from cbir.spaces.pyramid import Pyramid
from cbir.store import Connection, listing, pictures, spaces
from cbir.store.files import File
from cbir.store.levels import StoredLevel, levels_of
from cbir.store.spaces import StoredSpace

SKETCHES = StoredLevel(sketch.NAME, 0, sketch.LAYOUT)


def is_fitted(stored: StoredSpace) -> bool:
    """A vector space has only its level 0 until its first build ends."""
    return stored.name == "pixels" or "axes_from" in stored.recipe


def open_space(connection: Connection, stored: StoredSpace) -> Space:
    if stored.name == "pixels":
        return Pyramid.parse(stored.recipe["pyramid"])
    from cbir.spaces.vectors import VectorSpace

    groups = stored.recipe["groups"]
    fitted = spaces.arrays(connection, stored.name)
    return VectorSpace(stored.name, groups, fitted, dict.fromkeys(groups, 1.0))


def stored_levels(connection: Connection, stored: StoredSpace) -> list[StoredLevel]:
    from cbir.spaces.vectors import full_layout

    if stored.name == sketch.NAME:
        return [SKETCHES]
    if is_fitted(stored):
        return levels_of(stored.name, open_space(connection, stored).layouts)
    return levels_of(stored.name, [full_layout(stored.recipe["groups"])])


def destroy_orphans(connection: Connection) -> None:
    """Delete the pictures that no file refers to, with their values and their records."""
    if len(orphans := pictures.delete_orphans(connection)):
        remaining = pictures.all_ids(connection)
        for stored in spaces.load(connection).values():
            for level in stored_levels(connection, stored):
                level.erase(connection, orphans, remaining)


def by_ids(connection: Connection, ids: list[int]) -> dict[int | None, File]:
    found = {file.id: file for file in listing.by_id(connection, ids)} if ids else {}
    if unknown := [number for number in ids if number not in found]:
        raise UnknownImageError(f"the library has no image {unknown[0]}")
    return found


def stored_images(connection: Connection, pyramid: Pyramid, rows: Rows) -> Pixels:
    """Read pictures straight from the file, past any cache."""
    return pyramid.images(StoredLevel("pixels", 0, pyramid.layouts[0]).gather(connection, rows))
