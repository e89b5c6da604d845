"""Settle the settings: what the caller asked for, then what was tuned, then the defaults."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

from cbir.errors import ArgumentError
from cbir.learn.settings import DEFAULTS, Basis, Kernel, Method, Neighbours, Settings
from cbir.library.core.shard_set import ShardSet
from cbir.spaces.registry import NAMES, get_space
from cbir.spaces.space import Space
from cbir.store.annotations import StoredField
from cbir.store.database import writes_allowed
from cbir.store.spaces import StoredSpace


class VoteChoices(TypedDict, total=False):
    space: str | None
    k: Neighbours | None
    kernel: Kernel | None
    width: float | None
    weights: Mapping[str, float] | None


class FitChoices(VoteChoices, total=False):
    method: Method | None
    basis: Basis | None
    ridge: float | None
    extrapolate: bool | None


def available_spaces(shards: ShardSet) -> list[str]:
    """Best first. A space with a model takes long to build, so it counts only once asked for."""
    with shards.first_nonempty().snapshot() as snapshot:
        return [
            space.name
            for space in map(get_space, reversed(NAMES))
            if not space.default_model
            or snapshot.is_current(space.name)
            or _can_grow(space, snapshot.spaces.get(space.name))
        ]


def _can_grow(space: Space, stored: StoredSpace[Any] | None) -> bool:
    return stored is not None and space.bytes_to_download(stored.recipe.model) == 0


def is_plain(asked: Mapping[str, Any]) -> bool:
    """Whoever sets one of these wants the textbook's vote or fit, and nothing else."""
    return any(asked.get(name) is not None for name in ("k", "kernel", "width", "method"))


def settle(shards: ShardSet, field: StoredField, asked: Mapping[str, Any]) -> tuple[Settings, bool]:
    """Return the settings, and whether they start from tuned ones."""
    if field.kind == "keywords":
        raise ArgumentError(f'the field "{field.name}" holds keywords, which only `label` takes')
    asked = {name: value for name, value in asked.items() if value is not None}
    tuned = field.tuned or {}
    space = asked.get("space") or _best_space(shards, tuned.get("best"))
    saved = tuned.get("spaces", {}).get(space)
    base = Settings(**saved) if saved else replace(DEFAULTS[field.kind], space=space)
    if field.kind == "label":
        plain_vote = is_plain(asked)
        spread = not plain_vote and (base.spread or not saved)
        base = replace(base, spread=spread, names=not plain_vote)
    return replace(base, **asked), saved is not None


def _best_space(shards: ShardSet, tuned: str | None) -> str:
    """Where nothing may be built, take the best space that is ready. `pixels` always is."""
    wanted = [tuned, *available_spaces(shards)] if tuned else available_spaces(shards)
    if writes_allowed():
        return wanted[0]
    return next(name for name in wanted if shards.is_ready(name))
