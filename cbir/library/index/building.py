"""Build a space in every shard, under one model and one scaling, so that distances compare."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from blake3 import blake3

from cbir.errors import ArgumentError, ReadOnlyError
from cbir.imaging.types import Pixels
from cbir.library.core.shard import Shard
from cbir.library.core.shard_set import ShardSet, require_same
from cbir.library.index import features
from cbir.library.index.models import (
    Stored,
    built_rows,
    extractor_for,
    new_extractor,
    renew_old_fingerprints,
)
from cbir.spaces.geometry import Arrays, Description
from cbir.spaces.pyramid import pixel_digest
from cbir.spaces.recipes import FeatureRecipe
from cbir.spaces.registry import feature_space
from cbir.spaces.space import Download, Extractor, Features, FeatureSpace
from cbir.spaces.vectors import fit_scaling
from cbir.store import pictures, spaces
from cbir.store.database import writes_allowed
from cbir.util.batching import batched
from cbir.util.progress import Progress

_CURE = " `cbir refit` on them together makes them agree."


def begin(
    shards: ShardSet, space: FeatureSpace, download: Download, model: str | None = None
) -> None:
    """Record the space in each shard that lacks it. Any model but the recorded one is refused."""
    _refuse_a_needless_model(space, model)
    if not (stored := _agreed(shards, space, download)):
        _start(list(shards), space, new_extractor(shards[0], space, model, download).recipe)
        return
    witness = _witness(stored)
    if model:
        extractor_for(witness, space, stored[witness], download, model)
    _start([shard for shard in shards if shard not in stored], space, stored[witness].recipe)


def build(
    shards: ShardSet,
    space: FeatureSpace,
    download: Download,
    progress: Progress,
    jobs: int | None = None,
) -> None:
    """Give every picture its records in the space. The first build fits the scaling."""
    scalings = {
        shard: each.recipe.scaling for shard, each in _agreed(shards, space, download).items()
    }
    require_same("feature scaling", {s: name for s, name in scalings.items() if name}, _CURE)
    if shards.is_ready(space.name):
        return
    if not writes_allowed():
        raise ReadOnlyError(
            f"the {space.name} space is not built for every image, and this request may not "
            f"change the library. `cbir index --space {space.name}` builds it."
        )
    with shards.building:
        begin(shards, space, download)
        _extract(shards, space, jobs, download, progress)
        _share_scaling(shards, space, keep=True)
        title = f"Finishing the {space.name} space"
        shards.runner.work(title, features.fit_levels, [(space,)] * len(shards), progress)


def refit(shards: ShardSet, name: str, model: str | None, progress: Progress) -> None:
    """Fit the scaling to today's photos, or start again with another model."""
    if not (space := feature_space(name)):
        raise ArgumentError(f"{name} are not fitted to anything")
    _refuse_a_needless_model(space, model)
    with shards.building:
        if model:
            _start(
                list(shards),
                space,
                new_extractor(shards[0], space, model, progress).recipe,
                again=True,
            )
        begin(shards, space, progress)
        _extract(shards, space, None, progress, progress)
        _share_scaling(shards, space, keep=False)


def features_of(
    shards: ShardSet, space: FeatureSpace, images: Sequence[Pixels], download: Download
) -> Sequence[Description]:
    """Look up the features of images that are indexed, and compute those of the others."""
    if not (stored := _stored(shards, space)):
        return images  # the library is empty, so they will be compared with nothing
    hashes, found = list(map(pixel_digest, images)), dict[bytes, Features]()
    for shard, own in stored.items():
        with shard.database.reading() as connection:
            rows = {each: pictures.find_by_pixels(connection, each) for each in hashes}
            found.update(features.stored_features(connection, own, rows))
    if new := {
        each: image for each, image in zip(hashes, images, strict=True) if each not in found
    }:
        stacks = map(np.stack, batched(new.values(), features.BATCH))
        described = extractor(shards, space, download).describe_all(stacks, None)
        found.update(zip(new, (row for stack in described for row in stack), strict=True))
    return [found[each] for each in hashes]


