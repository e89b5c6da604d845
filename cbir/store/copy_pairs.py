"""Which pictures were found to be copies, and which the user says are not."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select

from cbir.store.schema import dismissals, links, pictures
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


def dismissed(connection: Connection) -> list[tuple[int, int, bool]]:
    return [
        (number, picture, repeated)
        for number, picture, repeated in connection.execute(select(dismissals))
    ]


def dismiss(connection: Connection, file_counts: Mapping[int, int]) -> None:
    number = (connection.scalar(select(func.max(dismissals.c.number))) or 0) + 1
    rows = [{"picture_id": picture, "repeated": n > 1} for picture, n in file_counts.items()]
    connection.execute(insert(dismissals).values(number=number), rows)


def restore(connection: Connection, picture_ids: Collection[int]) -> None:
    connection.execute(delete(dismissals).where(among(dismissals.c.picture_id, picture_ids)))
