"""Verify a library, and rebuild what can be derived."""

import os
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from cbir.errors import DamagedError, ImageError, LibraryError
from cbir.imaging.load import load_image
from cbir.imaging.types import Pixels
from cbir.library.index.stamps import is_unchanged
from cbir.library.results import Problem
from cbir.library.upkeep.salvage import salvage
from cbir.matching import sketch
from cbir.search.arrays import Encoded, Records, Rows
from cbir.spaces import Space
from cbir.spaces.pyramid import Pyramid, pixel_digest
from cbir.store import Connection, files, health, pictures, spaces
from cbir.store.catalogue import SKETCHES, is_fitted, open_space
from cbir.store.database import Database
from cbir.store.files import NO_LOADER
from cbir.store.levels import StoredLevel, levels_of
from cbir.store.pictures import HASH_BYTES, content_hash, pixel_hash
from cbir.store.schema import State
from cbir.util.paths import as_path
from cbir.util.progress import Progress

_BATCH = 128


def check(database: Database, repair: bool, progress: Progress) -> list[Problem]:
    problems = _structural_problems(database, progress)
    if problems and not repair:
        return problems
    if problems:
        database.require_writable()
        problems = [salvage(database.path, progress)]
    with database.reading() as connection:
        ids = pictures.all_ids(connection).tolist()
    for start in range(0, len(ids), _BATCH):
        with database.writing() if repair else database.reading() as connection:
            digests = pictures.digests(connection, ids[start : start + _BATCH])
            for stored in filter(is_fitted, spaces.load(connection).values()):
                problems += _Inspection(connection, stored, repair).run(digests)
        progress("Checking every level", min(start + _BATCH, len(ids)), len(ids))
    return problems


def _structural_problems(database: Database, progress: Progress) -> list[Problem]:
    progress("Checking the file's structure", 0, None)
    try:
        with database.reading() as connection:
            damage = health.damage(connection)
    except DamagedError:
        damage = ["SQLite cannot read all of it"]
    return [Problem(f"the file is damaged: {line}") for line in damage]


