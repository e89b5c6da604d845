"""Fill a new library with the rows of a damaged one, making up what they refer to if it is lost."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Table, delete, insert, select, text
from sqlalchemy.exc import IntegrityError

from cbir.spaces.registry import PIXELS
from cbir.store import annotations, files, folders, schema, sketches, spaces
from cbir.store.damaged_file import DamagedFile, Row
from cbir.store.files import NO_LOADER, File
from cbir.store.pictures import HASH_BYTES
from cbir.store.schema import State
from cbir.util.paths import is_within, outermost

UNKNOWN_FOLDER = os.path.abspath(b"/lost+found")
"""Where a picture is said to have been if it has values, but all its names are lost."""


def restore(connection: Connection, damaged: DamagedFile) -> int:
    """Return how many annotations were salvaged."""
    damaged.copy_spaces(connection)
    _drop_unreadable_spaces(connection)
    rows = damaged.rows
    records = [_as_file(row) for row in rows["files"] if row[3] in list(State)]
    _restore_fields(connection, rows["fields"], rows["annotations"] + rows["predictions"])
    annotated = {picture for _, _, picture, *_ in rows["annotations"]}
    named = {file.picture_id for file in records}
    digests = {picture: digest for picture, _, digest in rows["pictures"]}
    # A made-up digest matches no stored image, so `check` has that picture read again.
    kept = {p: digests.get(p) or os.urandom(2 * HASH_BYTES) for p in sorted(annotated | named)}
    _insert(connection, schema.pictures, list(kept.items()))
    for file in sorted(records, key=lambda file: file.id or 0):
        _insert(connection, schema.files, [[getattr(file, c.name) for c in schema.files.c]])
    for picture in annotated - set(connection.scalars(select(schema.files.c.picture_id))):
        path = os.path.join(UNKNOWN_FOLDER, b"picture-%d" % picture)
        nameless = File(picture, b"", 1, 1, "", None, NO_LOADER, path=path, state=State.MISSING)
        files.save(connection, nameless._replace(stamp="0:0:0"))
    for table in (schema.annotations, schema.predictions, schema.dismissals, schema.retouches):
        place = 1 + table.c.keys().index("picture_id")
        _insert(connection, table, [row[1:] for row in rows[table.name] if row[place] in kept])
    _restore_confirmations(connection, rows["confirmations"])
    _restore_folders(connection, [path for _, path in rows["paths"]], records)
    # Spaces count pictures by id, so no new picture may get an id that they have passed.
    built = connection.scalars(select(schema.spaces.c.built_through))
    last = max([0, *digests, *kept, *filter(None, built)])
    connection.execute(text(f"UPDATE sqlite_sequence SET seq = {last} WHERE name = 'pictures'"))
    return len(connection.execute(select(schema.annotations)).all())


def _as_file(row: Row) -> File:
    number, _, *values = row
    return File(**dict(zip(schema.files.c.keys(), (number, *values), strict=False)))


def _insert(connection: Connection, table: Table, rows: Sequence[Sequence[Any]]) -> None:
    for row in rows:
        with suppress(IntegrityError):  # a damaged row may clash with a sound one
            marks, absent = ", ".join("?" * len(table.c)), [None] * (len(table.c) - len(row))
            connection.exec_driver_sql(
                f"INSERT INTO {table.name} VALUES ({marks})", (*row, *absent)
            )


def _drop_unreadable_spaces(connection: Connection) -> None:
    """They are built again at their next use. So are the sketches, whose links are not kept."""
    names = []
    for name in connection.scalars(select(schema.spaces.c.name)).all():
        with suppress(Exception):  # damaged JSON and arrays raise every kind of exception
            connection.execute(select(schema.spaces).where(schema.spaces.c.name == name)).one()
            spaces.arrays(connection, name)
            names.append(name)
    names = [name for name in names if name != sketches.LEVEL.space]
    connection.execute(delete(schema.spaces).where(schema.spaces.c.name.not_in(names)))
    connection.execute(delete(schema.chunks).where(schema.chunks.c.space.not_in(names)))
    # If its recipe was lost, nothing else would know to erase a forgotten picture's details.
    levels = len(spaces.load(connection)[PIXELS].levels(connection))
    unknown = (schema.chunks.c.space == PIXELS) & (schema.chunks.c.level >= levels)
    connection.execute(delete(schema.chunks).where(unknown))


def _restore_fields(connection: Connection, fields: list[Row], values: list[Row]) -> None:
    for number, _, name, kind, tuned in fields:
        try:
            settings = json.loads(tuned or "null")
        except ValueError:
            settings = None
        row = {"id": number, "name": name, "kind": kind, "tuned": settings}
        if kind in ("label", "score", "keywords"):
            connection.execute(insert(schema.fields).prefix_with("OR IGNORE"), row)
    kinds = {field: "score" if label is None else "label" for _, field, _, label, *_ in values}
    for number, kind in kinds.items():
        row = {"id": number, "name": f"salvaged {number}", "kind": kind}
        connection.execute(insert(schema.fields).prefix_with("OR IGNORE"), row)


def _restore_confirmations(connection: Connection, rows: list[Row]) -> None:
    """Keep those that are of a salvaged value. Any other text may be damaged."""
    for field in annotations.all_fields(connection).values():
        given = annotations.given(connection, field)
        intact = {
            picture: given[picture]
            for _, field_id, picture, value in rows
            if field_id == field.id and picture in given and value == json.dumps(given[picture])
        }
        annotations.set_confirmed(connection, field, intact)


def _restore_folders(connection: Connection, paths: list[bytes], records: list[File]) -> None:
    known = [path for path in paths if os.path.isabs(path)]
    holding = {os.path.dirname(file.path) for file in records if file.on_disk}
    lost = outermost(folder for folder in holding if not is_within(folder, known))
    folders.folders.add(connection, known + lost)
    folders.excludes.add(connection, (path for path in paths if not os.path.isabs(path)))
