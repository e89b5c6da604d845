"""Verify libraries, and rebuild what can be derived."""

import os
from contextlib import suppress
from itertools import product

import numpy as np
from numpy.typing import NDArray

from cbir.errors import DamagedError, ImageError, LibraryError
from cbir.imaging.load import load_image, load_whole
from cbir.imaging.types import Pixels
from cbir.library.core.shard import Shard
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import indexer
from cbir.library.index.stamps import is_unchanged
from cbir.library.results import Problem
from cbir.library.upkeep.salvage import salvage
from cbir.matching.sketch import sketch
from cbir.search.arrays import Encoded, Records, Rows
from cbir.spaces.pyramid import Pyramid, pixel_digest
from cbir.spaces.recipes import Recipe
from cbir.spaces.registry import PIXELS
from cbir.store import Connection, files, health, pictures, sketches, spaces
from cbir.store.files import NO_LOADER
from cbir.store.levels import StoredLevel, levels_of
from cbir.store.pictures import HASH_BYTES, content_hash, pixel_hash
from cbir.store.schema import State
from cbir.store.spaces import StoredSpace
from cbir.util.batching import batched
from cbir.util.paths import as_path
from cbir.util.progress import Progress

_BATCH = 128  # pictures to a transaction, which keeps writers waiting for well under a second


def check(shards: ShardSet, repair: bool, progress: Progress) -> list[Problem]:
    problems = []
    for shard in shards:
        name = f"{shard.database.path.name}: " if len(shards) > 1 else ""
        found = _check_shard(shard, repair, progress)
        problems += [Problem(name + each.description, each.repaired) for each in found]
    if repair and problems:
        indexer.catch_up(shards, progress)
    return problems


def _check_shard(shard: Shard, repair: bool, progress: Progress) -> list[Problem]:
    database = shard.database
    problems = _structural_problems(shard, progress)
    if problems and not repair:
        return problems
    if problems:
        database.require_writable()
        problems = [salvage(database.path, progress)]
    with database.reading() as connection:
        ids = pictures.all_ids(connection).tolist()
    for number, batch in enumerate(batched(ids, _BATCH)):
        with database.writing() if repair else database.reading() as connection:
            digests = pictures.digests(connection, batch)
            images = _Inspection(connection, spaces.load(connection)[PIXELS], repair)
            problems += images.of_images(shard.pyramid, digests)
            for stored in spaces.with_features(connection).values():
                if stored.recipe.has_levels:
                    inspection = _Inspection(connection, stored, repair)
                    problems += inspection.of_features(stored.built(np.array(sorted(digests), int)))
        progress("Checking every level", number * _BATCH + len(batch), len(ids))
    return problems


def _structural_problems(shard: Shard, progress: Progress) -> list[Problem]:
    progress("Checking the file's structure", 0, None)
    try:
        with shard.database.reading() as connection:
            damage = health.damage(connection)
    except DamagedError:
        damage = ["SQLite cannot read all of it"]
    return [Problem(f"the file is damaged: {line}") for line in damage]


