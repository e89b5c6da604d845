"""The images to predict for: indexed or not, files or folders."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cbir.errors import ImageError
from cbir.imaging import ImageLike, Pixels, load_image
from cbir.ingest.read import Failed, Task, read_all
from cbir.ingest.walk import is_unchanged, walk
from cbir.paths import as_path, real, spellings
from cbir.progress import Progress, silent
from cbir.results import Failure
from cbir.retrieval.searcher import Description, Searcher, batched
from cbir.store import annotations, files, folders, pictures
from cbir.store.annotations import StoredField
from cbir.store.files import File
from cbir.store.schema import State


@dataclass
class Target:
    path: Path | None
    row: int | None = None
    """Its picture, if it is an indexed file."""
    image: ImageLike | None = None
    """What to load, if it was named by itself and is not indexed."""
    own_digest: bytes | None = None
    """Set where no other file holds its picture, so that any annotation there is its own."""


@dataclass
class Targets:
    searcher: Searcher
    items: list[Target] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)

    @classmethod
    def find(
        cls, searcher: Searcher, images: Sequence[ImageLike], without: StoredField | None
    ) -> "Targets":
        """Without `images`, take every indexed image that has no value in the field `without`."""
        targets = cls(searcher)
        if not images:
            with searcher.database.reading() as connection:
                given = annotations.given(connection, without) if without else {}
                records = files.in_state(connection, State.PRESENT)
            records.sort(key=lambda file: file.path)
            targets.items = [_stored(file) for file in records if file.picture_id not in given]
            return targets
        for image in images:
            if isinstance(image, str | os.PathLike):
                targets.add_path(image)
            else:
                targets.items.append(Target(None, image=image))
        targets.note_lone_pictures()
        return targets

    def add_path(self, path: str | os.PathLike[str]) -> None:
        with self.searcher.database.reading() as connection:
            records = files.inside(connection, spellings(path))
            excludes = folders.excludes.all(connection)
        known = {file.path: file for file in records if file.state in (State.PRESENT, State.LINK)}
        if os.path.isdir(path):
            found = walk([real(path)], excludes, silent)
            self.failed += [Failure(as_path(name), why) for name, why in found.unreadable.items()]
            for name, seen in sorted(found.files.items()):
                fresh = name in known and known[name].stamp == seen.stamp
                self.items.append(_stored(known[name]) if fresh else Target(as_path(name)))
        elif known and (not os.path.exists(path) or all(map(is_unchanged, known.values()))):
            one = next(filter(None, map(known.get, spellings(path))), None)
            self.items += [_stored(one)] if one else [_stored(known[n]) for n in sorted(known)]
        elif os.path.exists(path):
            self.items.append(Target(as_path(spellings(path)[0]), image=path))
        else:
            raise ImageError(os.fspath(path), "No such file or directory")

    def note_lone_pictures(self) -> None:
        rows = [target.row for target in self.items if target.row]
        with self.searcher.reader.snapshot() as reader:
            digests = pictures.digests(reader.connection, rows)
            copies = Counter(
                n.picture_id for n in reader.scope().admits(files.names(reader.connection, rows))
            )
        for target in self.items:
            if target.row and copies[target.row] <= 1:
                target.own_digest = digests[target.row]

    def described(
        self, space: str, job: str, progress: Progress
    ) -> Iterator[tuple[list[Target], list[Description]]]:
        """Yield the targets in batches, in order. Unreadable files in folders go to `failed`."""
        pyramid = self.searcher.pyramid
        walked = (t.path for t in self.items if t.path and t.row is None and t.image is None)
        done = 0
        with closing(
            read_all((Task(os.fsencode(p), frozenset()) for p in walked), pyramid)
        ) as read:

            def pixels(target: Target) -> Pixels | None:
                if target.image is not None:
                    return load_image(target.image, pyramid.top)
                assert target.path
                if isinstance(outcome := next(read), Failed):
                    self.failed.append(Failure(target.path, outcome.reason))
                    return None
                assert outcome.picture
                image: Pixels = pyramid.images(
                    np.frombuffer(outcome.picture.levels[0], pyramid.layouts[0])
                )[0]
                return image

            for batch in batched(self.items):
                loaded = {n: pixels(t) for n, t in enumerate(batch) if t.row is None}
                new = {n: image for n, image in loaded.items() if image is not None}
                old = {n: t.row for n, t in enumerate(batch) if t.row}
                found = dict(
                    zip(new, self.searcher.describe(space, list(new.values())), strict=True)
                )
                found.update(
                    zip(
                        old,
                        self.searcher.stored(space, np.fromiter(old.values(), np.intp)),
                        strict=True,
                    )
                )
                if found:
                    yield [batch[n] for n in sorted(found)], [found[n] for n in sorted(found)]
                progress(job, done := done + len(batch), len(self.items))


def _stored(file: File) -> Target:
    return Target(as_path(file.path), file.picture_id)
