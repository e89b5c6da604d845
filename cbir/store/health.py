"""SQLite's own checks."""

from sqlalchemy import Connection


def damage(connection: Connection) -> list[str]:
    """Return what SQLite finds wrong with the file's structure and references."""
    found = list(connection.exec_driver_sql("PRAGMA integrity_check(20)").scalars())
    if found != ["ok"]:
        return found
    broken = connection.exec_driver_sql("PRAGMA foreign_key_check")
    return [
        f"row {row} of {table} refers to nothing in {parent}" for table, row, parent, _ in broken
    ]
