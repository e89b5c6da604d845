"""Replace a library that SQLite finds damaged by a sound one, with all that can still be read."""

import os
import shutil
from itertools import count
from pathlib import Path

from cbir.errors import DamagedError, LibraryError
from cbir.library.results import Problem
from cbir.spaces.pyramid import DEFAULT_PYRAMID
from cbir.spaces.recipes import PixelRecipe
from cbir.spaces.registry import PIXELS
from cbir.store import Connection, spaces
from cbir.store.create import create, drafted
from cbir.store.damaged_file import DamagedFile
from cbir.store.database import Database
from cbir.store.locks import exclusive
from cbir.store.salvage import restore
from cbir.util.paths import is_absent
from cbir.util.progress import Progress
from cbir.util.text import plural


def salvage(path: Path, progress: Progress) -> Problem:
    """The damaged file is kept, unchanged, under another name."""
    with exclusive(path, progress):
        progress("Salvaging", 0, None)
        damaged = DamagedFile(path)
        if not (damaged.pyramid or damaged.rows["files"]):
            raise LibraryError(f"{path}: not a cbir library, or nothing of one is left")
        salvaged = 0

        def fill(connection: Connection) -> None:
            nonlocal salvaged
            spaces.save(connection, PIXELS, PixelRecipe(damaged.pyramid or DEFAULT_PYRAMID))
            salvaged = restore(connection, damaged)

        numbered = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
        kept = next(filter(is_absent, numbered))
        with drafted(path) as draft:
            create(draft, fill)
            shutil.copymode(path, draft)
            os.replace(path, kept)
    return Problem(
        f"the file was damaged, and is kept as {kept.name}. "
        f"A new one has the {plural(salvaged, 'annotation')} that could still be read: "
        "any on a destroyed page are lost",
        repaired=True,
    )


def salvage_if_unopenable(path: Path, progress: Progress) -> list[Problem]:
    try:
        Database(path).close()
    except DamagedError:
        return [salvage(path, progress)]
    return []
