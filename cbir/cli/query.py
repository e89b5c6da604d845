"""`cbir query`."""

import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import cbir
from cbir.cli.help import Command, expert_option
from cbir.cli.matches import Answer, show_answers, write_page
from cbir.cli.options import (
    ANY_PATH,
    SPACE,
    Where,
    cluster_option,
    db_option,
    html_option,
    is_sharded,
    library_for,
    open_any,
    weights_option,
)
from cbir.cli.output import Output, output_options, progress_bar
from cbir.errors import ArgumentError, ImageError
from cbir.spaces.registry import PIXELS, get_space
from cbir.util.paths import as_path, real, require_folder

STDIN = "-"


@click.command(cls=Command)
@click.argument("images", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True))
@click.option(
    "-k", type=int, metavar="N", help="How many matches. Default: 10, or all within a radius."
)
@expert_option("--epsilon", type=float, metavar="E", help="Only matches at distance E or nearer.")
@click.option(
    "--rms",
    type=float,
    metavar="R",
    help="Only matches within this radius, as RMS per sample: 0 to 255.",
)
@expert_option(
    "--metric",
    type=click.Choice(["l2", "l1"]),
    default="l2",
    help="Euclidean (l2, the default) or Manhattan (l1) distance.",
)
@click.option("--space", type=SPACE, default=PIXELS, help="What to compare. Default: pixels.")
@weights_option
@click.option("--any-orientation", is_flag=True, help="Try the image turned and mirrored too.")
@click.option("--copies", is_flag=True, help="Find edited copies instead of neighbours.")
@click.option(
    "--in", "folder", type=ANY_PATH, metavar="FOLDER", help="Index this folder and search only it."
)
@click.option("--exclude-self", is_flag=True, help="Leave out the query's own file.")
@expert_option("--explain", is_flag=True, help="Show the candidates and cost at each level.")
@click.option("--preview", is_flag=True, help="Draw the matches in the terminal.")
@html_option
@cluster_option
@db_option
@output_options
def query(
    images: tuple[str, ...],
    rms: float | None,
    copies: bool,
    folder: Path | None,
    exclude_self: bool,
    explain: bool,
    preview: bool,
    html: Path | None,
    cluster: str | None,
    db: Where,
    output: Output,
    **how: Any,
) -> None:
    """Find the images nearest to each of IMAGES.

    An image given as - is read from stdin.

    \b
    Examples:
      cbir query beach.jpg -k 5 --preview
      cbir query beach.jpg --rms 20 --format paths
      cbir query beach.jpg --space appearance --html matches.html
      cbir query beach.jpg --copies --in ~/Downloads
    """
    default_measure = (how["space"], how["metric"]) == (PIXELS, "l2")
    if len(images) == 1 and not cluster and default_measure:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting its threads takes 10 ms
    has_rms = get_space(how["space"]).has_rms and how["metric"] == "l2" and not copies
    _check_settings(how["k"], how["epsilon"], rms, has_rms)
    if copies and (explain or how["weights"] or how["epsilon"] is not None or not default_measure):
        raise click.UsageError("--copies has its own measure, with no space, radius or funnel")
    if preview and output.format != "table":
        raise click.UsageError("--preview goes only with --format table")
    if copies and (is_sharded(db) or cluster):
        raise ArgumentError("--copies does not work on shards. Give --db one of them at a time.")
    piped = sys.stdin.buffer.read() if STDIN in images else b""
    sources = [piped if image == STDIN else image for image in images]
    names = [image if image == STDIN else str(Path(image).absolute()) for image in images]
    try:
        with _indexed(folder, db, cluster, sources) if folder else open_any(db, cluster) as library:
            if rms is not None:
                how["epsilon"] = library.epsilon_for_rms(rms)
            with progress_bar() as bar:
                where: dict[str, Any] = {
                    "within": folder,
                    "exclude_self": exclude_self,
                    "progress": bar,
                }
                if copies:
                    answers = [
                        Answer(name, library.copies_of(source, **where)[: how["k"]], None)
                        for name, source in zip(names, sources, strict=True)
                    ]
                else:
                    results = library.query_many(sources, **how, **where)
                    answers = [
                        Answer(name, each.matches, each.cost)
                        for name, each in zip(names, results, strict=True)
                    ]
            if html:
                write_page(library, answers, sources, html)
            extras = ["rms"] if has_rms else []
            if copies or how["any_orientation"]:
                extras.append("change")
            show_answers(library, answers, extras, output, explain, preview)
    except ImageError as error:
        if error.name in images:
            raise
        raise ImageError("standard input", error.reason) from None


def _check_settings(k: int | None, epsilon: float | None, rms: float | None, has_rms: bool) -> None:
    if rms is not None and epsilon is not None:
        raise click.UsageError("give the radius as --epsilon or as --rms, not both")
    if rms is not None and not has_rms:
        raise click.UsageError("--rms is for Euclidean distance between pixels; use --epsilon")
    for name, value, least in (("k", k, 1), ("epsilon", epsilon, 0), ("rms", rms, 0)):
        if value is not None and not least <= value <= math.inf:
            raise ArgumentError(f"{name} must be a number of at least {least}, not {value}")


def _indexed(
    folder: Path, db: Where, cluster: str | None, sources: Sequence[str | bytes]
) -> "cbir.Library":
    """Return a library in which `folder` is up to date. Bad input must not create or change it."""
    from cbir.cli.index import print_notes

    require_folder(real(folder))
    for source in sources:
        cbir.load_image(source)
    if is_sharded(db) or cluster:
        library = open_any(db, cluster)
    else:
        library = cbir.Library(db[0] if db else library_for(as_path(real(folder))))
    try:
        with progress_bar() as bar:
            print_notes(library.index(folder, progress=bar))
    except BaseException:
        library.close()
        raise
    return library
