"""Label images from the names of the classes alone."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cbir.errors import ArgumentError
from cbir.learn.names import alone, as_words
from cbir.learn.settings import Settings
from cbir.library.annotations.fields import field_name, find_field
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.names import MOST_NAMES, Names
from cbir.library.predict.results import Labelled, Predictions
from cbir.library.predict.saving import save_predictions
from cbir.library.predict.targets import Chosen, Targets
from cbir.library.query.describe import prepare
from cbir.spaces.registry import FOR_WORDS
from cbir.util.progress import Progress

_NONE_OF_THESE = "something"  # a rival that takes confidence from photos that fit no class


def label_by_names(
    shards: ShardSet,
    classes: str | Iterable[str],
    field: str | None,
    chosen: Chosen,
    min_confidence: float,
    save: bool,
    progress: Progress,
) -> Predictions[Labelled]:
    labels = _labels(classes)
    with shards.reading() as connections:
        fields = connections.fields()
    has_labels = any(each.kind == "label" for each in fields.values())
    exists = field_name(field) in fields if field else has_labels
    known = find_field(fields, field, "label") if exists else None
    name = known.name if known else field_name(field or "label")
    if not known and name in fields:
        raise ArgumentError(f'the field "{name}" holds scores; name another with --field')
    if not shards.has_images():
        raise ArgumentError("the library has no images yet; index a folder first")
    targets = Targets.find(shards, chosen, known, progress)
    phrases = [label.replace("_", " ") for label in labels]
    names = Names(shards, [*phrases, _NONE_OF_THESE], progress)
    prepare(shards, FOR_WORDS, len(targets.items), progress, named=True)
    found, to_save = [], []
    for batch, in_text in targets.described(FOR_WORDS, "Labelling", progress, progress):
        cosines = names.cosines(in_text)
        shares, chances = alone(cosines[:, :-1]), alone(cosines)[:, :-1]
        for target, share, chance in zip(batch, shares, chances, strict=True):
            winner = int(np.argmax(share))
            confidence = float(chance[winner])
            label = labels[winner] if confidence >= min_confidence else None
            found.append(Labelled(target.path, label, confidence, share=float(share[winner])))
            if target.row:
                to_save.append((target.row, label, confidence))
    if save:
        save_predictions(shards, name, "label", to_save)
    return Predictions(found, name, Settings(FOR_WORDS, names=True), False, targets.failed)


def refuse_settings(choices: Mapping[str, Any], any_others: bool) -> None:
    given = {name for name, value in choices.items() if value is not None}
    if any_others or given - {"space"} or choices.get("space") not in (None, FOR_WORDS):
        raise ArgumentError(
            "classes are judged by their names in the text space, with no vote to set"
        )


def _labels(classes: str | Iterable[str]) -> list[str]:
    given = classes.split(",") if isinstance(classes, str) else classes
    labels = list(dict.fromkeys(filter(None, (each.strip() for each in given))))
    if not 2 <= len(labels) <= MOST_NAMES:
        raise ArgumentError(
            f'give from 2 to {MOST_NAMES:,} classes, as in "cat,dog". For one, use `cbir find`.'
        )
    for label in labels:
        if not as_words(label) and not (label.isalpha() and len(label) > 1):
            raise ArgumentError(f'the class "{label}" has no words to go by; give it examples')
    if len({label.casefold() for label in labels}) < len(labels):
        raise ArgumentError("two classes differ only by case, which the model cannot see")
    return labels
