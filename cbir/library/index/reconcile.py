"""Finish a run of `index` with what shows only when all of its changes are seen together.

A picture that has left its path may have turned up at another, or in another shard. Only then is
it known whether it moved, or is gone and may have been retouched.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cbir.imaging.types import Pixels
from cbir.library.index.identity import Version, same_photo
from cbir.matching.outline import LOOKS_ALIKE, Outline, is_turned, outline
from cbir.spaces.pyramid import Pyramid
from cbir.store import files, pictures, retouches
from cbir.store.images import destroy_orphans
from cbir.store.pictures import content_hash, pixel_hash
from cbir.store.retouches import Retouch
from cbir.store.schema import State
from cbir.store.shard_connections import ShardConnections
from cbir.util.paths import stem

_MOST_NAMESAKES = 20  # a name as common as "cover" says nothing, and would cost a comparison each


class Newest(NamedTuple):
    """The ids of a library's newest picture and file record."""

    picture: int
    file: int


def newest_ids(connections: ShardConnections) -> list[Newest]:
    return [Newest(pictures.last_id(each), files.last_id(each)) for each in connections]


def reconcile(
    connections: ShardConnections, pyramid: Pyramid, newest: Sequence[Newest]
) -> set[bytes]:
    """Return the paths of annotated pictures that were replaced, and are now nowhere on disk.

    `newest` is from before the run.
    """
    connections.share_values()
    run = _Reconciliation(connections, pyramid, newest)
    run.follow_moves()
    run.follow_new_versions()
    run.review_retouches()
    for connection in connections:
        destroy_orphans(connection)
    return {
        file.path
        for file, picture in run.gone
        if file.state == State.REPLACED and picture in run.annotated
    }


