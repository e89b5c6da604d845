"""`cbir duplicates`, `cbir distinct` and `cbir restore`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cbir.cli.help import Command
from cbir.cli.options import ANY_PATH, Where, db_option, html_option, is_sharded, open_library
from cbir.cli.output import Output, confirm, note, output_options, progress_bar, say, table
from cbir.cli.searching import Filters, filter_options, library_to_search
from cbir.errors import LibraryError
from cbir.util.text import plural

if TYPE_CHECKING:
    from cbir import Library
    from cbir.library.duplicates.deletion import DeletionList
    from cbir.library.duplicates.holding import Moves
    from cbir.library.duplicates.results import Copy, Duplicates

_EDITED = "not identical, and no --strictness was given"
_NEWLINE = "has a newline in its name, and -0 was not given"


@click.command(cls=Command)
@click.option(
    "--strictness",
    type=click.Choice(["identical", "copies", "similar"]),
    help="Identical files, edited copies too (the default), or similar shots too.",
)
@filter_options
@click.option("--against", type=ANY_PATH, metavar="FOLDER", help="List only what has a copy here.")
@click.option(
    "--prefer",
    type=ANY_PATH,
    multiple=True,
    metavar="FOLDER",
    help="Keep what is here. It may repeat.",
)
@click.option("--move-to", type=ANY_PATH, metavar="FOLDER", help="Move the surplus files here.")
@click.option("-y", "--yes", is_flag=True, help="Move them without asking.")
@html_option
@db_option
@output_options
def duplicates(
    strictness: Any,
    filters: Filters,
    against: Path | None,
    prefer: tuple[Path, ...],
    move_to: Path | None,
    yes: bool,
    html: Path | None,
    db: Where,
    output: Output,
) -> None:
    """Group the copies of each picture, and suggest which to keep.

    Nothing is deleted. --move-to moves the files that are safe to delete, and --format paths lists
    them: only byte-identical ones, unless you give --strictness.

    \b
    Examples:
      cbir duplicates --html duplicates.html
      cbir duplicates --in /media/card --against ~/Pictures
      cbir duplicates --strictness copies --prefer albums --move-to ~/surplus
    """
    if yes and not move_to:
        raise click.UsageError("--yes goes only with --move-to")
    only_list = output.format == "paths" or move_to is not None
    if is_sharded(db):
        open_library(db)  # which says that this does not work on shards
    is_own = db[0].exists() if db else bool(against or prefer or move_to)
    with library_to_search(filters, db, with_values=is_own) as library, progress_bar() as bar:
        where: dict[str, Any] = filters | {"against": against, "prefer": prefer, "progress": bar}

        def find(strictness: Any) -> Duplicates:
            return library.duplicates(strictness, **where)

        groups = find(strictness or ("identical" if only_list else "copies"))
        copies = sum(len(group.copies) for group in groups)
        counts = f"{plural(copies, 'surplus file')} in {plural(len(groups), 'group')}"
        summary = f"{counts}, taking {groups.size / 1e6:,.1f} MB."
        if html:
            _write_page(library, groups, summary, html)
        if only_list or output.format != "table":
            deletable = groups if strictness or only_list else find("identical")
            decided = deletable.deletion_list(bar)
    if move_to:
        _move(db, decided, move_to, yes, output)
        return
    if only_list:
        _show_list(decided, output)
    elif output.format == "table":
        _show_groups(groups)
    else:
        _show_verdicts(groups, decided, output)
    note(summary)


def _move(db: Where, decided: DeletionList, folder: Path, yes: bool, output: Output) -> None:
    with open_library(db) as library:
        plan = library.move_surplus(decided, folder, dry_run=True).moved
        for each in decided.listed:
            note(f"{each.path} -> {plan[each.path]} ({each.change}; keeping {each.keep})")
        _note_withheld(decided.withheld)
        if plan and not yes:
            size = sum(each.size for each in decided.listed)
            confirm(
                f"This moves {plural(len(plan), 'file')}, of {size / 1e6:,.1f} MB, to {folder}."
            )
        with progress_bar() as bar:
            done = library.move_surplus(decided, folder, progress=bar)
    summary = f"Moved {plural(len(done.moved), 'file')}."
    if done.values:
        summary += f" Keepers were given {plural(done.values, 'value')}."
    if done.moved:
        summary += f" To put them back: cbir restore {shlex.quote(str(folder))}"
    _show_moves(done, summary, output)


def _show_moves(done: Moves, summary: str, output: Output) -> None:
    data = [{"path": path, "to": to} for path, to in done.moved.items()]
    output.show(data, ["path", "to"], done.moved.items(), done.moved.values(), lambda: say(summary))
    for path, reason in done.left.items():
        note(f"{path}: {reason}")
    if done.left:
        raise click.ClickException(f"{plural(len(done.left), 'file')} could not be moved.")


def _change(copy: Copy) -> str:
    return copy.change if copy.confirmed else f"{copy.change}, unconfirmed"


def _show_groups(groups: Duplicates) -> None:
    for group in groups:
        say(f"keep {group.keep} ({group.reason})")
        table(["", "", ""], [("  ", _change(copy), copy.path) for copy in group.copies])
        click.echo()


def _show_list(decided: DeletionList, output: Output) -> None:
    withheld = dict(decided.withheld)
    if not output.null:
        # Half of a name could be the whole name of another file.
        withheld |= {each.path: _NEWLINE for each in decided.listed if "\n" in str(each.path)}
    listed = [each for each in decided.listed if each.path not in withheld]
    output.show(None, (), (), [each.path for each in listed])
    _note_withheld(withheld)


def _note_withheld(withheld: dict[Path, str]) -> None:
    if withheld:
        note(f"Left out {plural(len(withheld), 'file')} that might not be safe to delete:")
    for path, reason in withheld.items():
        note(f"  {path}: {reason}")


def _show_verdicts(groups: Duplicates, decided: DeletionList, output: Output) -> None:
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


def _write_page(library: Library, groups: Duplicates, summary: str, path: Path) -> None:
    from cbir.library.reports.pages import Card, write_sheet

    def card(file: Path, title: str) -> Card:
        return Card(library.images.thumbnail(file), title, file)

    sections = (
        (
            g.keep.name,
            [card(g.keep, f"Keep: {g.reason}"), *(card(c.path, _change(c)) for c in g.copies)],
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


@click.command(cls=Command)
@click.argument("folder", type=ANY_PATH)
@db_option
@output_options
def restore(folder: Path, db: Where, output: Output) -> None:
    """Put back the files that `duplicates --move-to` moved.

    Nothing is overwritten. It can be run again, also after a move that was cut short.

    \b
    Example:
      cbir restore ~/surplus
    """
    from cbir.library.duplicates import holding

    with progress_bar() as bar:
        try:
            library = open_library(db)
        except LibraryError:  # the folder itself knows where its files belong
            done = holding.restore(None, folder, bar)
        else:
            with library:
                done = library.restore(folder, progress=bar)
    _show_moves(done, f"Put back {plural(len(done.moved), 'file')}.", output)
