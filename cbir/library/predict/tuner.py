"""Tune a field, and save the settings."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from cbir.errors import ArgumentError
from cbir.learn import tuning
from cbir.learn.kernels import Floats
from cbir.learn.settings import Settings
from cbir.learn.validation import Indices, Validator
from cbir.library.annotations.fields import find_field
from cbir.library.core.shard_set import ShardSet
from cbir.library.duplicates.scanning import copy_families
from cbir.library.predict.choices import available_spaces
from cbir.library.predict.examples import Examples, group_squares
from cbir.library.predict.leaving_out import poll_examples
from cbir.library.predict.polls import AlongGraph, can_spread
from cbir.library.predict.results import Tuning
from cbir.library.query.describe import prepare
from cbir.store import annotations
from cbir.util.progress import Progress

LEAST_EXAMPLES = 5  # one for each fold
MOST_EXAMPLES = 5000  # all pairs are held: 100 MB for each group of features


def validator_for(
    examples: Examples,
    spaces: Sequence[str],
    progress: Progress,
    most: int = MOST_EXAMPLES,
    seed: int = 0,
) -> tuple[Validator, Indices]:
    """Compare all pairs of examples, or of a sample of them; return the sample too."""
    examples.require(LEAST_EXAMPLES)
    chosen = np.sort(np.random.default_rng(seed).permutation(len(examples))[:most])
    family = copy_families(examples.shards, examples.rows[chosen], progress)
    if len(np.unique(family)) < LEAST_EXAMPLES:
        raise ArgumentError(f"at least {LEAST_EXAMPLES} examples must not be copies of each other")
    squares = {}
    for space in spaces:
        prepare(examples.shards, space, 0, progress)
        progress(f"Comparing examples in {space}", 0, None)
        squares[space] = group_squares(examples.shards, examples.rows[chosen], space)
    return Validator(squares, examples.numbers[chosen], family), chosen


def tune(
    shards: ShardSet, field: str | None, space: str | None, save: bool, progress: Progress
) -> Tuning:
    with shards.reading() as connections:
        stored = find_field(connections.fields(), field)
    if space:
        prepare(shards, space, 0, progress, named=True)
    spaces = [space] if space else available_spaces(shards)
    examples = Examples(shards, stored)
    validator, chosen = validator_for(examples, spaces, progress)
    if stored.kind == "label" and len(examples.labels) == len(examples):
        raise ArgumentError(
            f'every label in the field "{stored.name}" has only one example, so none can be '
            "checked against another. Label a second photo of each."
        )
    tuned = tuning.tune(validator, stored.kind, progress)
    if stored.kind == "label":
        spread = {
            name: _errors_of_spreading(examples, name, chosen, validator.family)
            for name in spaces
            if can_spread(examples, name)
        }
        tuned = tuning.with_spreading(tuned, spread, validator.family)
    best = next(iter(tuned.by_space))
    if save:
        settings = {name: asdict(each) for name, (each, _) in tuned.by_space.items()}
        earlier = (stored.tuned or {}).get("spaces", {})
        with shards.writing() as connections:
            for _, connection, own in connections.having(stored.name):
                annotations.save_tuned(
                    connection, own, {"best": best, "spaces": earlier | settings}
                )
    values = validator.values
    guess = np.bincount(values).argmax() if stored.kind == "label" else np.median(values)
    return Tuning(
        field=stored.name,
        kind=stored.kind,
        settings=tuned.by_space[best][0],
        examples=len(chosen),
        error=float(tuned.errors.mean()),
        standard_error=float(tuned.errors.std(ddof=1) / math.sqrt(len(chosen))),
        baseline=float(np.mean(values != guess if stored.kind == "label" else abs(values - guess))),
        by_space={name: error for name, (_, error) in tuned.by_space.items()},
    )


def _errors_of_spreading(
    examples: Examples, space: str, chosen: Indices, family: Indices
) -> Floats:
    """Whatever is few enough to spread is all `chosen`, so `family` covers every example."""
    poll = poll_examples(examples, chosen, AlongGraph(examples, Settings(space)), space, family)
    return np.asarray(poll.winners != examples.classes, float)
