"""Read again as little as will put right the pictures that format 1 stored.

Its loader got a few kinds of file wrong, which their headers show. And it told pictures apart only
by their stored pixels, which matters only where different files have the same ones.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import closing
from typing import NamedTuple

from cbir.imaging import LOADER_VERSION
from cbir.library.core.shard import Shard
from cbir.library.index.detailing import pyramid_to_write
from cbir.library.index.read import Confirmed, Outcome, Read, Task, read_all
from cbir.library.index.stamps import is_unchanged
from cbir.library.index.survey import Options
from cbir.library.index.writer import PictureWriter, in_commits, writing_pictures
from cbir.store import files, pictures
from cbir.store.files import NO_LOADER, File
from cbir.store.pictures import content_hash, pixel_hash
from cbir.store.schema import State
from cbir.store.shard_connections import ShardConnections
from cbir.util.progress import Progress, tracked


class Outdated(NamedTuple):
    file: File
    shared: bool
    """Whether another file or picture has the same pixels, which only decoding can settle."""


def outdated_files(
    connections: ShardConnections, only: Collection[bytes] | None = None
) -> list[list[Outdated]]:
    """Return, for each library, the files to look at again: all, or those of `only` pictures."""
    if not any(map(pictures.any_partial, connections)):
        return [[] for _ in connections]
    libraries: list[list[tuple[File, bytes]]] = []
    files_by_pixels: dict[bytes, set[tuple[bytes, bytes]]] = defaultdict(set)
    for connection in connections:
        if only is None:
            records = files.load(connection)
        else:
            records = files.of_pictures(connection, pictures.find_all(connection, only).values())
        digests = pictures.digests(connection, [file.picture_id for file in records])
        libraries.append([(file, digests[file.picture_id]) for file in records])
        for file, digest in libraries[-1]:
            files_by_pixels[pixel_hash(digest)].add((file.digest, digest))

    def outdated(library: list[tuple[File, bytes]]) -> list[Outdated]:
        by_bytes: dict[bytes, Outdated] = {}
        for file, digest in library:
            shared = len(files_by_pixels[pixel_hash(digest)]) > 1
            doubtful = not content_hash(digest) and (shared or file.loader < LOADER_VERSION)
            if doubtful and file.on_disk and is_unchanged(file):
                by_bytes.setdefault(file.digest, Outdated(file, shared))
        return list(by_bytes.values())

    return list(map(outdated, libraries))


def upgrade_share(
    shard: Shard,
    todo: Sequence[Outdated],
    options: Options,
    progress: Progress,
) -> list[bytes]:
    """Return the paths of the files whose stored pixels changed. Doing this twice does no harm."""
    tasks = (Task(file.path, file.size, frozenset(), not shared, False) for file, shared in todo)
    changed: list[bytes] = []
    with shard.database.long_job(progress):
        pyramid = pyramid_to_write(shard, 0, progress)
        with closing(read_all(tasks, pyramid, options.jobs, options.timeout)) as outcomes:
            results = tracked(zip(todo, outcomes, strict=True), len(todo), "Upgrading", progress)
            for batch in in_commits(results, pyramid):
                with writing_pictures(shard.database, pyramid) as writer:
                    for (file, _), outcome in batch:
                        changed += _revise(writer, file, outcome)
    return changed


def _revise(writer: PictureWriter, file: File, outcome: Outcome) -> list[bytes]:
    """Rewrite every record of the same bytes as `file`; return their paths if the pixels change."""
    connection = writer.connection
    records = files.of_pictures(connection, [file.picture_id])
    records = [record for record in records if record.digest == file.digest]
    if isinstance(outcome, Confirmed):
        for record in records:
            files.save(connection, record._replace(loader=LOADER_VERSION, **outcome.size._asdict()))
        return []
    if not (records and isinstance(outcome, Read) and outcome.picture):
        return []  # it keeps its old pixels, and is tried again by the next run
    if outcome.digest != file.digest:
        return []  # it has just been edited, which the next run will see
    old_pixels = pixel_hash(pictures.digest_of(connection, file.picture_id))
    content = writer.store(file.digest, outcome.picture, file)
    agreed = writer.inherit(file.picture_id, content.picture_id)
    for record in records:
        files.save(connection, record.holding(content))
    if not agreed:
        # Its twin was given another value, so this record keeps the old one within reach.
        files.save(connection, file._replace(id=None, state=State.REPLACED, loader=NO_LOADER))
    if old_pixels == pixel_hash(outcome.picture.digest):
        return []
    return [record.path for record in records if record.state == State.PRESENT]
