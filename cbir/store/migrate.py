"""Upgrade libraries with Alembic. A new or current library never imports this."""

import shutil
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from cbir.errors import LibraryError
from cbir.store import schema
from cbir.store.connect import connect, driver, plain_errors, transaction
from cbir.store.create import drafted

_PACKAGE = Path(__file__).parents[1]
# The wheel carries the revisions inside the package; a checkout has them beside it.
REVISIONS = next(p for p in (_PACKAGE / "migrations", _PACKAGE.parent / "migrations") if p.is_dir())


def upgrade(path: Path) -> None:
    """Back the library up, then bring it to the current version in one transaction."""
    # Foreign keys stay off here: rebuilding a parent table would otherwise take its children.
    with connect(path) as connection, transaction(connection, path, "BEGIN IMMEDIATE"):
        version = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        if version < schema.VERSION:
            # Written first, so that a read-only library is refused before it is copied.
            connection.exec_driver_sql(f"PRAGMA user_version = {schema.VERSION}")
            _back_up(path, path.with_name(f"{path.name}.v{version}.backup"))
            _run_revisions(connection)
            if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise LibraryError(f"{path}: the upgrade would lose records, so it was undone")


def _back_up(path: Path, backup: Path) -> None:
    with drafted(backup) as draft:
        status = path.stat()
        if shutil.disk_usage(path.parent).free < status.st_size:
            raise LibraryError(
                f"{path}: the disk is too full for the backup that precedes an upgrade "
                f"({status.st_size / 1e6:,.0f} MB). Until there is room, it can only be read."
            )
        with connect(path) as source, plain_errors(backup), connect(draft, create=True) as copy:
            draft.chmod(status.st_mode)
            driver(source).backup(driver(copy))


def _run_revisions(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(REVISIONS).replace("%", "%%"))
    command.upgrade(config, str(schema.VERSION))
