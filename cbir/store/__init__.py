"""The library file: its schema and every SQL statement.

Other packages pass a `Connection` from `Database` to the functions here, and never use it.
"""

from sqlalchemy import Connection

__all__ = ["Connection"]
