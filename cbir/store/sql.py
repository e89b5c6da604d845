"""Small pieces that many statements share."""

import json
import os
import sqlite3
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, cast

import numpy as np
from sqlalchemy import (
    ClauseElement,
    ColumnElement,
    Connection,
    Select,
    and_,
    bindparam,
    func,
    or_,
    select,
)
from sqlalchemy.dialects import sqlite

from cbir.search.arrays import Rows
from cbir.store.connect import driver


def among(column: ColumnElement[Any], values: Iterable[Any] | None = None) -> ColumnElement[bool]:
    """`column IN values`, for any number of them. Without `values`, bind `among` later."""
    packed = bindparam("among") if values is None else json.dumps(list(values))
    return column.in_(select(func.json_each(packed).table_valued("value").c.value))


def under(column: ColumnElement[bytes], path: bytes | None = None) -> ColumnElement[bool]:
    """Match `path` itself and everything inside it. Without `path`, bind its `span` later."""
    ends: Any = [bindparam(name) for name in span(b"/")] if path is None else span(path).values()
    itself, start, end = ends
    # One range holds both, or SQLite would scan a partial index from end to end.
    return and_(column >= itself, column < end, or_(column == itself, column >= start))


def span(path: bytes) -> dict[str, bytes]:
    start = os.path.join(path, b"")
    return {"itself": path, "start": start, "end": start[:-1] + bytes([start[-1] + 1])}


def id_array(connection: Connection, ids: Select[Any]) -> Rows:
    """Return a column of ids, sorted. One joined string is far cheaper than a row for each."""
    joined = connection.scalar(select(func.group_concat(ids.subquery().c[0])))
    return np.sort(np.fromstring(joined or "", np.intp, sep=","))


def plain_rows(connection: Connection, statement: Select[Any]) -> sqlite3.Cursor:
    """Return the driver's own rows, which take half the time of SQLAlchemy's."""
    return cast(sqlite3.Cursor, connection.execute(statement).cursor)


def run_prepared(connection: Connection, statement: ClauseElement, **values: Any) -> sqlite3.Cursor:
    """Run a much-used statement straight on the driver, where microseconds count."""
    sql, constants = _compiled(statement)
    return driver(connection).execute(sql, constants | values)


@lru_cache(maxsize=256)
def _compiled(statement: ClauseElement) -> tuple[str, dict[str, Any]]:
    compiled = statement.compile(dialect=sqlite.dialect(paramstyle="named"))
    return str(compiled), dict(compiled.params or {})
