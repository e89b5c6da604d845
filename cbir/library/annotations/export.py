"""List every stored value, beside the files of its picture or the last path that it had."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cbir.errors import CbirError
from cbir.learn.settings import Kind
from cbir.library.annotations.fields import find_field
from cbir.library.annotations.names import picture_tag
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import indexer
from cbir.library.index.lookup import Lookup
from cbir.store import annotations
from cbir.store.annotations import StoredField, Value
from cbir.store.schema import State
from cbir.store.shard_connections import ShardConnections
from cbir.util.paths import as_path
from cbir.util.progress import silent


class Annotation(NamedTuple):
    path: Path
    field: str
    value: Value
    kind: Kind
    confidence: float | None = None
    missing: bool = False
    """Whether the picture is nowhere on disk. `path` is where it was, and may hold another."""
    picture: str = ""
    """Identifies the picture, so that importing the value cannot give it to another."""


def export(shards: ShardSet, field: str | None, predicted: bool) -> list[Annotation]:
    with shards.reading() as connections:
        annotated = connections.files_of(connections.rows(connections.annotated()))
    if Lookup(shards).any_changed(annotated):
        with suppress(CbirError):  # nothing may stand between users and their values
            indexer.catch_up(shards, silent)
    with shards.reading() as connections:
        every = connections.fields()
        chosen = [find_field(every, field)] if field else every.values()
        found = {row for each in chosen for row in _rows(connections, each, predicted)}
    return sorted(found, key=_order)


def _rows(
    connections: ShardConnections, field: StoredField, predicted: bool
) -> Iterator[Annotation]:
    """Libraries that differ on a picture each give their own value. Any other takes theirs."""
    own: dict[int, tuple[Value, float | None]]
    if predicted:
        own = connections.values_by_row(field.name, annotations.predicted)
    else:
        own = {row: (value, None) for row, value in connections.values_by_row(field.name).items()}
    by_picture = {picture: own[row] for row, picture in connections.digests(own).items()}
    pictures = connections.rows(by_picture)
    listed, last_paths = set(), {}
    for file in connections.files_of(pictures):
        picture = pictures[file.picture_id]
        value, confidence = own.get(file.picture_id, by_picture[picture])
        path, tag = as_path(file.path), picture_tag(picture)
        for each, sureness in _singly(field, value, confidence):
            row = Annotation(path, field.name, each, field.kind, sureness, not file.on_disk, tag)
            if file.state == State.PRESENT:
                listed.add((picture, each))
                yield row
            elif not file.on_disk:
                last_paths[picture, each] = row
    yield from (row for key, row in last_paths.items() if key not in listed)


def _singly(field: StoredField, value: Any, confidence: float | None) -> list[tuple[Value, Any]]:
    """Each keyword gets a row of its own."""
    if field.kind != "keywords":
        return [(value, confidence)]
    return list((value if isinstance(value, dict) else dict.fromkeys(value)).items())


def _order(row: Annotation) -> tuple[bytes, str, bool, str]:
    return bytes(row.path), row.field, not row.missing, str(row.value)
