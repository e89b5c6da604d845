"""Load what describes images for a space, and refuse a model that did not make its vectors."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cbir.errors import ArgumentError
from cbir.library.core.shard import Shard
from cbir.search.arrays import Rows
from cbir.spaces.recipes import FeatureRecipe
from cbir.spaces.space import Download, Extractor, FeatureSpace
from cbir.store import pictures, spaces
from cbir.store.database import writes_allowed
from cbir.store.images import stored_images
from cbir.store.levels import StoredLevel
from cbir.store.spaces import StoredSpace

Stored = StoredSpace[FeatureRecipe]
_VECTORS_REPRODUCED = 8  # few enough to add little to loading a model


def new_extractor(
    shard: Shard, space: FeatureSpace, model: str | None, download: Download
) -> Extractor:
    """Load `model`, or the space's default, to begin a space with."""
    extractor = space.load(model, None, _if_allowed(download))
    shard.extractors[space.name, extractor.recipe.model] = extractor
    return extractor


def extractor_for(
    shard: Shard, space: FeatureSpace, stored: Stored, download: Download, model: str | None = None
) -> Extractor:
    """Return what made a stored space. `model` says where it is now, if not where it was."""
    recorded = stored.recipe.model
    if model or (space.name, recorded) not in shard.extractors:
        name, precision = (recorded.name, recorded.precision) if recorded else (None, None)
        extractor = space.load(model or name, precision, _if_allowed(download))
        if not _could_have_made(extractor, shard, stored):
            raise ArgumentError(
                f"the model {model or name} is not the one that made this library's {space.name} "
                f"space. `cbir refit --space {space.name} --model {model or name}` "
                "computes it again."
            )
        shard.extractors[space.name, recorded] = extractor
    return shard.extractors[space.name, recorded]


def renew_old_fingerprints(
    space: FeatureSpace, stored: Mapping[Shard, Stored], download: Download
) -> bool:
    """Let shards with one model agree, though some hold an old fingerprint of it.

    Return whether any record was changed. Nothing is loaded where they agree already.
    """
    models = {shard: each.recipe.model for shard, each in stored.items() if each.recipe.model}
    if len(set(models.values())) < 2 or len({model.name for model in models.values()}) > 1:
        return False
    old = {shard: model for shard, model in models.items() if model.has_old_fingerprint}
    renewed = {}
    for shard, model in old.items():  # every one is checked before any record is changed
        extractor = extractor_for(shard, space, stored[shard], download)
        if not _could_have_made(extractor, shard, stored[shard]):
            return False
        assert extractor.recipe.model
        renewed[shard] = replace(model, fingerprint=extractor.recipe.model.fingerprint)
    for shard, model in renewed.items():
        with shard.database.writing() as connection:
            recipe = spaces.with_features(connection)[space.name].recipe
            spaces.save(connection, space.name, replace(recipe, model=model))
    return bool(renewed)


def built_rows(shard: Shard, stored: Stored) -> Rows:
    with shard.database.reading() as connection:
        return stored.built(pictures.all_ids(connection))


def _if_allowed(download: Download) -> Download:
    return download if writes_allowed() else None


def _could_have_made(extractor: Extractor, shard: Shard, stored: Stored) -> bool:
    """An old fingerprint cannot be computed again, so some stored vectors stand in for it."""
    recorded, loaded = stored.recipe.model, extractor.recipe.model
    if recorded is None or loaded is None:
        return True
    if not recorded.has_old_fingerprint:
        return loaded.fingerprint == recorded.fingerprint
    if extractor.recipe.groups != stored.recipe.groups:
        return False
    if not len(rows := built_rows(shard, stored)[:_VECTORS_REPRODUCED]):
        return loaded.name == recorded.name
    with shard.database.reading() as connection:
        images = stored_images(connection, shard.pyramid, rows)
        vectors = StoredLevel(stored.name, 0, stored.recipe.full_layout).gather(connection, rows)
    gaps = np.linalg.norm(extractor.describe(images) - vectors["vector"], axis=1)
    return bool(np.median(gaps) <= extractor.drift)
