"""`cbir audit`."""

import click

from cbir.cli.help import Command
from cbir.cli.options import Where, db_option, field_option, open_any
from cbir.cli.output import Output, note, output_options, progress_bar
from cbir.cli.predict import space_option

_COLUMNS = ["finding", "given", "suggested", "strength", "path"]


@click.command(cls=Command)
@field_option
@space_option
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(["suspect", "outlier", "blank", "tiny", "next"]),
    metavar="KIND",
    help="List only this kind: suspect, outlier, blank, tiny or next. May be repeated.",
)
@click.option(
    "--limit", default=20, metavar="N", help="How many findings of each kind. Default: 20."
)
@db_option
@output_options
def audit(
    field: str | None,
    space: str | None,
    only: tuple[str, ...],
    limit: int,
    db: Where,
    output: Output,
) -> None:
    """List likely wrong values, odd photos, and what to annotate next.

    Only suspects need labels or scores.

    \b
    Examples:
      cbir audit --limit 50
      cbir audit --only next --limit 5000 --format paths
    """
    with open_any(db) as library, progress_bar() as bar:
        found = library.audit(field, space=space, only=only, limit=limit, progress=bar)
    data = [{column: getattr(each, column) for column in _COLUMNS} for each in found]
    rows = (list(each.values()) for each in data)
    output.show(data, _COLUMNS, rows, dict.fromkeys(each.path for each in found))
    if not found:
        note("Nothing stands out.")
    elif found[0].finding == "suspect":
        note("If a suspect is right, `cbir annotate confirm` keeps it off this list.")
