"""`cbir duplicates` and `cbir distinct`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cbir.cli.options import (
    ANY_PATH,
    Where,
    db_option,
    html_option,
    open_library,
)
from cbir.cli.output import Output, note, output_options, plural, progress_bar, say, table

if TYPE_CHECKING:
    from cbir import Library
    from cbir.duplicates.results import Duplicates


@click.command()
@click.option(
    "--strictness",
    type=click.Choice(["identical", "copies", "similar"]),
    help="Identical files, edited copies too (the default), or similar shots too.",
)
@click.option("--in", "folder", type=ANY_PATH, metavar="FOLDER", help="Look only in this folder.")
@click.option("--against", type=ANY_PATH, metavar="FOLDER", help="List only what has a copy here.")
@html_option
@db_option
@output_options
def duplicates(
    strictness: Any,
    folder: Path | None,
    against: Path | None,
    html: Path | None,
    db: Where,
    output: Output,
) -> None:
    """Group the copies of each picture, and suggest which to keep. Nothing is deleted.

    --format paths lists the surplus files: only byte-identical ones, unless you give --strictness.

    \b
    Examples:
      cbir duplicates --html duplicates.html
      cbir duplicates --in /media/card --against ~/Pictures
      cbir duplicates -0 | xargs -0 trash
    """
    strictness = strictness or ("identical" if output.format == "paths" else "copies")
    with open_library(db) as library, progress_bar() as bar:
        groups = library.duplicates(strictness, within=folder, against=against, progress=bar)
        copies = sum(len(group.copies) for group in groups)
        counts = f"{plural(copies, 'surplus file')} in {plural(len(groups), 'group')}"
        summary = f"{counts}, taking {groups.size / 1e6:,.1f} MB."
        if html:
            _write_page(library, groups, summary, html)
    surplus = groups.surplus() if output.format == "paths" else []
    if not output.null:
        # Half of a name could be the whole name of another file.
        surplus = [path for path in surplus if "\n" not in str(path)]

    def for_people() -> None:
        for group in groups:
            say(f"keep {group.keep} ({group.reason})")
            table(["", "", ""], [("  ", copy.change, copy.path) for copy in group.copies])
            click.echo()

    output.show(groups, groups.COLUMNS, groups.rows(), surplus, for_people)
    note(summary)
    if output.format == "paths" and len(surplus) < copies:
        note(f"Left out {plural(copies - len(surplus), 'file')} that might not be safe to delete.")


def _write_page(library: "Library", groups: "Duplicates", summary: str, path: Path) -> None:
    from cbir.pages import Card, write_sheet

    def card(file: Path, title: str) -> Card:
        return Card(library.images.thumbnail(file), title, file)

    sections = (
        (
            g.keep.name,
            [card(g.keep, f"Keep: {g.reason}"), *(card(c.path, c.change) for c in g.copies)],
        )
        for g in groups
    )
    write_sheet(path, "Duplicates", summary, sections)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=ANY_PATH)
@click.option("--undo", is_flag=True, help="Let these be grouped again.")
@db_option
def distinct(paths: tuple[Path, ...], undo: bool, db: Where) -> None:
    """Remember that these files are not duplicates of each other.

    \b
    Example:
      cbir distinct IMG_01.jpg IMG_01-square.jpg
    """
    with open_library(db) as library:
        library.not_duplicates(*paths, undo=undo)
    say("They may be grouped again." if undo else "They will not be grouped with each other.")
