"""`cbir query`."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import cbir
from cbir.cli.options import ANY_PATH, SPACE, db_option, library_for, open_library, weights_option
from cbir.cli.output import Output, note, output_options, progress_bar, say, table
from cbir.errors import ArgumentError, ImageError
from cbir.paths import as_path, real, require_folder
from cbir.results import Cost, QueryResult

if TYPE_CHECKING:
    from cbir.search.ladder import Metric

STDIN = "-"


@click.command()
@click.argument("images", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True))
@click.option(
    "-k", type=int, metavar="N", help="How many matches. Default: 10, or all in a radius."
)
@click.option("--epsilon", type=float, metavar="E", help="Only matches at distance E or nearer.")
@click.option("--rms", type=float, metavar="R", help="The radius as RMS per sample, 0 to 255.")
@click.option(
    "--metric",
    type=click.Choice(["l2", "l1"]),
    default="l2",
    help="Euclidean (l2, the default) or Manhattan (l1) distance.",
)
@click.option(
    "--in", "folder", type=ANY_PATH, metavar="FOLDER", help="Index this folder and search only it."
)
@click.option("--space", type=SPACE, default="pixels", help="What to compare. Default: pixels.")
@weights_option
@click.option("--exclude-self", is_flag=True, help="Leave out the query's own file.")
@click.option("--explain", is_flag=True, help="Show the candidates and cost at each level.")
@db_option
@output_options
def query(
    images: tuple[str, ...],
    k: int | None,
    epsilon: float | None,
    rms: float | None,
    metric: "Metric",
    folder: Path | None,
    space: str,
    weights: dict[str, float] | None,
    exclude_self: bool,
    explain: bool,
    db: Path | None,
    output: Output,
) -> None:
    """Find the images nearest to each of IMAGES (- reads one from stdin).

    \b
    Examples:
      cbir query beach.jpg -k 5 --explain
      cbir query beach.jpg --rms 20 --format paths
      cbir query beach.jpg --space appearance
      cbir query beach.jpg --in ~/Downloads
    """
    has_rms = (space, metric) == ("pixels", "l2")
    _check_settings(k, epsilon, rms, has_rms)
    piped = sys.stdin.buffer.read() if STDIN in images else b""
    sources = [piped if image == STDIN else image for image in images]
    try:
        with (
            _indexed(folder, db, sources) if folder else open_library(db) as library,
            progress_bar() as bar,
        ):
            if rms is not None:
                epsilon = library.epsilon_for_rms(rms)
            results = library.query_many(
                sources,
                k,
                epsilon=epsilon,
                metric=metric,
                space=space,
                weights=weights,
                within=folder,
                exclude_self=exclude_self,
                progress=bar,
            )
    except ImageError as error:
        raise (
            error if error.name in images else ImageError("standard input", error.reason)
        ) from None
    names = [image if image == STDIN else str(Path(image).absolute()) for image in images]
    answers = [
        _answer(name, result, library.rms if has_rms else None)
        for name, result in zip(names, results, strict=True)
    ]
    columns = ["rank", "distance", *["rms"][:has_rms], "path"]

    def rows(answer: dict[str, Any]) -> list[list[object]]:
        ranked = enumerate(answer["matches"], 1)
        return [[rank, *(match[name] for name in columns[1:])] for rank, match in ranked]

    def for_people() -> None:
        for number, (answer, result) in enumerate(zip(answers, results, strict=True)):
            if len(answers) > 1:
                click.echo("\n" * bool(number), nl=False)
                say(f"{answer['query']}:")
            table(columns, rows(answer))
            if not result.matches:
                note("No image is that near." if result.cost.full_scan else "No images to search.")
            if explain:
                _explain(result.cost, err=False)

    flat = ([answer["query"], *row] for answer in answers for row in rows(answer))
    paths = (match.path for result in results for match in result.matches)
    output.show(answers, ["query", *columns], flat, paths, for_people)
    if explain and output.format in ("csv", "paths"):
        for result in results:
            _explain(result.cost, err=True)


def _check_settings(k: int | None, epsilon: float | None, rms: float | None, has_rms: bool) -> None:
    if rms is not None and epsilon is not None:
        raise click.UsageError("give the radius as --epsilon or as --rms, not both")
    if rms is not None and not has_rms:
        raise click.UsageError("--rms is for Euclidean distance between pixels; use --epsilon")
    for name, value, least in (("k", k, 1), ("epsilon", epsilon, 0), ("rms", rms, 0)):
        if value is not None and not least <= value <= math.inf:
            raise ArgumentError(f"{name} must be a number of at least {least}, not {value}")


def _indexed(folder: Path, db: Path | None, sources: Sequence[str | bytes]) -> "cbir.Library":
    """Return a library in which `folder` is up to date. Bad input must not create or change it."""
    from cbir.cli.index import print_notes

    require_folder(real(folder))
    for source in sources:
        cbir.load_image(source)
    library = cbir.Library(db or library_for(as_path(real(folder))))
    try:
        with progress_bar() as bar:
            print_notes(library.index(folder, progress=bar))
    except BaseException:
        library.close()
        raise
    return library


def _answer(name: str, result: QueryResult, rms: Any) -> dict[str, Any]:
    matches = [
        {"path": match.path, "distance": match.distance}
        | ({"rms": rms(match.distance)} if rms else {})
        for match in result.matches
    ]
    cost = vars(result.cost) | {"stages": [stage._asdict() for stage in result.cost.stages]}
    return {"query": name, "matches": matches, "cost": cost}


def _explain(cost: Cost, *, err: bool) -> None:
    from contextlib import redirect_stdout

    with redirect_stdout(sys.stderr if err else sys.stdout):
        click.echo()
        totals = [("total", None, cost.coordinates), ("full scan", None, cost.full_scan)]
        table(["level", "candidates", "coordinates"], [*cost.stages, *totals])
        if cost.coordinates:
            ratio = cost.full_scan / cost.coordinates
            verdict = f"{ratio:,.1f}x fewer" if ratio >= 1 else f"{1 / ratio:.2f}x more"
            say(f"{verdict} coordinates than a full scan, for the same answer.")
