"""Which pictures were found to be copies, and what the user has decided about them."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select

from cbir.store.schema import dismissals, keepers, links, pictures
from cbir.store.sql import among

Pair = tuple[int, int]


def load(connection: Connection) -> dict[Pair, Any]:
    return {(first, second): link for first, second, link in connection.execute(select(links))}


def save(connection: Connection, found: Mapping[Pair, Any]) -> None:
    # Some pictures may have been forgotten since they were compared.
    ids = {picture for pair in found for picture in pair}
    alive = set(connection.scalars(select(pictures.c.id).where(among(pictures.c.id, ids))))
    rows = [
        {"first_id": pair[0], "second_id": pair[1], "link": link}
        for pair, link in found.items()
        if alive.issuperset(pair)
    ]
    if rows:
        connection.execute(insert(links).prefix_with("OR REPLACE"), rows)


def clear(connection: Connection) -> None:
    connection.execute(delete(links))


class Dismissed(NamedTuple):
    """A row of the `dismissals` table."""

    number: int
    picture_id: int
    repeated: bool = False
    file_id: int | None = None


def dismissed(connection: Connection) -> list[Dismissed]:
    return list(map(Dismissed._make, connection.execute(select(dismissals))))


def next_dismissal(connection: Connection) -> int:
    return (connection.scalar(select(func.max(dismissals.c.number))) or 0) + 1


def dismiss(connection: Connection, rows: Iterable[Dismissed]) -> None:
    connection.execute(insert(dismissals), [row._asdict() for row in rows])


def restore(connection: Connection, picture_ids: Collection[int]) -> None:
    connection.execute(delete(dismissals).where(among(dismissals.c.picture_id, picture_ids)))


def restore_number(connection: Connection, number: int) -> None:
    connection.execute(delete(dismissals).where(dismissals.c.number == number))


def chosen_keepers(connection: Connection) -> dict[int | None, int]:
    """Return the number of each file's choice."""
    return dict(connection.execute(select(keepers.c.file_id, keepers.c.number)).all())


def choose_keepers(connection: Connection, file_ids: Collection[int | None], undo: bool) -> None:
    connection.execute(delete(keepers).where(among(keepers.c.file_id, file_ids)))
    if not undo:
        connection.execute(insert(keepers), [{"file_id": each} for each in file_ids])
