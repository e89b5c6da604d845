"""Let shards share one model, though some of them hold an old fingerprint of it."""

from collections.abc import Sequence

from cbir.library.index.features import Builder
from cbir.spaces.semantic import has_old_fingerprint


def reconcile_models(builders: Sequence[Builder]) -> None:
    """Call this before the shards' models are compared, or their semantic spaces are built.

    Only stored vectors can vouch for an old fingerprint. Where the shards agree and each has
    some, nothing is loaded or written.
    """
    stored = {builder: builder.stored("semantic") for builder in builders}
    models = {builder: space.recipe["model"] for builder, space in stored.items() if space}
    old = [builder for builder, model in models.items() if has_old_fingerprint(model)]
    if not old or len({model["name"] for model in models.values()}) > 1:
        return
    beginners = [builder for builder in builders if builder.awaits_first_vectors("semantic")]
    witnesses = [builder for builder in old if builder.has_vectors("semantic")]
    if len({model["fingerprint"] for model in models.values()}) > 1:
        for builder in witnesses:
            builder.verified_fingerprint()  # all of them, before any record is changed
        for builder in old:
            builder.renew_fingerprint()
    elif beginners and witnesses:
        witnesses[0].verified_fingerprint()