class _Reconciliation:
    def __init__(
        self, connections: ShardConnections, pyramid: Pyramid, newest: Sequence[Newest]
    ) -> None:
        self.connections = connections
        self.pyramid = pyramid
        self.newest = newest
        self._outlines: dict[bytes, Outline] = {}
        self.annotated = connections.annotated()
        records = connections.files(
            lambda each: files.in_state(each, State.MISSING, State.REPLACED)
        )
        self.gone = list(map(Version, records, connections.pictures_of(records), strict=True))
        added_rows = {
            picture * len(newest) + place
            for place, last in enumerate(newest)
            for picture in pictures.all_ids(connections[place], after=last.picture).tolist()
        }
        # With nothing to inherit, as in a first run, the new pictures need not even be listed.
        added = connections.digests(added_rows if self.gone or self.annotated else ())
        self.arrived = {
            digest
            for row, digest in connections.rows(added.values()).items()
            if row not in added_rows
        }
        """Pictures that are new to one shard, but that another had already."""
        new = connections.files_of(
            row for row, digest in added.items() if digest not in self.arrived
        )
        self.new = [Version(file, added[file.picture_id]) for file in new if file.on_disk]

    def follow_moves(self) -> None:
        """Drop the records that a picture has left behind, if it is on disk."""
        on_disk = self.connections.holders(picture for _, picture in self.gone)
        left = [
            file
            for file, picture in self.gone
            if picture in on_disk and (file.state == State.REPLACED or picture in self.arrived)
        ]
        self.connections.remove_files(left)
        # A page that still shows a file by its id must find it under its new name.
        for file in left:
            picture, place = divmod(file.picture_id, len(self.connections))
            old_id, last_id = (file.id or 0) // len(self.connections), self.newest[place].file
            files.renumber_newest(self.connections[place], picture, after=last_id, to=old_id)
        self.gone = [version for version in self.gone if version.picture not in on_disk]

    def follow_new_versions(self) -> None:
        """Give a new picture the values of the same photo as it was packed or tagged before."""
        by_content = {content_hash(picture): picture for picture in self.annotated}
        pairs = [
            (by_content[content_hash(picture)], picture)
            for _, picture in self.new
            if content_hash(picture) in by_content
        ]
        clues: list[Callable[[Version], bytes]] = [
            lambda version: version.file.digest,
            lambda version: content_hash(version.picture),
            lambda version: pixel_hash(version.picture),
        ]
        renewed = {
            old: new
            for clue in clues
            for old, new in self._alike_in(clue, self.gone)
            if same_photo(old, new) and new.picture not in self.annotated
        }
        # Format 1 hashed no content, so there only the pixels can show a new orientation tag.
        unhashed = [version for version in self.gone if not content_hash(version.picture)]
        for old, new in self._alike_in(_name, unhashed):
            if new.picture not in self.annotated and is_turned(
                self._pixels(old), self._pixels(new)
            ):
                renewed.setdefault(old, new)
        pairs += [(old.picture, new.picture) for old, new in renewed.items()]
        self.connections.copy_values(pairs)
        for old, new in renewed.items():
            for connection in self.connections:
                retouches.share_originals(connection, old.picture, new.picture)
        # One record for each new picture, since a second photo's values may have found no room.
        superseded = set({new.picture: old for old, new in reversed(renewed.items())}.values())
        self.connections.remove_files(old.file for old in superseded)
        self.gone = [version for version in self.gone if version not in superseded]

    def review_retouches(self) -> None:
        """Correct what each shard guessed, and add the retouches that moved as well."""
        recorded = self.connections.retouches()
        likely = [each for each in recorded if each.likely]
        still_there = self.connections.holders(each.original for each in likely)
        doubted = [each._replace(likely=False) for each in likely if each.original in still_there]
        worth_carrying = self.annotated | {each.successor for each in recorded}
        originals = [version for version in self.gone if version.picture in worth_carrying]
        namesakes = [
            Retouch(old.picture, new.picture, likely=True)
            for old, new in self._alike_in(_name, originals)
            if self._outline(old) @ self._outline(new) > LOOKS_ALIKE
        ]
        mistaken, corrected = self._mistaken(recorded)
        renamed = [each for each in recorded if each.successor in self.arrived]
        for connection in self.connections:
            retouches.save(connection, doubted + namesakes + corrected)
            retouches.remove(connection, renamed + mistaken)

    def _mistaken(self, recorded: Sequence[Retouch]) -> tuple[list[Retouch], list[Retouch]]:
        """Find the retouches that took another original's name, as when files are renumbered.

        Return those, and the same with their true originals.
        """
        gone, new = ({each.picture: each for each in some} for some in (self.gone, self.new))
        unlike = [
            each
            for each in recorded
            if each.original in gone and each.successor in new
            if self._outline(gone[each.original]) @ self._outline(new[each.successor]) < LOOKS_ALIKE
        ]
        if not unlike:
            return [], []
        candidates, mistaken, corrected = list(gone.values()), [], []
        outlines = np.array(list(map(self._outline, candidates)))
        for each in unlike:
            alike = np.flatnonzero(outlines @ self._outline(new[each.successor]) > LOOKS_ALIKE)
            if len(alike):
                mistaken.append(each)
            if len(alike) == 1:  # of a burst, it could be any
                corrected.append(Retouch(candidates[alike[0]].picture, each.successor, likely=True))
        return mistaken, corrected

    def _outline(self, version: Version) -> Outline:
        if version.picture not in self._outlines:
            self._outlines[version.picture] = outline(self._pixels(version))
        return self._outlines[version.picture]

    def _alike_in(
        self, clue: Callable[[Version], bytes], olds: Sequence[Version]
    ) -> Iterator[tuple[Version, Version]]:
        """Pair each of `olds` with the new pictures that have the same clue."""
        news = defaultdict(list)
        for new in self.new if olds else ():
            news[clue(new)].append(new)
        for old in olds:
            if len(matches := news.get(clue(old), [])) <= _MOST_NAMESAKES:
                yield from ((old, new) for new in matches)

    def _pixels(self, version: Version) -> Pixels:
        image: Pixels = self.connections.images(self.pyramid, np.array([version.file.picture_id]))[
            0
        ]
        return image


def _name(version: Version) -> bytes:
    return stem(version.file.path)
