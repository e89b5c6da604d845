"""Answer one query that is made of words and examples."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cbir.errors import ArgumentError
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import building
from cbir.library.query.answers import matches_of
from cbir.library.query.describe import describe, prepare
from cbir.library.query.loading import QueryLoader
from cbir.library.query.request import Request
from cbir.library.query.search import cost_of, search
from cbir.library.results import Cost, QueryResult
from cbir.library.wish import Wish
from cbir.spaces.blend import blend
from cbir.spaces.pyramid import pixel_digest
from cbir.spaces.registry import feature_space
from cbir.spaces.space import Features, FeatureSpace
from cbir.util.progress import Progress


def find(shards: ShardSet, wish: Wish, request: Request, progress: Progress) -> QueryResult:
    """Whatever can be refused is, before the long work of building the space."""
    space = feature_space(request.space)
    if not space or not space.default_model or (wish.texts and not space.takes_words):
        raise ArgumentError(f'this search needs the space "{wish.best_space}", not {request.space}')
    examples = [*wish.like, *wish.unlike]
    images = list(map(QueryLoader(shards), examples))
    digests = list(map(pixel_digest, images))
    if set(digests[: len(wish.like)]) & set(digests[len(wish.like) :]):
        raise ArgumentError("the same picture is given as both like and unlike")
    if not shards.has_images():
        return QueryResult([], Cost(0, 0, ()))
    texts = describe_words(shards, space, wish.texts, progress)
    prepare(shards, space.name, 1, progress, named=True)
    vectors = np.array(describe(shards, space.name, images, progress))
    query = blend(*np.split(texts, [len(wish.words)]), *np.split(vectors, [len(wish.like)]))
    own_paths = [each for each in examples if isinstance(each, str | os.PathLike)]
    wider = replace(request, k=request.count + len(own_paths)) if request.count else request
    (found,) = search(shards, [query], wider)
    matches = matches_of([found], own_paths, overlap=len(shards) > 1)
    return QueryResult(matches[: request.count], cost_of(found))


def describe_words(
    shards: ShardSet, space: FeatureSpace, texts: Sequence[str], progress: Progress
) -> Features:
    if not texts:
        return np.empty((0, 0), np.float32)
    return building.extractor(shards, space, progress).describe_words(texts)
