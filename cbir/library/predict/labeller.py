"""Label images from examples: a poll, then the labels' names, then the chance of being right."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cbir.learn.calibration import ALONG_GRAPH, IN_FEATURES, IN_PIXELS, Calibration, Evidence
from cbir.learn.kernels import Floats
from cbir.learn.names import as_words, joined, trust_in_names
from cbir.learn.settings import Settings
from cbir.learn.strangers import Strangers
from cbir.learn.validation import Indices
from cbir.learn.vote import Classes
from cbir.library.predict import polls
from cbir.library.predict.examples import Examples
from cbir.library.predict.leaving_out import leave_each_out
from cbir.library.predict.names import Names, names_can_join
from cbir.library.predict.polls import Own, Poll
from cbir.library.predict.sample import sample_of
from cbir.library.query.describe import prepare
from cbir.spaces.geometry import Description
from cbir.spaces.registry import FOR_WORDS, feature_space
from cbir.util.progress import Progress, silent

_MOST_HELD_OUT = 600  # they give a rate to within 2%, and each costs as much as labelling an image


class Verdicts(NamedTuple):
    poll: Poll
    winners: Classes
    share: Floats
    confidence: Floats
    gap: Floats
    """The distance to the nearest example."""


class Labeller:
    """Its `settings` say what it could do of what was asked."""

    def __init__(
        self,
        examples: Examples,
        settings: Settings,
        prototypes: int | None = None,
        progress: Progress = silent,
    ) -> None:
        self._examples = examples
        self._trust, self._names = 0.0, None
        self._strangers: Strangers | None = None
        held_out = np.sort(np.random.default_rng(0).permutation(len(examples))[:_MOST_HELD_OUT])
        self._pollster: polls.Pollster
        if prototypes is not None:
            settings = replace(settings, spread=False, names=False)
            self._pollster = polls.Prototypes(examples, settings, prototypes)
        elif settings.spread and polls.can_spread(examples, settings.space):
            progress("Spreading the labels", 0, None)
            self._pollster = polls.AlongGraph(examples, settings)
        else:
            settings = replace(settings, spread=False)
            self._pollster = polls.Nearest(examples, settings)
        progress("Checking the examples", 0, None)
        prepare(examples.shards, settings.space, len(held_out), progress)
        if settings.names and names_can_join(examples.shards, examples.labels):
            self._names = Names(examples.shards, list(map(as_words, examples.labels)), None)
            self._names.level(
                examples.shards, np.union1d(sample_of(examples.shards), examples.rows)
            )
        self._calibration = self._learn_from(held_out, settings)
        self.settings = replace(settings, names=self._trust > 0)
        if polls.are_few(examples):
            self._adapt_to_library()

    def judge(
        self, queries: Sequence[Description], own: Own, in_text: Sequence[Description] = ()
    ) -> Verdicts:
        """`in_text` has the same images in the text space, if `settings.names`."""
        poll = self._pollster.ask(queries, own)
        evidence = self._decide(poll, in_text)
        share, confidence = evidence.of_winner(poll.shares), self._calibration.chance(evidence)
        if self._strangers:
            confidence *= 1 - self._strangers.chance(evidence.gap)
        ceiling = len(self._examples) / (len(self._examples) + 1)  # a handful can agree by luck
        return Verdicts(poll, evidence.winners, share, confidence.clip(max=ceiling), evidence.gap)

    def _decide(self, poll: Poll, in_text: Sequence[Description]) -> Evidence:
        winners, shares = poll.winners, poll.usual_shares
        if self._names and self._trust:
            cosines = self._names.cosines(in_text)
            winners = joined(poll.shares, cosines, self._trust).argmax(axis=1)
            shares = joined(shares, cosines, self._trust)
        return Evidence(winners, shares, poll.to_nearest, poll.to_few)

    def _learn_from(self, held_out: Indices, settings: Settings) -> Calibration:
        """Judge each of these examples without itself, to weigh the names and the confidence."""
        examples, shards = self._examples, self._examples.shards
        rows, truth = examples.rows[held_out], examples.classes[held_out]
        # Leaving one out would always lose it a vote of all the examples, say.
        pollster = self._pollster if settings.spread else polls.usual_vote(examples, settings)
        poll, has_company = leave_each_out(examples, held_out, pollster, settings.space)
        in_text = shards.descriptions(FOR_WORDS, rows) if self._names else ()
        if self._names:
            # The others know nothing of a label's only example, but the names can still be tried.
            shares = np.where(has_company[:, None], poll.shares, 1 / len(examples.labels))
            self._trust = trust_in_names(shares, self._names.cosines(in_text), truth)
        evidence = self._decide(poll, in_text)
        if isinstance(self._pollster, polls.AlongGraph):
            as_strangers = poll.to_other_classes(truth)
            as_strangers = as_strangers[np.isfinite(as_strangers)]
            members = evidence.gap[has_company]
            self._strangers = Strangers(members, as_strangers, self._pollster.library_gaps)
        prior = IN_FEATURES if feature_space(settings.space) else IN_PIXELS
        prior = ALONG_GRAPH if settings.spread else prior
        return Calibration(evidence.take(has_company), truth[has_company], prior)

    def _adapt_to_library(self) -> None:
        """People label about as many of each kind, however common it is."""
        shards, labelled = self._examples.shards, self._examples.index_of
        sample = sample_of(shards)[: _MOST_HELD_OUT + len(labelled)].tolist()
        with shards.reading() as connections:
            digests = connections.digests(sample)
        rows = np.array([row for row in sample if digests[row] not in labelled][:_MOST_HELD_OUT])
        if len(rows):
            queries = shards.descriptions(self.settings.space, rows)
            in_text = shards.descriptions(FOR_WORDS, rows) if self.settings.names else ()
            poll = self._pollster.ask(queries, [None] * len(rows))
            self._calibration.adapt_to(self._decide(poll, in_text))
