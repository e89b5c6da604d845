"""`cbir query`."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from cbir.cli.help import Command, expert_option
from cbir.cli.matches import Answer, show_answers, write_page
from cbir.cli.options import (
    SPACE,
    Where,
    cluster_option,
    db_option,
    html_option,
    is_sharded,
    weights_option,
)
from cbir.cli.output import Output, output_options, progress_bar
from cbir.cli.searching import (
    IMAGE,
    STDIN,
    Filters,
    check_request,
    filter_options,
    library_to_search,
    naming_stdin,
    preview_option,
)
from cbir.errors import ArgumentError, ImageError
from cbir.library.results import Cost, Match
from cbir.spaces.registry import PIXELS, get_space


@click.command(cls=Command)
@click.argument("images", nargs=-1, required=True, type=IMAGE)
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
@click.option("--copies", is_flag=True, help="Find copies, and the original of a crop.")
@filter_options
@click.option("--exclude-self", is_flag=True, help="Leave out the query's own file.")
@expert_option("--explain", is_flag=True, help="Show the candidates and cost at each level.")
@preview_option
@html_option
@cluster_option
@db_option
@output_options
def query(
    images: tuple[str, ...],
    rms: float | None,
    copies: bool,
    filters: Filters,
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
    _check_radius(how["epsilon"], rms, has_rms)
    check_request(preview, output, k=how["k"], epsilon=how["epsilon"], rms=rms)
    if copies and (explain or how["weights"] or how["epsilon"] is not None or not default_measure):
        raise click.UsageError("--copies has its own measure, with no space, radius or funnel")
    if copies and (is_sharded(db) or cluster):
        raise ArgumentError("--copies does not work on shards. Give --db one of them at a time.")
    _refuse_words(images)
    piped = sys.stdin.buffer.read() if STDIN in images else b""
    sources = [piped if image == STDIN else image for image in images]
    names = [image if image == STDIN else str(Path(image).absolute()) for image in images]
    with naming_stdin(images), library_to_search(filters, db, cluster, sources) as library:
        if rms is not None:
            how["epsilon"] = library.epsilon_for_rms(rms)
        with progress_bar() as bar:
            where: dict[str, Any] = {
                **filters,
                "exclude_self": exclude_self,
                "progress": bar,
            }
            found: list[tuple[list[Match], Cost | None]]
            if copies:
                found = [(library.copies_of(each, **where)[: how["k"]], None) for each in sources]
            else:
                results = library.query_many(sources, **how, **where)
                found = [(each.matches, each.cost) for each in results]
        answers = [
            Answer(name, Path(name).name, [(name, source)], *own)
            for name, source, own in zip(names, sources, found, strict=True)
        ]
        if html:
            write_page(library, answers, html)
        extras = ["rms"] if has_rms else []
        if copies or how["any_orientation"]:
            extras += ["change", "box"] if copies else ["change"]
        show_answers(library, answers, extras, output, explain, preview)


def _check_radius(epsilon: float | None, rms: float | None, has_rms: bool) -> None:
    if rms is not None and epsilon is not None:
        raise click.UsageError("give the radius as --epsilon or as --rms, not both")
    if rms is not None and not has_rms:
        raise click.UsageError("--rms is for Euclidean distance between pixels; use --epsilon")


def _refuse_words(images: Sequence[str]) -> None:
    absent = [name for name in images if name != STDIN and not os.path.lexists(name)]
    if absent and all(name == Path(name).stem for name in absent):  # no folder and no suffix
        words = shlex.quote(" ".join(absent))
        raise ImageError(
            absent[0], f"No such file or directory. To search by words: cbir find {words}"
        )
