"""Which files a command covers. A `Filter` becomes SQL here, and nowhere else."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Select,
    and_,
    exists,
    func,
    literal,
    or_,
    select,
    text,
)

from cbir.search.arrays import Rows
from cbir.store import files as file_records
from cbir.store.files import File, Name
from cbir.store.schema import State, annotations, fields, files
from cbir.store.sql import among, id_array, run_prepared, under
from cbir.util.paths import PathLike, spellings

# SQLite takes the index on path only if it sees that index's own condition, word for word.
_BY_PATH = text("files.state != 'replaced'")


class HasValue(NamedTuple):
    """A test of one field: that it has this label, a score in this range, or else any value."""

    field: str
    label: str | None = None
    low: float | None = None
    high: float | None = None
    negated: bool = False
    among_keywords: bool = False
    """Whether `label` is one of several keywords, or a step in the path of one."""


class Filter(NamedTuple):
    """Admits the files that are on disk and pass every test, each under one of its names."""

    folder: tuple[bytes, ...] = ()
    """The spellings of one folder to be in, or none for anywhere."""
    values: tuple[HasValue, ...] = ()
    taken: tuple[str, str] | None = None
    """The first and the last date, or as much of the start of each as matters."""
    cameras: tuple[tuple[str, bool], ...] = ()
    """Parts of a camera's name, each with whether it must be absent."""


EVERYTHING = Filter()


def in_folder(folder: PathLike | None) -> Filter:
    return EVERYTHING if folder is None else Filter(tuple(spellings(folder)))


def picture_ids(connection: Connection, wanted: Filter) -> Rows:
    """Return the picture of each admitted file, sorted, with repeats."""
    return id_array(connection, select(files.c.picture_id).where(*conditions(wanted)))


def names(connection: Connection, wanted: Filter, pictures: Sequence[int]) -> list[Name]:
    """Return the admitted files of some pictures."""
    rows = run_prepared(connection, _names_statement(wanted), among=json.dumps(pictures))
    return list(map(Name._make, rows))


def records(connection: Connection, wanted: Filter) -> list[File]:
    return file_records.load(connection, *conditions(wanted))


def count(connection: Connection, wanted: Filter) -> int:
    return (
        connection.scalar(select(func.count()).select_from(files).where(*conditions(wanted))) or 0
    )


def page(connection: Connection, wanted: Filter, offset: int, limit: int) -> list[File]:
    """Return some of the admitted files, in order of path."""
    ids = select(files.c.id).where(*conditions(wanted, by_path=True)).order_by(files.c.path)
    found = file_records.by_id(
        connection, connection.scalars(ids.offset(offset).limit(limit)).all()
    )
    return sorted(found, key=lambda file: file.path)


@lru_cache(maxsize=16)
def _names_statement(wanted: Filter) -> Select[Any]:
    columns = select(*(files.c[name] for name in Name._fields))
    tests = _tests(wanted, _unindexed(files.c.state))
    return columns.where(among(files.c.picture_id), *tests)


def conditions(wanted: Filter, by_path: bool = False) -> list[Any]:
    if by_path or wanted.folder:
        return [_BY_PATH, *_tests(wanted, _unindexed(files.c.state))]
    return _tests(wanted, files.c.state)


def _tests(wanted: Filter, state: ColumnElement[str]) -> list[ColumnElement[bool]]:
    tests = list(map(_has_value, wanted.values))
    if wanted.taken:
        first, last = wanted.taken
        tests.append(files.c.taken.between(first, last + "~"))  # which sorts after any ending
    for part, negated in wanted.cameras:
        camera = func.lower(func.coalesce(files.c.camera, ""))
        has_it = and_(camera != "", func.instr(camera, func.lower(part)) > 0)
        tests.append(~has_it if negated else has_it)
    if not wanted.folder:
        return [state == State.PRESENT, *tests]
    # A link stands in for a file whose main name lies outside the folder.
    other = files.alias()
    better_name = exists().where(
        other.c.picture_id == files.c.picture_id,
        other.c.inode == files.c.inode,
        or_(
            _unindexed(other.c.state) == State.PRESENT,
            and_(other.c.state == State.LINK, other.c.id < files.c.id),
        ),
        _is_in_folder(other, wanted),
    )
    one_name = or_(state == State.PRESENT, and_(state == State.LINK, ~better_name))
    return [_is_in_folder(files, wanted), one_name, *tests]


def _is_in_folder(table: FromClause, wanted: Filter) -> ColumnElement[bool]:
    return or_(*(under(table.c.path, spelling) for spelling in wanted.folder))


def _has_value(test: HasValue) -> ColumnElement[bool]:
    field = select(fields.c.id).where(fields.c.name == test.field).scalar_subquery()
    found = exists().where(
        annotations.c.field_id == field, annotations.c.picture_id == files.c.picture_id
    )
    if test.among_keywords:
        steps = literal("|") + func.replace(annotations.c.label, "\n", "||") + "|"
        found = found.where(func.instr(steps, f"|{test.label}|") > 0)
    elif test.label is not None:
        found = found.where(annotations.c.label == test.label)
    if test.low is not None:
        found = found.where(annotations.c.score >= test.low)
    if test.high is not None:
        found = found.where(annotations.c.score <= test.high)
    return ~found if test.negated else found


def _unindexed(column: ColumnElement[str]) -> ColumnElement[str]:
    """Keep SQLite off the index on state, which it would prefer though nearly all rows pass."""
    return column.concat("")
