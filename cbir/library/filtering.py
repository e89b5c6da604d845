"""Turn the arguments that choose images into a `Filter`, or refuse them."""

import math

from cbir.errors import ArgumentError
from cbir.learn.settings import Kind
from cbir.library.annotations.fields import find_field
from cbir.store.filters import HasValue
from cbir.store.shard_connections import ShardConnections


def value_test(
    connections: ShardConnections,
    field: str | None,
    label: str | None,
    low: float | None,
    high: float | None,
    without: bool,
) -> tuple[HasValue, ...]:
    """Return the test that these ask for, if any. Without a `field`, it is of the default one."""
    kind = _kind_of_test(label, low, high)
    if field is None and kind is None and not without:
        return ()
    stored = find_field(connections.fields(), field, kind if field is None else None)
    if kind not in (None, stored.kind):
        raise ArgumentError(
            f'the field "{stored.name}" holds {stored.kind}s, so it cannot be filtered by {kind}'
        )
    return (HasValue(stored.name, label, low, high, negated=without),)


def _kind_of_test(label: str | None, low: float | None, high: float | None) -> Kind | None:
    ends = [end for end in (low, high) if end is not None]
    if any(map(math.isnan, ends)):
        raise ArgumentError("the ends of a range of scores must be numbers, not NaN")
    if label is None:
        return "score" if ends else None
    if ends:
        raise ArgumentError("filter by a label or by a range of scores; no field holds both")
    return "label"
