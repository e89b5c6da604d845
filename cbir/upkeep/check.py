"""Verify a library, and rebuild what can be derived."""

import os
from collections.abc import Sequence

import numpy as np

from cbir.errors import ImageError, LibraryError
from cbir.imaging import load_image
from cbir.paths import as_path
from cbir.progress import Progress
from cbir.results import Problem
from cbir.search.ladder import Encoded, Records, Rows
from cbir.spaces.pyramid import Pyramid, pixel_digest
from cbir.store import Connection, files, health, pictures
from cbir.store.database import Database
from cbir.store.levels import StoredLevel, save_space, stored_spaces

_BATCH = 128


def check(database: Database, pyramid: Pyramid, repair: bool, progress: Progress) -> list[Problem]:
    progress("Checking the file's structure", 0, None)
    with database.reading() as connection:
        if damage := health.damage(connection):
            return [Problem(f"the file is damaged: {line}") for line in damage]
        ids = pictures.all_ids(connection)
    levels = [StoredLevel("pixels", *level) for level in enumerate(pyramid.layouts)]
    problems = []
    for start in range(0, len(ids), _BATCH):
        with database.writing() if repair else database.reading() as connection:
            problems += _check_pictures(
                connection, pyramid, levels, ids[start : start + _BATCH], repair
            )
        progress("Checking every level", min(start + _BATCH, len(ids)), len(ids))
    return problems


def _check_pictures(
    connection: Connection, pyramid: Pyramid, levels: Sequence[StoredLevel], ids: Rows, repair: bool
) -> list[Problem]:
    digests = pictures.digests(connection, ids.tolist())
    stored = [_salvage(connection, level, np.fromiter(digests, np.intp)) for level in levels]
    problems = []
    for place, (picture_id, digest) in enumerate(digests.items()):
        held = [records[place : place + 1] for records in stored]
        right: Encoded | None
        if pixel_digest(held) == digest:
            right = pyramid.encode(pyramid.image(held[0]))
            wrong = [
                str(size)
                for size, *pair in zip(pyramid.sizes, held, right, strict=True)
                if not _agree(*pair)
            ]
            if not wrong:
                continue
            fault = f"level {', '.join(wrong)} disagrees with the image"
        else:
            right = _from_originals(connection, pyramid, picture_id, digest)
            fault = "the stored image is damaged" + (
                "" if right else ", and no original matches it"
            )
        if repair and right:
            for level, record in zip(levels, right, strict=True):
                level.write(connection, np.array([picture_id]), record)
            save_space(connection, "pixels", stored_spaces(connection)["pixels"].recipe)
        names = files.names(connection, [picture_id])
        name = as_path(names[0].path) if names else f"picture {picture_id}"
        problems.append(Problem(f"{name}: {fault}", repaired=repair and right is not None))
    return problems


def _salvage(connection: Connection, level: StoredLevel, rows: Rows) -> Records:
    """Read `rows`, with an impossible record in place of each that is lost."""
    try:
        return level.gather(connection, rows)
    except LibraryError:
        if len(rows) == 1:
            return np.frombuffer(b"\xff\x00" * level.layout.itemsize, level.layout, 1)
        return np.concatenate([_salvage(connection, level, row) for row in rows[:, None]])


def _agree(held: Records, right: Records) -> bool:
    # Errors are sums of floats, whose last bit may differ between machines.
    errors = (name for name in held.dtype.names or () if name != "vector")
    return np.array_equal(held["vector"], right["vector"]) and all(
        abs(held[name].item() - right[name].item()) <= 3e-7 * right[name].item() for name in errors
    )


def _from_originals(
    connection: Connection, pyramid: Pyramid, picture_id: int, digest: bytes
) -> Encoded | None:
    for name in files.names(connection, [picture_id]):
        if not os.path.isfile(name.path):
            continue
        try:
            levels = pyramid.encode(load_image(as_path(name.path), pyramid.top))
        except ImageError:
            continue
        if pixel_digest(levels) == digest:
            return levels
    return None
