"""Settle the settings: what the caller asked for, then what was tuned, then the defaults."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

from cbir.learn.settings import DEFAULTS, Basis, Kernel, Method, Neighbours, Settings
from cbir.library.query.corpus import Corpus
from cbir.spaces import semantic
from cbir.store.annotations import StoredField
from cbir.store.database import writes_allowed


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


def available_spaces(corpus: Corpus) -> list[str]:
    """Best first. Semantic features take long to compute, so they count only once asked for."""
    with corpus.leader.reader.snapshot() as reader:
        begun = "semantic" in reader.stored and (
            reader.is_current("semantic") or semantic.installed()
        )
    return [*["semantic"][:begun], "appearance", "pixels"]


def settle(corpus: Corpus, field: StoredField, asked: Mapping[str, Any]) -> tuple[Settings, bool]:
    """Return the settings, and whether they start from tuned ones."""
    asked = {name: value for name, value in asked.items() if value is not None}
    tuned = field.tuned or {}
    space = asked.get("space") or _best_space(corpus, tuned.get("best"))
    saved = tuned.get("spaces", {}).get(space)
    base = Settings(**saved) if saved else replace(DEFAULTS[field.kind], space=space)
    return replace(base, **asked), saved is not None


def _best_space(corpus: Corpus, tuned: str | None) -> str:
    """Where nothing may be built, take the best space that is ready. `pixels` always is."""
    wanted = [tuned, *available_spaces(corpus)] if tuned else available_spaces(corpus)
    if writes_allowed():
        return wanted[0]
    return next(name for name in wanted if all(each.is_ready(name) for each in corpus.searchers))
