"""Features, labelling, scoring and tuning: their speed, and their accuracy on public splits."""

import csv
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import cbir
from benchmarks import harness, spaces
from benchmarks.harness import CBIR, Corpus, Row, require, timed
from cbir.spaces import semantic


def teach(library: cbir.Library, field: str, values: Mapping[Path, object]) -> None:
    table = library.path.with_suffix(".csv")
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([("path", field), *values.items()])
    library.annotations.from_table(table)


def run(corpus: Corpus) -> Iterator[Row]:
    """Labels are the photos' folder names, and scores their mean brightness."""
    db = Path(shutil.copy(corpus.db, corpus.work / "taught.db"))
    links, count = sorted(corpus.folder.iterdir()), len(corpus.photos)
    order = np.random.default_rng(0).permutation(count)
    asked, known = (
        np.sort(order[: min(1000, count // 5)]),
        np.sort(order[min(1000, count // 5) :][:8000]),
    )
    labels = np.array([photo.parent.name for photo in corpus.photos])
    points = corpus.pixels.reshape(count, -1)
    scores, targets = points.mean(axis=1), [links[row] for row in asked]
    size = f"{len(asked):,} images from {len(known):,}"
    with cbir.Library(db) as library:
        seconds, _ = timed(lambda: library.index(space="appearance"))
        yield Row(f"Build `appearance`: {count / seconds:,.0f} images a second", "s", [seconds])
        teach(library, "label", {links[row]: labels[row] for row in known})
        teach(library, "score", {links[row]: scores[row] for row in known})
        library.warm()

        examples, queries = points[known].astype(np.float32), points[asked].astype(np.float32)
        ours, labelled = timed(
            lambda: library.label(*targets, space="pixels", k=5, kernel="inverse")
        )
        classifier = KNeighborsClassifier(5, weights=lambda d: 1 / (d**2 + 1e-9), algorithm="brute")
        theirs, expected = timed(lambda: classifier.fit(examples, labels[known]).predict(queries))
        agreed = np.mean([each.label for each in labelled] == expected)
        require(agreed > 0.995, "the votes disagree with scikit-learn's")
        yield Row(f"Label {size}, `pixels`", "s", [ours], "scikit-learn", [theirs])
        command = (
            CBIR,
            "label",
            "--db",
            db,
            "--space=pixels",
            "-k5",
            "--kernel=inverse",
            "--format=json",
        )
        ours, printed = timed(lambda: harness.run(*command, *targets))
        require(
            [e["label"] for e in json.loads(printed)] == [e.label for e in labelled], "CLI differs"
        )
        yield Row(
            "The same, as a whole `cbir label` process", "s", [ours], "scikit-learn", [theirs]
        )

        ours, scored = timed(lambda: library.score(*targets, space="pixels", k=5, method="mean"))
        regressor = KNeighborsRegressor(5, algorithm="brute")
        theirs, expected = timed(lambda: regressor.fit(examples, scores[known]).predict(queries))
        agreed = np.isclose([each.score for each in scored], expected).mean()
        require(agreed > 0.99, "the means disagree with scikit-learn's")
        yield Row(
            "Score them by the mean, with uncertainty",
            "s",
            [ours],
            "scikit-learn, without",
            [theirs],
        )
        for work, job in {
            "Label them in `appearance`": lambda: library.label(*targets),
            "Score them by lwr in `appearance`": lambda: library.score(*targets),
            "`tune` labels, in both spaces": lambda: library.tune("label", save=False),
            "`tune` scores, in both spaces": lambda: library.tune("score", save=False),
            "`audit` labels": library.audit,
        }.items():
            yield Row(work, "s", [timed(job)[0]])
    yield from spaces.compare(db, "appearance", harness.load_all(corpus.queries))
    db.unlink()


def run_accuracy(data: Path, work: Path) -> Iterator[Row]:
    data = data.resolve()
    with cbir.Library(work / "corel.db") as library:
        library.index(corel := data / "photos" / "corel1k")
        even = (path for path in harness.image_files(corel) if int(path.stem) % 2 == 0)
        teach(library, "label", {path: path.parent.name for path in even})
        for space in ("pixels", "appearance", *["semantic"][: semantic.installed()]):
            library.tune(space=space)
            right = [each.label == each.path.parent.name for each in library.label() if each.path]
            yield Row(
                f"Corel-1k, odd files from even, accuracy in `{space}`", "", [np.mean(right).item()]
            )
    if semantic.installed():
        others = harness.load_all(harness.image_files(data / "photos" / "caltech101")[::400])
        yield from spaces.compare(work / "corel.db", "semantic", others)
    with cbir.Library(work / "coil.db") as library, (data / "coil20/angles.csv").open() as table:
        library.index(coil := data / "coil20")
        angles = {coil / row["path"]: float(row["angle"]) for row in csv.DictReader(table)}
        teach(
            library, "angle", {p: angle for p, angle in angles.items() if p.parent.name == "known"}
        )
        space = library.tune().settings.space
        errors = [abs(each.score - angles[each.path]) for each in library.score() if each.path]
        yield Row(
            f"COIL-20 angles, mean absolute error (`tune` chose `{space}`)", "degrees", errors
        )
