"""`cbir duplicates` and `cbir distinct`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cbir.cli.help import Command
from cbir.cli.options import ANY_PATH, Where, db_option, html_option, open_library
from cbir.cli.output import Output, note, output_options, progress_bar, say, table
from cbir.util.text import plural

if TYPE_CHECKING:
    from cbir import Library
    from cbir.library.duplicates.deletion import DeletionList
    from cbir.library.duplicates.results import Duplicates

_EDITED = "not identical, and no --strictness was given"
_NEWLINE = "has a newline in its name, and -0 was not given"


@click.command(cls=Command)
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
    """Group the copies of each picture, and suggest which to keep.

    Nothing is deleted. --format paths lists the files that are safe to delete: only byte-identical
    ones, unless you give --strictness.

    \b
    Examples:
      cbir duplicates --html duplicates.html
      cbir duplicates --in /media/card --against ~/Pictures
      cbir duplicates -0 | xargs -0 trash
    """
    only_list = output.format == "paths"
    with open_library(db) as library, progress_bar() as bar:
        find = partial(library.duplicates, within=folder, against=against, progress=bar)
        groups = find(strictness or ("identical" if only_list else "copies"))
        copies = sum(len(group.copies) for group in groups)
        counts = f"{plural(copies, 'surplus file')} in {plural(len(groups), 'group')}"
        summary = f"{counts}, taking {groups.size / 1e6:,.1f} MB."
        if html:
            _write_page(library, groups, summary, html)
        if output.format != "table":
            deletable = groups if strictness or only_list else find("identical")
            decided = deletable.deletion_list(bar)
    if only_list:
        _show_list(decided, output)
    elif output.format == "table":
        _show_groups(groups)
    else:
        _show_verdicts(groups, decided, output)
    note(summary)


def _show_groups(groups: "Duplicates") -> None:
    for group in groups:
        say(f"keep {group.keep} ({group.reason})")
        table(["", "", ""], [("  ", copy.change, copy.path) for copy in group.copies])
        click.echo()


def _show_list(decided: "DeletionList", output: Output) -> None:
    withheld = dict(decided.withheld)
    if not output.null:
        # Half of a name could be the whole name of another file.
        withheld |= {each.path: _NEWLINE for each in decided.listed if "\n" in str(each.path)}
    listed = [each for each in decided.listed if each.path not in withheld]
    output.show(None, (), (), [each.path for each in listed])
    if withheld:
        note(f"Left out {plural(len(withheld), 'file')} that might not be safe to delete:")
    for path, reason in withheld.items():
        note(f"  {path}: {reason}")


def _show_verdicts(groups: "Duplicates", decided: "DeletionList", output: Output) -> None:
    """Give each copy its reason for being withheld, which is null if it can be deleted."""
    reasons: dict[Path, str | None] = {each.path: None for each in decided.listed}
    reasons.update(decided.withheld)
    data, rows = [], []
    for group in groups:
        copies = [{**vars(c), "withheld": reasons.get(c.path, _EDITED)} for c in group.copies]
        data.append({**vars(group), "copies": copies})
        rows += [
            (group.keep, group.reason, c["path"], c["change"], c["size"], c["withheld"])
            for c in copies
        ]
    output.show(data, [*decided.COLUMNS, "withheld"], rows, ())


def _write_page(library: "Library", groups: "Duplicates", summary: str, path: Path) -> None:
    from cbir.library.reports.pages import Card, write_sheet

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


@click.command(cls=Command)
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
