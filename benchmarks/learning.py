"""Labelling, scoring, tuning and auditing, through each interface that offers them."""

import csv
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import cbir
from benchmarks.harness import Corpus, cost_of, load_all, printed, require, time_each, timed
from benchmarks.table import Row
from support.gallery import client, serving

_MOST_ASKED, _MOST_KNOWN = 1000, 8000


def teach(library: cbir.Library, field: str, values: Mapping[Path, object]) -> None:
    table = library.path.with_suffix(".csv")
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([("path", field), *values.items()])
    library.annotations.from_table(table)


def run(corpus: Corpus) -> Iterator[Row]:
    with cbir.Library(corpus.db) as library:
        library.index(space="appearance")
        lesson = _Taught(corpus, library)
        yield from lesson.against_scikit_learn()
        yield from lesson.by_default()
    yield from lesson.in_the_gallery()
    yield relabelling(corpus)


def relabelling(corpus: Corpus) -> Row:
    """With few labels, each new one is spread along the graph before the next suggestions."""
    numbers = np.random.default_rng(0).permutation(len(corpus.photos))[:40].tolist()
    with cbir.Library(corpus.db) as library:
        images = library.images.get([corpus.links[number] for number in numbers])
    labels = [(image.id, f"n{place % 5}") for place, image in enumerate(images)]
    with serving(corpus.db) as address, client(address) as http:

        def give(values: list[tuple[int, str]]) -> None:
            change = {"field": "few", "values": dict(values)}
            http.put("annotations", json=change).raise_for_status()
            http.get("suggestions", params={"field": "few"}).raise_for_status()

        give(labels[:30])
        seconds, _ = time_each(give, ([each] for each in labels[30:]))
    return Row("Give a label, and get 100 new suggestions from 30, HTTP", "s", seconds)


class Lesson:
    """Labels are the photos' folder names, and scores their mean brightness."""

    def __init__(self, corpus: Corpus) -> None:
        order = np.random.default_rng(0).permutation(len(corpus.photos))
        asked, others = np.split(order, [min(_MOST_ASKED, len(order) // 5)])
        self.asked, self.known = np.sort(asked), np.sort(others[:_MOST_KNOWN])
        self.targets = [corpus.links[row] for row in self.asked]
        self.labels = [corpus.photos[row].parent.name for row in self.known]
        self.scores = [cbir.load_image(corpus.photos[row]).mean() for row in self.known]
        self.examples = [corpus.links[row] for row in self.known]


class _Taught(Lesson):
    def __init__(self, corpus: Corpus, library: cbir.Library) -> None:
        super().__init__(corpus)
        self.corpus, self.library = corpus, library
        teach(library, "label", dict(zip(self.examples, self.labels, strict=True)))
        teach(library, "score", dict(zip(self.examples, self.scores, strict=True)))

    def against_scikit_learn(self) -> Iterator[Row]:
        examples, queries = (
            load_all([self.corpus.photos[row] for row in rows]).reshape(len(rows), -1).astype("f4")
            for rows in (self.known, self.asked)
        )
        self.library.warm()
        voters = KNeighborsClassifier(5, weights=lambda d: 1 / (d**2 + 1e-9), algorithm="brute")
        theirs, expected = timed(lambda: voters.fit(examples, self.labels).predict(queries))
        for interface, seconds, labels in self._predicted(
            "label", space="pixels", k=5, kernel="inverse"
        ):
            require(np.mean(labels == expected) > 0.99, "the votes disagree with scikit-learn's")
            yield Row(f"Label in `pixels`, {interface}", "s", [seconds], "scikit-learn", [theirs])
        regressor = KNeighborsRegressor(5, algorithm="brute")
        theirs, expected = timed(lambda: regressor.fit(examples, self.scores).predict(queries))
        for interface, seconds, scores in self._predicted(
            "score", space="pixels", k=5, method="mean"
        ):
            require(np.isclose(scores, expected).mean() > 0.99, "the means disagree with theirs")
            work = f"Score in `pixels` by the mean, {interface}"
            yield Row(work, "s", [seconds], "scikit-learn, with no uncertainty", [theirs])

    def by_default(self) -> Iterator[Row]:
        library, db = self.library, self.corpus.db
        library.warm("appearance")
        for kind, work in (("label", "Label"), ("score", "Score by lwr")):
            for interface, seconds, _ in self._predicted(kind):
                yield Row(f"{work} in `appearance`, {interface}", "s", [seconds])
        yield cost_of("Label all the rest, CLI", db, "label")
        yield Row("`audit` labels, API", "s", [timed(partial(library.audit, "label"))[0]])
        yield cost_of("`audit` labels, CLI", db, "audit", "--field=label")
        for field in ("label", "score"):
            tune = partial(library.tune, field, save=False)
            yield Row(f"`tune` {field}s in both spaces, API", "s", [timed(tune)[0]])
            yield cost_of(f"`tune` {field}s in both spaces, CLI", db, "tune", "--field", field)

    def in_the_gallery(self) -> Iterator[Row]:
        with serving(self.corpus.db) as address, client(address) as http:
            for field in ("label", "score"):
                ask = partial(http.get, "suggestions", params={"field": field})
                ask()
                seconds, reply = timed(ask)
                found = reply.raise_for_status().json()
                paths = [each["photo"]["path"] for each in found]
                expected = [each[field] for each in printed(self.corpus.db, field, *paths)]
                require([each["value"] for each in found] == expected, "the suggestions differ")
                yield Row(f"Suggest 100 {field}s as tuned, HTTP", "s", [seconds])

    def _predicted(self, kind: str, **how: Any) -> Iterator[tuple[str, float, list[Any]]]:
        """Yield each interface's name, seconds and predictions, which must agree."""
        seconds, found = timed(partial(getattr(self.library, kind), *self.targets, **how))
        yield "API", seconds, (values := [getattr(each, kind) for each in found])
        options = (
            f"-k{value}" if name == "k" else f"--{name}={value}" for name, value in how.items()
        )
        seconds, shown = timed(partial(printed, self.corpus.db, kind, *options, *self.targets))
        require([each[kind] for each in shown] == values, "the command and the API disagree")
        yield "CLI", seconds, values
