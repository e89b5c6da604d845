"""Run the suites in turn, print one table, and keep the raw samples."""

import json
import platform
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks import (
    cluster,
    duplicates,
    gallery,
    indexing,
    large,
    learning,
    noise,
    process,
    pyramids,
    reports,
    search,
)
from benchmarks.harness import CORES, Corpus, Row

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
SUITES: dict[str, Callable[[Corpus], Iterator[Row]]] = {
    "search": search.run,
    "process": process.run,
    "indexing": indexing.run,
    "learning": learning.run,
    "duplicates": duplicates.run,
    "gallery": gallery.run,
    "shards": cluster.run,
    "reports": reports.run,
    "pyramids": pyramids.run,
}


@click.command()
@click.argument("folder", type=FOLDER, default=DATA / "photos")
@click.option(
    "--only", multiple=True, type=click.Choice([*SUITES, "camera", "noise", "accuracy", "large"])
)
@click.option("--images", multiple=True, type=int, help="Library sizes. Default: 1,000 and all.")
@click.option("--camera", type=FOLDER, help="A few full-size camera JPEGs.")
@click.option("--large", "large_count", type=int, help="Also a synthetic library of this size.")
@click.option("--seed", default=0, help="Chooses the held-out queries.")
@click.option("--work", type=Path, default=ROOT / "build" / "bench", help="Scratch folder.")
def main(
    folder: Path,
    only: tuple[str, ...],
    images: tuple[int, ...],
    camera: Path | None,
    large_count: int | None,
    seed: int,
    work: Path,
) -> None:
    """Time cbir and its peers on the photos in FOLDER, checking every answer."""
    work = work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    peers = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numkong", "faiss-cpu"))
    click.echo(f"{CORES} cores, {platform.machine()}, Python {platform.python_version()}, {peers}")
    raw: dict[str, list[object]] = {}

    def section(title: str, jobs: list[Callable[[], Iterator[Row]]]) -> None:
        if jobs and title not in raw:
            click.echo(
                f"\n{title}\n\n| Work | cbir | Against | Theirs | Ratio |\n|---|--:|---|--:|--:|"
            )
            for row in (row for job in jobs for row in job()):
                click.echo(row)
                raw.setdefault(title, []).append(vars(row))
            (work / "results.json").write_text(json.dumps(raw))

    suites = [suite for name, suite in SUITES.items() if not only or name in only]
    for size in images or (1000, None):
        corpus = Corpus.split(folder, work, seed, size)
        section(f"{len(corpus.photos):,} images", [partial(suite, corpus) for suite in suites])
    camera = camera or DATA / "camera"
    if camera.is_dir() and (not only or "camera" in only):
        section(
            "Camera files",
            [partial(suite.run_camera, camera, work) for suite in (indexing, cluster)],
        )
    if not only or "noise" in only:
        section("Noise", [partial(noise.run, work)])
    if large_count:
        job = partial(large.run, Corpus.split(folder, work, seed), large_count)
        section(f"{large_count:,} synthetic images", [job])
    if DATA.is_dir() and (not only or "accuracy" in only):
        section(
            "Accuracy",
            [partial(suite.run_accuracy, DATA, work) for suite in (learning, duplicates)],
        )


main()
