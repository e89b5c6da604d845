"""Find likely wrong annotations, odd photos, and the images most worth annotating next."""

from collections.abc import Collection, Iterable

from cbir.errors import ArgumentError
from cbir.library.annotations.fields import field_name, find_field
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.choices import settle
from cbir.library.predict.next_up import worth_annotating
from cbir.library.predict.oddities import Oddities
from cbir.library.predict.results import Finding
from cbir.library.predict.suspects import suspects
from cbir.library.query.describe import prepare
from cbir.store.annotations import StoredField
from cbir.store.filters import Filter
from cbir.util.progress import Progress

KINDS = ("suspect", "outlier", "blank", "tiny", "next")


def wanted_kinds(only: str | Iterable[str], with_next: bool) -> set[str]:
    kinds = {only} if isinstance(only, str) else set(only or KINDS)
    if unknown := kinds.difference(KINDS):
        raise ArgumentError(
            f'there is no finding "{min(unknown)}". Choose from: {", ".join(KINDS)}.'
        )
    return kinds if with_next else kinds - {"next"}


def audit(
    shards: ShardSet,
    name: str | None,
    space: str | None,
    kinds: Collection[str],
    limit: int,
    progress: Progress,
) -> list[Finding]:
    """Return up to `limit` findings of each of these `kinds`, in the order of `KINDS`."""
    _check(limit)
    field = _field(shards, name, kinds)
    if not shards.has_images():
        return []
    settings, _ = settle(shards, field, {"space": space})
    if {"suspect", "outlier", "next"}.intersection(kinds):
        prepare(shards, settings.space, 0, progress, named=bool(space))
    found = suspects(shards, field, space, limit, progress) if "suspect" in kinds else []
    oddities = Oddities(shards, field, progress)
    if "outlier" in kinds:
        found += oddities.outliers(settings, limit)
    if "blank" in kinds:
        found += oddities.blank(limit)
    if "tiny" in kinds:
        found += oddities.tiny(limit)
    if "next" in kinds:
        found += worth_annotating(shards, field, settings, limit, progress)
    return found


def next_to_annotate(
    shards: ShardSet, name: str, limit: int, wanted: Filter, progress: Progress
) -> list[Finding]:
    _check(limit)
    with shards.reading() as connections:
        field = connections.fields().get(field_name(name)) or _empty_field(name)
    settings, _ = settle(
        shards, field._replace(kind="label") if field.kind == "keywords" else field, {}
    )
    return worth_annotating(shards, field, settings, limit, progress, wanted)


def _check(limit: int) -> None:
    if limit < 1:
        raise ArgumentError(f"the limit must be at least 1, not {limit}")


def _field(shards: ShardSet, name: str | None, kinds: Collection[str]) -> StoredField:
    """Insist on a field only where the answer depends on which it is."""
    with shards.reading() as connections:
        fields = connections.fields()
    if name is None:
        fields = {key: each for key, each in fields.items() if each.kind != "keywords"}
    try:
        return find_field(fields, name)
    except ArgumentError:
        is_ambiguous = bool(fields) and ("suspect" in kinds or "next" in kinds)
        if name is not None or is_ambiguous or set(kinds) == {"suspect"}:
            raise
        return _empty_field("label")


def _empty_field(name: str) -> StoredField:
    return StoredField(0, name, "label", None)
