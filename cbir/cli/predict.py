"""`cbir label`, `score` and `tune`."""

import math
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from cbir.cli.help import Command, expert_option
from cbir.cli.options import (
    SPACE,
    Where,
    cluster_option,
    db_option,
    field_option,
    open_any,
    weights_option,
)
from cbir.cli.output import (
    Output,
    agrees,
    is_interactive,
    note,
    output_options,
    progress_bar,
    say,
    table,
)
from cbir.cli.searching import Filters, filter_options, library_to_search
from cbir.spaces.registry import FOR_EXAMPLES
from cbir.util.text import megabytes, plural

if TYPE_CHECKING:
    from cbir import Library
    from cbir.learn.settings import Kind
    from cbir.library.predict.results import Predictions

space_option = click.option(
    "--space", type=SPACE, help="What to compare. Default: as tuned, else the best built."
)


def _parse_k(ctx: click.Context, param: object, text: str | None) -> int | str | None:
    try:
        return text if text is None or text == "all" else int(text)
    except ValueError:
        raise click.BadParameter('give a whole number, or "all"') from None


def _prediction_options(command: Callable[..., None]) -> Callable[..., None]:
    options: list[Callable[..., Any]] = [
        click.argument("images", nargs=-1, type=click.Path(readable=False, allow_dash=True)),
        field_option,
        space_option,
        click.option("-k", callback=_parse_k, metavar="N|all", help="How many neighbours to use."),
        expert_option(
            "--kernel",
            type=click.Choice(["plain", "inverse", "shifted", "gaussian"]),
            help="A neighbour's weight: 1, 1/d^2, 1/(width+d)^2 or exp(-d^2/2width^2).",
        ),
        expert_option("--width", type=float, help="The kernel's width. Default: adaptive."),
        weights_option,
        filter_options,
        cluster_option,
        click.option("--explain", is_flag=True, help="List the neighbours and their weights."),
        click.option("--save", is_flag=True, help="Keep the predictions, apart from your own."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command(cls=Command)
@_prediction_options
@click.option("--classes", metavar="A,B,...", help="Choose among these words, with no examples.")
@expert_option("--names/--no-names", default=True, help="Let the labels' names vote. Default: yes.")
@click.option(
    "--min-confidence",
    type=float,
    default=0.0,
    metavar="C",
    help="Abstain below this chance of being right, from 0 to 1.",
)
@expert_option(
    "--max-distance",
    type=float,
    default=math.inf,
    metavar="D",
    help="Abstain beyond D of every example.",
)
@expert_option("--prototypes", type=int, metavar="N", help="Vote over N LVQ prototypes a class.")
@db_option
@output_options
def label(
    images: tuple[str, ...],
    db: Where,
    cluster: str | None,
    filters: Filters,
    output: Output,
    **how: Any,
) -> None:
    """Label files and folders from a few labelled ones, or from words.

    They need not be indexed. Without IMAGES, label every unlabelled image in the library.

    \b
    Examples:
      cbir label ~/Downloads/new.jpg --explain
      cbir label --classes "cat,dog,receipt"
      cbir label --min-confidence 0.8 --save
    """
    with library_to_search(filters, db, cluster, with_values=not how.get("classes")) as library:
        if not (how["space"] or how["weights"] or how["classes"]) and _wants_semantic(library):
            how["space"] = FOR_EXAMPLES
        with progress_bar() as bar:
            found = library.label(*_sources(images), progress=bar, **filters, **how)
    _show(found, "label", ["label", "confidence", "share"], how, output)


@click.command(cls=Command)
@_prediction_options
@expert_option(
    "--method",
    type=click.Choice(["mean", "weighted", "linear", "lwr"]),
    help="How to combine the scores. Default: as tuned, else lwr, a locally weighted fit.",
)
@expert_option(
    "--basis",
    type=click.Choice(["linear", "quadratic"]),
    help="The shape of a fit. Default: as tuned, else linear.",
)
@expert_option(
    "--ridge", type=float, help="The penalty on a fit's slope. Default: as tuned, else 0.01."
)
@expert_option("--extrapolate", is_flag=True, help="Let scores leave the range of the given ones.")
@db_option
@output_options
def score(
    images: tuple[str, ...],
    db: Where,
    cluster: str | None,
    filters: Filters,
    output: Output,
    **how: Any,
) -> None:
    """Score files and folders from the nearest scored images.

    They need not be indexed. Without IMAGES, score every unscored image in the library.

    \b
    Examples:
      cbir score ~/Downloads
      cbir score --field rating --method weighted -k 5
    """
    with (
        library_to_search(filters, db, cluster, with_values=not how.get("classes")) as library,
        progress_bar() as bar,
    ):
        found = library.score(*_sources(images), progress=bar, **filters, **how)
    _show(found, "score", ["score", "uncertainty"], how, output)


@click.command(cls=Command)
@field_option
@click.option("--space", type=SPACE, help="Try only this one. Default: all that are available.")
@db_option
@output_options
def tune(field: str | None, space: str | None, db: Where, output: Output) -> None:
    """Save the best settings for a field, and estimate their error.

    \b
    Example:
      cbir tune --field rating
    """
    with open_any(db) as library, progress_bar() as bar:
        tuned = library.tune(field, space=space, progress=bar)
    measure, shown = ("Error rate", "{:.1%}") if tuned.kind == "label" else ("Mean error", "{:.3g}")
    error, margin, baseline = map(shown.format, (tuned.error, tuned.standard_error, tuned.baseline))

    def for_people() -> None:
        table(["space", "leave-one-out"], [(s, shown.format(e)) for s, e in tuned.by_space.items()])
        say(f"Saved for {tuned.field}: {tuned.settings.describe(tuned.kind)}.")
        say(
            f"{measure} on examples that the choice did not see: {error} \u00b1 {margin} "
            f"({plural(tuned.examples, 'example')}; guessing gives {baseline})."
        )

    row = [tuned.field, tuned.settings.describe(tuned.kind), tuned.error, tuned.standard_error]
    output.show(tuned, ["field", "settings", "error", "standard_error"], [row], (), for_people)


def _sources(images: tuple[str, ...]) -> list[str | bytes]:
    return [sys.stdin.buffer.read() if image == "-" else image for image in images]


def _wants_semantic(library: Library) -> bool:
    """Offer the space that labels best, if the library lacks it and someone is there to answer."""
    if not is_interactive():
        return False
    info = library.info()
    if FOR_EXAMPLES in info.spaces or not info.images or not library.annotations.fields():
        return False
    size = library.download_size(FOR_EXAMPLES)
    download = f"downloads {megabytes(size)} MB, and " if size else ""
    return agrees(
        f"Labels are far more often right in the {FOR_EXAMPLES} space. Building it "
        f"{download}describes {plural(info.images, 'image')}, once. Build it?"
    )


def _show(
    found: Predictions[Any], kind: Kind, columns: list[str], how: dict[str, Any], output: Output
) -> None:
    origin = "Tuned" if found.tuned else "Untuned"
    if not how.get("classes"):
        note(f"{origin} settings for {found.field}: {found.settings.describe(kind)}.")
    for failure in found.failed:
        note(f"Could not read {failure.path}: {failure.reason}")
    if not found and not found.failed:
        note(f"There is nothing to {kind}.")
    data = [
        {"path": each.path or "-"}
        | {column: getattr(each, column) for column in columns}
        | ({"voters": [voter._asdict() for voter in each.voters]} if how["explain"] else {})
        for each in found
    ]
    columns = [*columns, "path"]
    rows = [[each[column] for column in columns] for each in data]

    def with_voters() -> None:
        for row, each in zip(rows, found, strict=True):
            table(columns, [row])
            voters = [
                ("", v.value, v.weight, v.distance, v.path or "prototype") for v in each.voters
            ]
            table(["  ", "voter", "weight", "distance", ""], voters)
            click.echo()

    paths = (each.path for each in found if each.path and getattr(each, kind) is not None)
    output.show(data, columns, rows, paths, with_voters if how["explain"] else None)
    if how["save"]:
        note(
            "Saved for the indexed images. They do not vote until you `cbir annotate accept` them."
        )