def extractor(shards: ShardSet, space: FeatureSpace, download: Download) -> Extractor:
    """Return what made the space, or else what would."""
    if not (stored := _stored(shards, space)):
        return new_extractor(shards[0], space, None, download)
    witness = _witness(stored)
    return extractor_for(witness, space, stored[witness], download)


def bytes_to_download(shards: ShardSet, space: FeatureSpace) -> int | None:
    stored = _stored(shards, space)
    return space.bytes_to_download(stored[_witness(stored)].recipe.model if stored else None)


def fetch_model(shards: ShardSet, space: FeatureSpace, progress: Progress) -> None:
    """Get the model now, though no image needs it: a copied library has vectors but no model."""
    if writes_allowed() and bytes_to_download(shards, space):
        extractor(shards, space, progress)


def _refuse_a_needless_model(space: FeatureSpace, model: str | None) -> None:
    if model and not space.default_model:
        raise ArgumentError(f"the {space.name} space has no model")


def _stored(shards: ShardSet, space: FeatureSpace) -> dict[Shard, Stored]:
    found = {}
    for shard in shards:
        with shard.snapshot() as snapshot:
            if stored := snapshot.spaces.get(space.name):
                found[shard] = cast(Stored, stored)
    return found


def _agreed(shards: ShardSet, space: FeatureSpace, download: Download) -> dict[Shard, Stored]:
    """Return the space as each shard that has it stores it. Their models must be the same."""
    stored = _stored(shards, space)
    if renew_old_fingerprints(space, stored, download):
        stored = _stored(shards, space)
    require_same("model", {shard: each.recipe.model for shard, each in stored.items()}, _CURE)
    return stored


def _witness(stored: dict[Shard, Stored]) -> Shard:
    """Return the shard to check a model against: one with vectors, for an old fingerprint."""
    return max(stored, key=lambda shard: stored[shard].built_through or 0)


def _start(
    some: Sequence[Shard], space: FeatureSpace, like: FeatureRecipe, again: bool = False
) -> None:
    for shard in some:
        with shard.database.writing() as connection:
            if again or space.name not in spaces.load(connection):  # another process may have
                spaces.start(connection, space.name, FeatureRecipe(like.groups, like.model))


def _extract(
    shards: ShardSet, space: FeatureSpace, jobs: int | None, download: Download, progress: Progress
) -> None:
    stored = _stored(shards, space)
    model = stored[_witness(stored)].recipe.model
    if model and model.has_old_fingerprint and not all(e.built_through for e in stored.values()):
        extractor(shards, space, download)  # a shard with no vectors cannot check it
    arguments = [(space, jobs or shards.runner.default_jobs, download is not None)] * len(shards)
    shards.runner.work(f"Computing {space.name} features", features.extract, arguments, progress)


def _share_scaling(shards: ShardSet, space: FeatureSpace, keep: bool) -> None:
    """Give every shard one scaling: a new one, unless some shard has one to `keep`."""
    stored = _stored(shards, space)
    scaled = [shard for shard, each in stored.items() if keep and each.recipe.scaling]
    if scaled:
        with scaled[0].database.reading() as connection:
            scaling = features.scaling_of(connection, space.name)
        count = stored[scaled[0]].recipe.scaled_on or 0
    elif count := sum(len(built_rows(shard, each)) for shard, each in stored.items()):
        scaling = _fitted_scaling(stored) if space.standardised else {}
    else:
        return
    name = blake3(b"".join(array.tobytes() for array in scaling.values())).hexdigest()[:16]
    for shard in shards:
        if shard not in scaled:
            features.rescale(shard, space, scaling, name, count)


def _fitted_scaling(stored: dict[Shard, Stored]) -> Arrays:
    sample: dict[bytes, Features] = {}
    for shard, each in stored.items():
        with shard.database.reading() as connection:
            sample |= features.sample(connection, each)
        sample = {digest: sample[digest] for digest in sorted(sample)[: features.SAMPLE]}
    return fit_scaling(np.array(list(sample.values())), each.recipe.groups)
