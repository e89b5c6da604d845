"""Give retouched photos the annotations of their originals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from cbir.errors import ArgumentError
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import indexer
from cbir.store import retouches
from cbir.store.retouches import Retouch
from cbir.store.shard_connections import ShardConnections
from cbir.util.paths import PathLike, as_path, spellings
from cbir.util.progress import Progress


def carry(
    shards: ShardSet, paths: Sequence[PathLike], source: PathLike | None, progress: Progress
) -> int:
    """Return how many values were carried."""
    if source is not None and not paths:
        raise ArgumentError(f"name the photos that are to get the annotations of {source}")
    # An original that seems gone may only have moved, which a full run alone can tell.
    indexer.catch_up(shards, progress)
    located = indexer.locate(shards, paths, progress)
    with shards.writing() as connections:
        chosen = connections.pictures_of([each.record for each in located])
        if source is not None:
            original = _annotated_at(connections, source)
            return connections.copy_values([(original, picture) for picture in chosen])
        by_successor = defaultdict(list)
        for retouch in connections.retouches():
            by_successor[retouch.successor].append(retouch)
        named = {picture for picture, each in zip(chosen, located, strict=True) if not each.below}
        pairs, followed = [], []
        for picture in dict.fromkeys(chosen) if paths else connections.holders(by_successor):
            history = _history(picture, by_successor, picture in named)
            pairs += [(retouch.original, picture) for retouch in history]
            followed += [retouch for retouch in history if retouch.successor == picture]
        for connection in connections:
            retouches.remove(connection, followed)  # or a value that is removed would come back
        return connections.copy_values(pairs)


def _history(
    picture: bytes, by_successor: Mapping[bytes, list[Retouch]], named: bool
) -> list[Retouch]:
    """Return the retouches that led to `picture`, latest first. Naming it settles any doubt."""
    history: list[Retouch] = []
    pending = [picture]
    while pending:
        for retouch in by_successor.get(pending.pop(0), ()):
            if (retouch.likely or named) and retouch not in history:
                history.append(retouch)
                pending.append(retouch.original)
    return history


def _annotated_at(connections: ShardConnections, path: PathLike) -> bytes:
    """Return the annotated picture that was last at `path`, or else the one that is there."""
    names, annotated = spellings(path), connections.annotated()
    records = [file for file in connections.inside(names) if file.path in names]
    records.sort(key=lambda file: (file.on_disk, -(file.id or 0)))
    for picture in connections.pictures_of(records):
        if picture in annotated:
            return picture
    raise ArgumentError(
        f"{as_path(names[0])}: no annotated photo is or was there. "
        "`cbir annotate export` lists those that are missing."
    )
