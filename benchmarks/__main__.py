"""Run the suites in turn, print their tables, and keep the raw samples."""

import json
import platform
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks import (
    accuracy,
    audit,
    cluster,
    duplicates,
    excerpts,
    exchange,
    few_labels,
    finding,
    gallery,
    indexing,
    interfaces,
    learning,
    memory,
    models,
    noise,
    process,
    pyramids,
    release,
    reports,
    search,
    spaces,
    synthetic,
)
from benchmarks.harness import CORES, Corpus
from benchmarks.table import UNSIZED, Row, Topic, markdown
from cbir.search.jit.loading import load_compiled

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
# They share one library, so those that add to it come last.
SUITES: dict[str, tuple[Topic, Callable[[Corpus], Iterator[Row]]]] = {
    "release": (Topic.RELEASE, release.run),
    "indexing": (Topic.INDEXING, indexing.run),
    "search": (Topic.SEARCH, search.run),
    "memory": (Topic.MEMORY, memory.run),
    "process": (Topic.INTERFACES, process.run),
    "gallery": (Topic.INTERFACES, gallery.run),
    "shards": (Topic.SHARDS, cluster.run),
    "pyramids": (Topic.PYRAMIDS, pyramids.run),
    "reports": (Topic.REPORTS, reports.run),
    "spaces": (Topic.SPACES, spaces.run),
    "interfaces": (Topic.INTERFACES, interfaces.run),
    "duplicates": (Topic.DUPLICATES, duplicates.run),
    "excerpts": (Topic.DUPLICATES, excerpts.run),
    "duplicates-release": (Topic.DUPLICATES, release.run_duplicates),
    "filters": (Topic.EXCHANGE, exchange.run),
    "learning": (Topic.LEARNING, learning.run),
    "learning-release": (Topic.RELEASE, release.run_learning),
}
OTHERS = (
    "camera",
    "previews",
    "grey",
    "noise",
    "accuracy",
    "copies",
    "xmp",
    "models",
    "find",
    "few-labels",
    "audit",
)


@click.command()
@click.argument("folder", type=FOLDER, default=DATA / "photos")
@click.option("--only", multiple=True, type=click.Choice([*SUITES, *OTHERS]))
@click.option("--images", multiple=True, type=int, help="Library sizes. Default: 1,000 and all.")
@click.option("--camera", type=FOLDER, default=None, help="A few full-size camera JPEGs.")
@click.option("--large", type=int, help="Also a synthetic library of this size.")
@click.option("--seed", default=0, help="Chooses the held-out queries.")
@click.option("--work", type=Path, default=ROOT / "build" / "bench", help="Scratch folder.")
def main(
    folder: Path,
    only: tuple[str, ...],
    images: tuple[int, ...],
    camera: Path | None,
    large: int | None,
    seed: int,
    work: Path,
) -> None:
    """Time cbir and its peers on the photos in FOLDER, checking every answer."""
    (work := work.resolve()).mkdir(parents=True, exist_ok=True)
    wanted, camera = only or (*SUITES, *OTHERS), camera or DATA / "camera"
    names = ["numpy", "numkong", "faiss-cpu"]
    if load_compiled(wait=True).parallel:  # the first use after an install compiles the search
        names.append("numba")
    packages = (f"{name} {version(name)}" for name in names)
    machine = f"{CORES} cores", platform.machine(), f"Python {platform.python_version()}"
    click.echo(", ".join([*machine, *packages]))
    results: dict[Topic, dict[str, list[Row]]] = {}

    def record(topic: Topic, column: str, rows: Iterable[Row]) -> None:
        for row in rows:
            results.setdefault(topic, {}).setdefault(column, []).append(row)
            click.echo(f"{column}: {row}", err=True)
            (work / "results.json").write_text(json.dumps(results, default=vars))

    def measure(column: str, corpus: Corpus) -> None:
        corpus.db_path.unlink(missing_ok=True)
        for name, (topic, suite) in SUITES.items():
            if name in wanted:
                record(topic, column, suite(corpus))

    for size in images or (1000, None):
        corpus = Corpus.split(folder, work, seed, size)
        measure(f"{len(corpus.photos):,} photos", corpus)
    if large:
        measure(f"{large:,} synthetic", synthetic.enlarged(folder, work, seed, large))
    if "camera" in wanted and camera.is_dir():
        record(Topic.INDEXING, UNSIZED, indexing.run_camera(camera, work))
        record(Topic.SHARDS, UNSIZED, cluster.run_camera(camera, work))
    if "release" in wanted and camera.is_dir():
        record(Topic.RELEASE, UNSIZED, release.run_camera(camera, work))
    if "previews" in wanted and camera.is_dir():
        record(Topic.INDEXING, UNSIZED, release.run_previews(camera, work))
    if "grey" in wanted:
        record(Topic.LEARNING, UNSIZED, spaces.run_grey(Corpus.split(folder, work, seed)))
    if "noise" in wanted:
        record(Topic.SEARCH, UNSIZED, noise.run(work))
    if "accuracy" in wanted and DATA.is_dir():
        record(Topic.ACCURACY, UNSIZED, accuracy.run(DATA.resolve(), work))
    if "copies" in wanted and DATA.is_dir():
        record(Topic.DUPLICATES, UNSIZED, accuracy.copies(DATA.resolve(), work))
    if "xmp" in wanted and camera.is_dir():
        record(Topic.EXCHANGE, UNSIZED, exchange.run_tagged(folder, camera, work))
    if "models" in wanted and DATA.is_dir():
        record(Topic.MODELS, UNSIZED, models.run(DATA.resolve() / "photos" / "caltech101", work))
    for name, suite in (("few-labels", few_labels), ("audit", audit)):
        if name in wanted and DATA.is_dir():
            record(Topic.FEW_LABELS, UNSIZED, suite.run(DATA.resolve() / "photos", work))
    if "find" in wanted:
        corpus = Corpus.split(folder, work, seed, finding.DESCRIBED)
        for size in images or (1000, 100_000):
            record(Topic.MODELS, f"{size:,} images", finding.run(corpus, size))
    click.echo("\n".join(markdown(results)))


main()
