"""Upgrade libraries with Alembic. A new or current library never imports this."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from cbir.errors import LibraryError
from cbir.store import schema
from cbir.store.connect import connect, driver, plain_errors, transaction

_PACKAGE = Path(__file__).parents[1]
# The wheel carries the revisions inside the package; a checkout has them beside it.
REVISIONS = next(p for p in (_PACKAGE / "migrations", _PACKAGE.parent / "migrations") if p.is_dir())


def upgrade(path: Path) -> None:
    """Back the library up, then bring it to the current version in one transaction."""
    # Foreign keys stay off here: rebuilding a parent table would otherwise take its children.
    with connect(path) as connection, transaction(connection, path, "BEGIN IMMEDIATE"):
        version = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        if version < schema.VERSION:
            _back_up(path, path.with_name(f"{path.name}.v{version}.backup"))
            _run_revisions(connection)
            if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise LibraryError(f"{path}: the upgrade would lose records, so it was undone")


def _back_up(path: Path, backup: Path) -> None:
    draft = backup.with_name(f"{backup.name}-new")
    try:
        with connect(path) as source, plain_errors(backup), closing(sqlite3.connect(draft)) as copy:
            draft.chmod(path.stat().st_mode)
            driver(source).backup(copy)
        os.replace(draft, backup)
    finally:
        draft.unlink(missing_ok=True)


def _run_revisions(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(REVISIONS).replace("%", "%%"))
    command.upgrade(config, str(schema.VERSION))
    connection.exec_driver_sql(f"PRAGMA user_version = {schema.VERSION}")
