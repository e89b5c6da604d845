"""Make a new library from the declared schema, which is quicker than loading Alembic."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table

from cbir.store import schema
from cbir.store.connect import PAGE_BYTES, connect, driver, transaction

_STAMP = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def create(path: Path, initialise: Callable[[Connection], None]) -> None:
    """Make a library appear at `path` whole, or not at all."""
    with drafted(path) as draft, connect(draft, create=True) as connection:
        driver(connection).execute(f"PRAGMA page_size = {PAGE_BYTES}")
        with transaction(connection, path, "BEGIN IMMEDIATE"):
            connection.exec_driver_sql(f"PRAGMA application_id = {schema.APPLICATION_ID}")
            connection.exec_driver_sql(f"PRAGMA user_version = {schema.VERSION}")
            schema.metadata.create_all(connection, checkfirst=False)
            _STAMP.create(connection)
            connection.execute(_STAMP.insert().values(version_num=str(schema.VERSION)))
            initialise(connection)


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yield a name to write a database under. If the block succeeds, it becomes `path`."""
    draft = path.with_name(f"{path.name}-new")

    def discard() -> None:
        draft.unlink(missing_ok=True)
        draft.with_name(f"{draft.name}-journal").unlink(missing_ok=True)

    discard()  # a killed run may have left one
    try:
        yield draft
        os.replace(draft, path)
    finally:
        discard()
