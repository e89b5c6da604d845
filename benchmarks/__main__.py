"""Run the suites in turn, print their tables, and keep the raw samples."""

import json
import platform
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import click

from benchmarks import (
    accuracy,
    cluster,
    duplicates,
    gallery,
    indexing,
    interfaces,
    learning,
    memory,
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
from benchmarks.table import Row, markdown

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
# They share one library, so those that add to it come last.
SUITES: dict[str, Callable[[Corpus], Iterator[Row]]] = {
    "release": release.run,
    "indexing": indexing.run,
    "search": search.run,
    "memory": memory.run,
    "process": process.run,
    "gallery": gallery.run,
    "shards": cluster.run,
    "pyramids": pyramids.run,
    "reports": reports.run,
    "spaces": spaces.run,
    "interfaces": interfaces.run,
    "duplicates": duplicates.run,
    "learning": learning.run,
}
OTHERS = ("camera", "noise", "accuracy")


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
    results: dict[str, list[Row]] = {}

    def record(title: str, rows: Iterable[Row]) -> None:
        for row in rows:
            results.setdefault(title, []).append(row)
            click.echo(f"{title}: {row}", err=True)
            (work / "results.json").write_text(json.dumps(results, default=vars))

    def measure(title: str, corpus: Corpus) -> None:
        corpus.db_path.unlink(missing_ok=True)
        record(title, chain.from_iterable(SUITES[n](corpus) for n in SUITES if n in wanted))

    for size in images or (1000, None):
        corpus = Corpus.split(folder, work, seed, size)
        measure(f"{len(corpus.photos):,} photos", corpus)
    if large:
        measure(f"{large:,} synthetic", synthetic.enlarged(Corpus.split(folder, work, seed), large))
    by_size = dict(results)
    if "camera" in wanted and camera.is_dir():
        record("Result", chain(indexing.run_camera(camera, work), cluster.run_camera(camera, work)))
    if "release" in wanted and camera.is_dir():
        record("Result", release.run_camera(camera, work))
    if "noise" in wanted:
        record("Result", noise.run(work))
    if "accuracy" in wanted and DATA.is_dir():
        record("Result", accuracy.run(DATA.resolve(), work))
    for table in (by_size, {title: results[title] for title in results.keys() - by_size}):
        if table:
            click.echo("\n".join(["", *markdown(table)]))


main()