class _Inspection:
    """Checks a batch of pictures in one space."""

    def __init__(self, connection: Connection, stored: spaces.StoredSpace, repair: bool) -> None:
        self.connection = connection
        self.stored = stored
        self.repair = repair
        self.space: Space = open_space(connection, stored)
        self.levels = levels_of(stored.name, self.space.layouts)

    def run(self, digests: dict[int, bytes]) -> list[Problem]:
        rows = np.fromiter(digests, np.intp)
        if self.stored.built_through is not None:
            rows = rows[rows <= self.stored.built_through]
        if not len(rows):
            return []
        held = [self.readable(level, rows) for level in self.levels]
        if isinstance(self.space, Pyramid):
            problems, sound = self.check_images(self.space, rows, held[0], digests)
        else:
            # Features have no hash, but level 1 is a second copy of them, to the nearest byte.
            if not np.isfinite(held[0]["vector"]).all():
                return [self.start_again()]
            if _disagree(held[1], self.space.rederive(held[0])[1]).any():
                return [self.start_again()]
            problems, sound = [], np.ones(len(rows), bool)
        if isinstance(self.space, Pyramid) and sound.any():
            problems += self.check_sketches(rows[sound], self.space.images(held[0][sound]))
        if not sound.any():
            return problems
        rows, held = rows[sound], [records[sound] for records in held]
        right = self.space.rederive(held[0])
        wrong = np.any([_disagree(*pair) for pair in zip(held, right, strict=True)], axis=0)
        if self.repair and wrong.any():
            self.rewrite(rows[wrong], [records[wrong] for records in right])
        fault = f"its {self.space.name} levels disagree with each other"
        return problems + [self.problem(row, fault, self.repair) for row in rows[wrong].tolist()]

    def check_images(
        self, pyramid: Pyramid, rows: Rows, full: Records, digests: dict[int, bytes]
    ) -> tuple[list[Problem], NDArray[np.bool_]]:
        images = zip(rows.tolist(), pyramid.images(full), strict=True)
        sound = np.array([pixel_digest(image) == pixel_hash(digests[row]) for row, image in images])
        problems = []
        for row in rows[~sound].tolist():
            original = self.original(pyramid, row, digests[row])
            # `index` can put right even a picture whose digest is lost, if its file is there.
            records = files.of_pictures(self.connection, [row])
            curable = original is not None or any(map(is_unchanged, records))
            fault = "the stored image is damaged"
            if not curable:
                fault += ", and no original matches it"
            problems.append(self.problem(row, fault, self.repair and curable))
            if self.repair and original is not None:
                self.rewrite(np.array([row]), pyramid.encode(original))
            elif self.repair:
                self.set_aside(pyramid, row, digests[row])
        return problems, sound

    def set_aside(self, pyramid: Pyramid, row: int, digest: bytes) -> None:
        """Make a picture blank and missing. Its values wait for `index` to meet its file."""
        blank = np.zeros((pyramid.top.height, pyramid.top.width, 3), np.uint8)
        self.rewrite(np.array([row]), pyramid.encode(blank))
        content = content_hash(digest) or os.urandom(HASH_BYTES)
        while pictures.find(self.connection, pixel_digest(blank) + content) not in (None, row):
            content = os.urandom(HASH_BYTES)  # the same photo, in another orientation, has it
        pictures.set_digest(self.connection, row, pixel_digest(blank) + content)
        for file in files.of_pictures(self.connection, [row]):
            state = State.MISSING if file.on_disk else file.state
            files.save(self.connection, file._replace(state=state, loader=NO_LOADER))

    def check_sketches(self, rows: Rows, images: Pixels) -> list[Problem]:
        stored = spaces.load(self.connection).get(sketch.NAME)
        made = rows <= ((stored and stored.built_through) or 0)
        if (
            not made.any()
            or (self.readable(SKETCHES, rows[made]) == sketch.sketch(images[made])).all()
        ):
            return []
        if self.repair:
            spaces.advance(self.connection, sketch.NAME, 0)
        return [Problem("the sketches for finding duplicates are damaged", self.repair)]

    def original(self, pyramid: Pyramid, row: int, digest: bytes) -> Pixels | None:
        for name in files.names(self.connection, [row]):
            with suppress(ImageError):
                if os.path.isfile(name.path):
                    pixels = load_image(as_path(name.path), pyramid.top)
                    if pixel_digest(pixels) == pixel_hash(digest):
                        return pixels
        return None

    def readable(self, level: StoredLevel, rows: Rows) -> Records:
        """Read `rows`, with an impossible record in place of each that is lost."""
        try:
            return level.gather(self.connection, rows)
        except LibraryError:
            if len(rows) == 1:
                return np.frombuffer(b"\xfe\xff" * level.layout.itemsize, level.layout, 1)
            return np.concatenate([self.readable(level, row) for row in rows[:, None]])

    def rewrite(self, rows: Rows, levels: Encoded) -> None:
        for level, records in zip(self.levels, levels, strict=True):
            level.write(self.connection, rows, records)
        spaces.save(self.connection, self.stored.name, self.stored.recipe)

    def start_again(self) -> Problem:
        """Damaged features are computed anew when the space is next used."""
        if self.repair:
            spaces.save(self.connection, self.stored.name, self.stored.recipe)
            spaces.advance(self.connection, self.stored.name, 0)
        return Problem(f"some {self.stored.name} features are damaged", self.repair)

    def problem(self, row: int, fault: str, repaired: bool) -> Problem:
        names = files.names(self.connection, [row])
        return Problem(f"{as_path(names[0].path) if names else row}: {fault}", repaired)


def _disagree(held: Records, right: Records) -> NDArray[np.bool_]:
    differs = (held["vector"] != right["vector"]).any(axis=1)
    for name in set(held.dtype.names or ()) - {"vector"}:
        # Errors are sums of floats, whose last bit may differ between machines.
        close = np.isclose(held[name], right[name], rtol=3e-7, atol=0)
        differs |= ~close.reshape(len(held), -1).all(axis=1)
    return np.asarray(differs)
