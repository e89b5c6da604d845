"""Settle the settings: what the caller asked for, then what was tuned, then the defaults."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

from cbir.learn.settings import DEFAULTS, Basis, Kernel, Method, Neighbours, Settings
from cbir.retrieval.corpus import Corpus
from cbir.spaces import semantic
from cbir.store.annotations import StoredField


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
    space = asked.get("space") or tuned.get("best") or available_spaces(corpus)[0]
    saved = tuned.get("spaces", {}).get(space)
    base = Settings(**saved) if saved else replace(DEFAULTS[field.kind], space=space)
    return replace(base, **asked), saved is not None
