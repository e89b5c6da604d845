"""The images to predict for: indexed or not, files or folders."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cbir.errors import ImageError
from cbir.imaging.load import ImageLike
from cbir.imaging.types import Pixels
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import indexer
from cbir.library.index.lookup import Comparison
from cbir.library.index.read import Failed, Read, Task, read_all
from cbir.library.index.stamps import describes, is_unchanged
from cbir.library.index.walk import Excludes, walk
from cbir.library.query.describe import describe
from cbir.library.query.loading import QueryLoader
from cbir.library.results import Failure
from cbir.spaces.geometry import Description
from cbir.spaces.space import Download
from cbir.store import filters
from cbir.store.annotations import StoredField
from cbir.store.files import File
from cbir.store.filters import EVERYTHING, Filter
from cbir.util.batching import batched
from cbir.util.paths import PathLike, as_path, real, spellings, to_bytes
from cbir.util.progress import Progress, silent


class Chosen(NamedTuple):
    """What a caller wants predictions for."""

    images: Sequence[ImageLike | int] = ()
    wanted: Filter = EVERYTHING


@dataclass
class Target:
    path: Path | None
    row: int | None = None
    """Its picture, if it is an indexed file."""
    image: ImageLike | None = None
    """What to load, if it was named by itself and is not indexed."""
    own_digest: bytes | None = None
    """Its picture, if it was named and is indexed. That picture's value must not vote for it."""
    has_twin: bool = False
    """Whether another file holds that picture too."""
    size: int = 0
    """Its file's bytes, if it was found in a folder and is not indexed."""


@dataclass
class Targets:
    shards: ShardSet
    items: list[Target] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)

    @classmethod
    def find(
        cls,
        shards: ShardSet,
        chosen: Chosen,
        without: StoredField | None,
        progress: Progress = silent,
    ) -> Targets:
        """With no images, take all that the filter admits and that lack a value in `without`.

        A filter that tests that very field decides alone.
        """
        targets, (images, wanted) = cls(shards), chosen
        if not images:
            is_tested = without and any(test.field == without.name for test in wanted.values)
            with shards.reading() as connections:
                given = connections.values(without.name) if without and not is_tested else {}
                records = connections.files(partial(filters.records, wanted=wanted))
                digests = connections.digests(file.picture_id for file in records)
            open_ = {file.path: file for file in records if digests[file.picture_id] not in given}
            targets.items = [_stored(open_[path]) for path in sorted(open_)]
            if is_tested:
                targets.note_digests()
            return targets
        paths = [image for image in images if isinstance(image, str | os.PathLike)]
        compared = iter(indexer.refresh_if_writable(shards, paths, progress))
        with shards.reading() as connections:
            by_id = iter(connections.by_id([each for each in images if isinstance(each, int)]))
        for image in images:
            if isinstance(image, int):
                targets.items.append(_stored(next(by_id)))
            elif not isinstance(image, str | os.PathLike):
                targets.items.append(Target(None, image=image))
            elif record := _record_of(image, next(compared, None)):
                targets.items.append(_stored(record))
            else:
                targets.add_path(image)
        if wanted != EVERYTHING:
            with shards.reading() as connections:
                records = connections.files(partial(filters.records, wanted=wanted))
            admitted = {as_path(file.path) for file in records}
            targets.items = [target for target in targets.items if target.path in admitted]
        targets.note_digests()
        return targets

    def add_path(self, path: str | os.PathLike[str]) -> None:
        with self.shards.reading() as connections:
            records = connections.inside(spellings(path))
            excludes = Excludes(connections.excludes() if os.path.isdir(path) else ())
        known = {file.path: file for file in records if file.on_disk}
        if os.path.isdir(path):
            found = walk([real(path)], excludes, silent)
            self.failed += [Failure(as_path(name), why) for name, why in found.unreadable.items()]
            for name, seen in sorted(found.files.items()):
                fresh = name in known and describes(known[name], seen)
                self.items.append(
                    _stored(known[name]) if fresh else Target(as_path(name), size=seen.size)
                )
        elif known and (not os.path.exists(path) or all(map(is_unchanged, known.values()))):
            one = next(filter(None, map(known.get, spellings(path))), None)
            self.items += [_stored(one)] if one else [_stored(known[n]) for n in sorted(known)]
        elif os.path.exists(path):
            self.items.append(Target(as_path(spellings(path)[0]), image=path))
        else:
            raise ImageError(os.fspath(path), "No such file or directory")

    def note_digests(self) -> None:
        with self.shards.reading() as connections:
            digests = connections.digests(target.row for target in self.items if target.row)
            holders = connections.holders(digests.values())
        for target in self.items:
            if target.row:
                target.own_digest = digests[target.row]
                target.has_twin = len(holders.get(target.own_digest, ())) > 1

    def described(
        self, space: str, job: str, progress: Progress, download: Download = None, size: int = 64
    ) -> Iterator[tuple[list[Target], list[Description]]]:
        """Yield the targets in batches, in order. Unreadable files in folders go to `failed`."""
        pyramid, load = self.shards.pyramid, QueryLoader(self.shards)
        walked = (
            Task(os.fsencode(target.path), target.size, frozenset())
            for target in self.items
            if target.path and target.row is None and target.image is None
        )
        done = 0
        with closing(read_all(walked, pyramid)) as read:

            def pixels(target: Target) -> Pixels | None:
                if target.image is not None:
                    return load(target.image)
                assert target.path
                if isinstance(outcome := next(read), Failed):
                    self.failed.append(Failure(target.path, outcome.reason))
                    return None
                assert isinstance(outcome, Read)
                assert outcome.picture
                image: Pixels = pyramid.images(
                    np.frombuffer(outcome.picture.levels[0], pyramid.layouts[0])
                )[0]
                return image

            # Describing new images is slow, so those go in small steps that can be shown.
            are_stored = all(target.row for target in self.items)
            for batch in batched(self.items, size if are_stored else 64):
                loaded = {n: pixels(t) for n, t in enumerate(batch) if t.row is None}
                new = {n: image for n, image in loaded.items() if image is not None}
                old = {n: t.row for n, t in enumerate(batch) if t.row}
                computed = describe(self.shards, space, list(new.values()), download)
                found = dict(zip(new, computed, strict=True))
                found.update(
                    zip(
                        old,
                        self.shards.descriptions(space, np.fromiter(old.values(), np.intp)),
                        strict=True,
                    )
                )
                if found:
                    yield [batch[n] for n in sorted(found)], [found[n] for n in sorted(found)]
                progress(job, done := done + len(batch), len(self.items))


def _stored(file: File) -> Target:
    return Target(as_path(file.path), file.picture_id)


def _record_of(path: PathLike, compared: Comparison | None) -> File | None:
    """Return the record of a file that was just found to be as indexed, under this very name."""
    records = [each.record for each in compared.current] if compared and not compared.stale else []
    is_named = len(records) == 1 and records[0].path == os.path.abspath(to_bytes(path))
    return records[0] if is_named else None
