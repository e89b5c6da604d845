"""Change some of the keywords that pictures have, and leave their others."""

from collections.abc import Collection, Iterable

from cbir.store import annotations
from cbir.store.shard_connections import ShardConnections


def replace_keyword(
    connections: ShardConnections, name: str, pictures: Iterable[bytes] | None, old: str, *new: str
) -> int:
    """Take `old` off these pictures, or off all, in favour of `new`; return how many had it."""
    held = connections.values(name)
    having = [p for p in (held if pictures is None else pictures) if old in held.get(p, ())]
    changed = {picture: {*held[picture]} - {old} | {*new} for picture in having}
    connections.change(name, "keywords", changed, annotations.set_values)
    return len(changed)


def accept_keywords(
    connections: ShardConnections, name: str, chosen: Collection[bytes] | None, least: float
) -> int:
    held, changed, count = connections.values(name), {}, 0
    for picture, (suggested, _) in connections.values(name, annotations.predicted).items():
        sure = [keyword for keyword, confidence in suggested.items() if confidence >= least]
        if sure and (chosen is None or picture in chosen):
            changed[picture], count = (*held.get(picture, ()), *sure), count + len(sure)
    connections.change(name, "keywords", changed, annotations.set_values)
    return count
