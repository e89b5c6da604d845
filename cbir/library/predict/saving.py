"""Keep the predictions for indexed images, apart from what the user gave."""

from collections.abc import Sequence
from typing import Any

from cbir.learn.settings import Kind
from cbir.library.core.shard_set import ShardSet
from cbir.store import annotations

Made = tuple[int, Any, float | None]
"""A picture, its predicted value, and the confidence of a label."""


def save_predictions(shards: ShardSet, field: str, kind: Kind, predicted: Sequence[Made]) -> None:
    with shards.writing() as connections:
        given = {} if kind == "keywords" else connections.values(field)
        digests = connections.digests(row for row, _, _ in predicted)
        made = {digests[row]: rest for row, *rest in predicted if digests[row] not in given}
        connections.change(field, kind, made, annotations.delete_predictions)
        connections.change(field, kind, made, annotations.set_predictions)
