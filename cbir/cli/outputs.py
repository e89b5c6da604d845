"""`cbir list`, `export` and `vectors`."""

import os
from pathlib import Path

import click

from cbir.cli.help import Command
from cbir.cli.options import ANY_PATH, SPACE, Where, db_option, field_option
from cbir.cli.output import Output, note, output_options, progress_bar, say
from cbir.cli.searching import Filters, filter_options, library_to_search
from cbir.util.text import plural


@click.command("list", cls=Command)
@filter_options
@db_option
@output_options
def list_(filters: Filters, db: Where, output: Output) -> None:
    """List photos, with when they were taken.

    \b
    Example:
      cbir list --taken 2019 --where "rating>=4"
    """
    with library_to_search(filters, db) as library:
        rows = [
            (taken, camera, os.fsdecode(name)) for name, taken, camera in library.photos(**filters)
        ]
    data = [{"path": path, "taken": taken, "camera": camera} for taken, camera, path in rows]
    output.show(data, ["taken", "camera", "path"], rows, (path for _, _, path in rows))
    if not rows:
        note("No photo matches.")


@click.command(cls=Command)
@click.argument("folder", type=ANY_PATH)
@field_option
@click.option("--link", is_flag=True, help="Make symbolic links, not copies.")
@click.option("--split", metavar="80/10/10", help="Divide them among train, val and test.")
@filter_options
@db_option
@output_options
def export(
    folder: Path,
    field: str | None,
    link: bool,
    split: str | None,
    filters: Filters,
    db: Where,
    output: Output,
) -> None:
    """Copy photos into a subfolder for each label.

    Nothing is overwritten or deleted, and it can be run again.

    \b
    Example:
      cbir export dataset/ --split 80/10/10 --link
    """
    with library_to_search(filters, db, with_values=True) as library, progress_bar() as bar:
        done = library.export(folder, field=field, link=link, split=split, progress=bar, **filters)
    summary = f"Added {plural(len(done.added), 'photo')}; {done.present:,} were there already."
    output.show(done, ["path"], zip(done.added), done.added, lambda: say(summary))
    for path in done.others:
        note(f"{path} is there, but was not chosen this time. Delete it if its label has changed.")
    for path in done.unreadable:
        note(f"{path}: changed or gone since it was indexed")
    if done.unreadable:
        raise click.ClickException(
            f"{plural(len(done.unreadable), 'photo')} could not be exported."
        )


@click.command(cls=Command)
@click.option("--space", type=SPACE, help="Whose coordinates. Default: the best built.")
@click.option("--out", type=ANY_PATH, required=True, metavar="FILE.npz", help="Where to write.")
@filter_options
@db_option
def vectors(space: str | None, out: Path, filters: Filters, db: Where) -> None:
    """Save the photos' vectors, for scikit-learn or UMAP.

    The file has the arrays `paths` and `vectors`, whose Euclidean distances are those of `query`.

    \b
    Example:
      cbir vectors --space appearance --out photos.npz
    """
    from cbir.library.outputs.vectors import require_own_file

    require_own_file(out)
    with library_to_search(filters, db) as library, progress_bar() as bar:
        found = library.vectors(space, progress=bar, **filters)
    found.save(out)
    say(f"Wrote {plural(len(found.paths), 'vector')} of {found.vectors.shape[1]:,} to {out}.")
