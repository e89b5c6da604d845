"""Exchange keywords and ratings with other programs, through XMP."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from cbir.errors import ArgumentError
from cbir.imaging.kinds import IMAGE_SUFFIXES, RAW_SUFFIXES
from cbir.imaging.xmp import MAX_BYTES, Packet, Said, embedded
from cbir.library.annotations.export import Annotation
from cbir.library.annotations.fields import find_field
from cbir.library.annotations.tables import Entry
from cbir.library.annotations.writing import Written, write
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import indexer
from cbir.library.index.walk import folded
from cbir.store import annotations, files
from cbir.store.files import File
from cbir.store.schema import State
from cbir.util.moving import write_whole
from cbir.util.open_libraries import open_other
from cbir.util.paths import PathLike, as_path
from cbir.util.places import in_other_library
from cbir.util.progress import Progress, tracked

_USUAL_FIELDS = "keywords", "label", "rating"


@dataclass
class Sidecars:
    written: dict[Path, str] = field(default_factory=dict)
    """Each sidecar that was made or changed, and how."""
    unchanged: int = 0
    left: dict[Path, str] = field(default_factory=dict)
    """Those that could not be written, and why."""


class _Folder:
    """Says whose each sidecar is. `a.xmp` could be that of `a.jpg` or of `a.png`."""

    def __init__(self, path: bytes) -> None:
        self._sidecars: dict[str, bytes] = {}
        self._photos: dict[str, list[bytes]] = defaultdict(list)
        for name in sorted(os.listdir(path)):
            stem, suffix = os.path.splitext(folded(name))
            if suffix == ".xmp":
                self._sidecars[stem] = os.path.join(path, name)
            elif suffix in IMAGE_SUFFIXES | RAW_SUFFIXES:
                self._photos[stem].append(name)

    def own(self, photo: bytes) -> list[bytes]:
        """Return the sidecars that a photo has, the more specific first."""
        name = os.path.basename(photo)
        stem = os.path.splitext(folded(name))[0]
        has_double = sum(folded(each) == folded(name) for each in self._photos[stem]) > 1
        exact = photo + b".xmp" if os.path.lexists(photo + b".xmp") else None
        specific = exact if has_double else self._sidecars.get(folded(name))
        general = self._sidecars.get(stem) if self._owns_stem(name) else None
        return [each for each in (specific, general) if each]

    def disputed(self, photo: bytes) -> bytes | None:
        stem = os.path.splitext(folded(os.path.basename(photo)))[0]
        has_owner = any(map(self._owns_stem, self._photos[stem]))
        return None if has_owner or not self._photos[stem] else self._sidecars.get(stem)

    def new(self, photo: bytes) -> bytes:
        is_adobes = _is_raw(photo) and self._owns_stem(os.path.basename(photo))
        return (os.path.splitext(photo)[0] if is_adobes else photo) + b".xmp"

    def _owns_stem(self, name: bytes) -> bool:
        """Beside its JPEG, the stem is a RAW file's, as Adobe's programs have it."""
        namesakes = self._photos[os.path.splitext(folded(name))[0]]
        return [name] in (namesakes, list(filter(_is_raw, namesakes)))


def read_xmp(
    shards: ShardSet, paths: Sequence[PathLike], overwrite: bool, progress: Progress
) -> Written:
    records, folders, unread = _records(shards, paths, progress), cache(_Folder), dict[Path, str]()
    said = [
        _read(file, folders, unread)
        for file in tracked(records, len(records), "Reading XMP", progress)
    ]
    with shards.writing() as connections:
        ratings, labels = connections.values("rating"), connections.values("label")
        entries, conflicts, cleared = [], [], dict[bytes, None]()
        pictures = connections.pictures_of(records)
        for file, picture, (keywords, stars) in zip(records, pictures, said, strict=True):
            # A label goes out as a keyword, and need not come back as one.
            entries += [
                Entry(file, "keywords", k) for k in keywords or () if k != labels.get(picture)
            ]
            held = ratings.get(picture)
            if stars is None or (isinstance(held, float) and held != stars == _whole(held)):
                continue
            if held not in (None, stars) and not overwrite:
                path = as_path(file.path)
                conflicts.append(
                    [Annotation(path, "rating", each, "score") for each in (held, stars)]
                )
            elif stars:
                entries.append(Entry(file, "rating", stars))
            elif held:
                cleared[picture] = None
        if cleared:
            connections.change("rating", "score", cleared, annotations.delete_values)
        written = write(connections, entries, {"keywords": "keywords", "rating": "score"})
    written.conflicts += conflicts
    written.unread = unread
    return written


def _read(file: File, folders: Callable[[bytes], _Folder], unread: dict[Path, str]) -> Said:
    """Return what a photo's sidecars say, and else the photo. Failures go into `unread`."""
    found = Said()
    try:
        folder = folders(os.path.dirname(source := file.path))
        if disputed := folder.disputed(file.path):
            unread[as_path(disputed)] = "several photos have its name, and it could belong to any"
        for source in folder.own(file.path):
            found = found.over(_packet(source).said())
        source = file.path
        if None in found:
            keywords, stars = _embedded(file)
            found = found.over(Said(keywords, stars or None))  # cameras write 0 into every photo
    except (OSError, ValueError) as error:
        unread[as_path(source)] = getattr(error, "strerror", None) or str(error)
    return found


