"""Suggest keywords, each by its own vote of the nearest photos that have any."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cbir.learn.kernels import neighbour_weights
from cbir.library.annotations.fields import field_name
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.choices import settle
from cbir.library.predict.examples import Examples
from cbir.library.predict.results import Labelled, Predictions
from cbir.library.predict.saving import Made, save_predictions
from cbir.library.predict.targets import Chosen, Targets
from cbir.library.query.describe import prepare
from cbir.store.annotations import StoredField
from cbir.util.progress import Progress

# People leave out many keywords that apply, so a photo without one counts this much against it.
_ABSENCE = 0.5
_USUAL = {"k": 15, "focus": 0.4}  # wider than a label's vote, since each keyword is sparser
_LIKELY = 0.5


def keywords_field(shards: ShardSet, name: str | None) -> StoredField | None:
    """Return the field that `label` was asked for, if it holds keywords."""
    with shards.reading() as connections:
        fields = connections.fields()
    found = [each for each in fields.values() if each.kind != "score"]
    if name is not None:
        found = [each for each in found if each.name == field_name(name)]
    return found[0] if len(found) == 1 and found[0].kind == "keywords" else None


class KeywordVote:
    def __init__(
        self, shards: ShardSet, field: StoredField, choices: Mapping[str, Any], progress: Progress
    ) -> None:
        self._shards, self._field, self._progress = shards, field, progress
        asked = _USUAL | {name: value for name, value in choices.items() if value is not None}
        settings, _ = settle(shards, field._replace(kind="label"), asked)
        self._settings, self._named = replace(settings, names=False), "space" in asked

    def suggest(
        self, chosen: Chosen, min_confidence: float, max_distance: float, save: bool
    ) -> Predictions[Labelled]:
        """Return a row for each keyword that a photo lacks, and likely should have."""
        shards, settings, progress = self._shards, self._settings, self._progress
        targets = Targets.find(shards, chosen, None, progress)
        targets.note_digests()
        examples = Examples(shards, self._field)
        examples.require(1)
        prepare(shards, settings.space, len(targets.items), progress, named=self._named)
        k = len(examples) if settings.k == "all" else min(len(examples), settings.k)
        found, to_save = list[Labelled](), list[Made]()
        for batch, queries in targets.described(
            settings.space, "Suggesting keywords", progress, size=examples.batch_size(settings)
        ):
            own = [examples.index_of.get(target.own_digest or b"") for target in batch]
            voters, distances = examples.nearest(queries, k, settings, own)
            weights = neighbour_weights(distances, settings)
            for place, target in enumerate(batch):
                shares: Counter[str] = Counter()
                if distances[place, 0] <= min(max_distance, math.nextafter(math.inf, 0)):
                    for voter, weight in zip(voters[place], weights[place].tolist(), strict=True):
                        shares.update(dict.fromkeys(examples.values[voter], weight))
                held = () if (index := own[place]) is None else examples.values[index]
                rows = [
                    Labelled(target.path, keyword, _confidence(share), share=round(share, 12))
                    for keyword, share in shares.most_common()
                    if keyword not in held and _confidence(share) >= (min_confidence or _LIKELY)
                ]
                found += rows
                if target.row:
                    to_save.append(
                        (target.row, {r.label: r.confidence for r in rows} or None, None)
                    )
        if save:
            save_predictions(shards, self._field.name, "keywords", to_save)
        return Predictions(found, self._field.name, settings, False, targets.failed)


def _confidence(share: float) -> float:
    return min(1, round(share / (share + _ABSENCE * (1 - share)), 12))