class _Inspection:
    """Checks a batch of pictures in one space."""

    def __init__(self, connection: Connection, stored: StoredSpace[Recipe], repair: bool) -> None:
        self.connection = connection
        self.stored = stored
        self.repair = repair
        self.geometry = stored.geometry(connection)
        self.levels = levels_of(stored.name, self.geometry.layouts)

    def of_images(self, pyramid: Pyramid, digests: dict[int, bytes]) -> list[Problem]:
        rows = np.fromiter(digests, np.intp)
        held = [self.readable(level, rows) for level in self.levels]
        images = pyramid.images(held[0])
        hashes = zip(map(pixel_digest, images), digests.values(), strict=True)
        sound = np.array([found == pixel_hash(digest) for found, digest in hashes], bool)
        problems = [self.damaged_image(pyramid, row, digests[row]) for row in rows[~sound].tolist()]
        if sound.any():
            problems += self.of_sketches(rows[sound], images[sound])
            problems += self.of_levels(rows[sound], [records[sound] for records in held])
        return problems

    def of_features(self, rows: Rows) -> list[Problem]:
        """Features have no hash, but level 1 is a second copy of them, to the nearest byte."""
        if not len(rows):
            return []
        held = [self.readable(level, rows) for level in self.levels]
        finite = np.isfinite(held[0]["vector"]).all()
        if finite and not _disagree(held[1], self.geometry.rederive(held[0])[1]).any():
            return self.of_levels(rows, held)
        if self.repair:  # they are computed anew when the space is next used
            spaces.save(self.connection, self.stored.name, self.stored.recipe)
            spaces.advance(self.connection, self.stored.name, 0)
        return [Problem(f"some {self.stored.name} features are damaged", self.repair)]

    def of_levels(self, rows: Rows, held: Encoded) -> list[Problem]:
        right = self.geometry.rederive(held[0])
        wrong = np.any([_disagree(*pair) for pair in zip(held, right, strict=True)], axis=0)
        if self.repair and wrong.any():
            self.rewrite(rows[wrong], [records[wrong] for records in right])
        fault = f"its {self.stored.name} levels disagree with each other"
        return [self.problem(row, fault, self.repair) for row in rows[wrong].tolist()]

    def of_sketches(self, rows: Rows, images: Pixels) -> list[Problem]:
        made = rows <= sketches.extent(self.connection).sketched
        if not made.any():
            return []
        if (self.readable(sketches.LEVEL, rows[made]) == sketch(images[made])).all():
            return []
        if self.repair:
            sketches.advance(self.connection, sketched=0)
        return [Problem("the sketches for finding duplicates are damaged", self.repair)]

    def damaged_image(self, pyramid: Pyramid, row: int, digest: bytes) -> Problem:
        original = self.original(pyramid, row, digest)
        # `index` can put right even a picture whose digest is lost, if its file is there.
        records = files.of_pictures(self.connection, [row])
        curable = original is not None or any(map(is_unchanged, records))
        if self.repair and original is not None:
            self.rewrite(np.array([row]), self.geometry.encode(original))
        elif self.repair:
            self.set_aside(pyramid, row, digest)
        fault = "the stored image is damaged" + ("" if curable else ", and no original matches it")
        return self.problem(row, fault, self.repair and curable)

    def original(self, pyramid: Pyramid, row: int, digest: bytes) -> Pixels | None:
        for name, load in product(files.names(self.connection, [row]), (load_image, load_whole)):
            with suppress(ImageError):
                if os.path.isfile(name.path):
                    pixels = load(as_path(name.path), pyramid.top)
                    if pixel_digest(pixels) == pixel_hash(digest):
                        return pixels
        return None

    def set_aside(self, pyramid: Pyramid, row: int, digest: bytes) -> None:
        """Make a picture blank and missing. Its values wait for `index` to meet its file."""
        blank = np.zeros((pyramid.top.height, pyramid.top.width, 3), np.uint8)
        self.rewrite(np.array([row]), self.geometry.encode(blank))
        content = content_hash(digest) or os.urandom(HASH_BYTES)
        while pictures.find(self.connection, pixel_digest(blank) + content) not in (None, row):
            content = os.urandom(HASH_BYTES)  # the same photo, in another orientation, has it
        pictures.set_digest(self.connection, row, pixel_digest(blank) + content)
        for file in files.of_pictures(self.connection, [row]):
            state = State.MISSING if file.on_disk else file.state
            files.save(self.connection, file._replace(state=state, loader=NO_LOADER))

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

    def problem(self, row: int, fault: str, repaired: bool) -> Problem:
        names = files.names(self.connection, [row])
        return Problem(f"{as_path(names[0].path) if names else row}: {fault}", repaired)


def _disagree(held: Records, right: Records) -> NDArray[np.bool_]:
    differs = (held["vector"] != right["vector"]).any(axis=1)
    for name in set(held.dtype.names or ()) - {"vector"}:
        # Errors are sums of floats, whose last bit may differ between machines. One that is
        # truly zero is the root of such a bit, and is stored with ten times this much to spare.
        close = np.isclose(held[name], right[name], rtol=3e-7, atol=1e-4)
        differs |= ~close.reshape(len(held), -1).all(axis=1)
    return np.asarray(differs)