def write_xmp(
    shards: ShardSet,
    paths: Sequence[PathLike],
    names: Sequence[str],
    dry_run: bool,
    progress: Progress,
) -> Sidecars:
    records, folders, done = _records(shards, paths, progress), cache(_Folder), Sidecars()
    with shards.reading() as connections:
        fields = connections.fields()
        names = names or [name for name in _USUAL_FIELDS if name in fields]
        chosen = [find_field(fields, name) for name in names] or [find_field(fields, None)]
        values = {each.name: connections.values(each.name) for each in chosen}
        others = [
            connections.values(each.name)
            for each in fields.values()
            if each.kind != "score" and each.name not in values
        ]
        pictures = connections.pictures_of(records)
    scores = [values.pop(each.name) for each in chosen if each.kind == "score"]
    if len(scores) > 1:
        raise ArgumentError("XMP has one rating, so name one field of scores at most")
    for file, picture in tracked(
        zip(records, pictures, strict=True), len(records), "Writing XMP", progress
    ):
        keywords, standing = _words(values.values(), picture), _words(others, picture)
        stars, sidecar = scores[0].get(picture) if scores else None, file.path
        try:
            folder = folders(os.path.dirname(file.path))
            new = [folder.new(file.path)] if keywords or stars is not None else []
            for sidecar in folder.own(file.path) or new:
                wanted = keywords if values else None
                change = _update(sidecar, file, wanted, standing, stars, dry_run)
                done.written |= {as_path(sidecar): change} if change else {}
                done.unchanged += not change
        except (OSError, ValueError) as error:
            done.left[as_path(sidecar)] = getattr(error, "strerror", None) or str(error)
    return done


def _update(
    sidecar: bytes,
    file: File,
    keywords: set[str] | None,
    standing: set[str],
    stars: float | None,
    dry_run: bool,
) -> str:
    """Bring one sidecar up to date, and say what that changed.

    The `standing` words are those of other fields: they are neither added nor taken out.
    """
    if in_other_library(sidecar):
        raise ValueError("it would lie in another program's library")
    if stars is not None and not -1 <= stars <= 5:
        raise ValueError(f"a rating runs from -1 to 5, and this is {stars:g}")
    exists = os.path.lexists(sidecar)
    packet = _packet(sidecar) if exists else Packet()
    before = packet.said()
    if keywords is not None:
        if keywords and before.keywords is None:
            with suppress(ValueError):  # the sidecar's keywords will hide the photo's own
                packet.adopt(set(_embedded(file).keywords or ()))
        packet.set_keywords(keywords | standing.intersection(before.keywords or ()))
    if stars is not None:
        packet.set_rating(_whole(stars))
    after = packet.said()
    old, new = (each.keywords or frozenset() for each in (before, after))
    changes = [f"+{word}" for word in sorted(new - old)] + [
        f"-{word}" for word in sorted(old - new)
    ]
    if after.rating != before.rating:
        changes.append(
            f"rating {after.rating:g}" + (f", was {before.rating:g}" if before.rating else "")
        )
    if changes and not dry_run:
        if exists and not os.access(sidecar, os.W_OK):
            raise ValueError("it is read-only")
        write_whole(os.path.realpath(sidecar), bytes(packet), replace=exists)
    return ", ".join(changes)


def _records(shards: ShardSet, paths: Sequence[PathLike], progress: Progress) -> list[File]:
    if paths:
        return list(dict.fromkeys(each.record for each in indexer.locate(shards, paths, progress)))
    indexer.catch_up(shards, progress)
    with shards.reading() as connections:
        return connections.files(lambda each: files.in_state(each, State.PRESENT))


def _packet(sidecar: bytes) -> Packet:
    with open_other(sidecar) as stream:
        return Packet(stream.read(min(os.path.getsize(sidecar), MAX_BYTES + 1)))


def _embedded(file: File) -> Said:
    with open_other(file.path) as stream:
        try:
            return embedded(stream, os.fsdecode(file.path))
        except Exception as error:  # decoders raise every kind of exception on damaged files
            raise ValueError(f"its own metadata is damaged: {error}") from error


def _whole(stars: float) -> int:
    return int(stars + 0.5) if stars >= 0 else round(stars)


def _words(fields: Iterable[Mapping[bytes, Any]], picture: bytes) -> set[str]:
    held = (values.get(picture, ()) for values in fields)
    return {word for own in held for word in ([own] if isinstance(own, str) else own)}


def _is_raw(name: bytes) -> bool:
    return os.path.splitext(folded(name))[1] in RAW_SUFFIXES
