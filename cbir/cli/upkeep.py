"""The commands that look after a library."""

from pathlib import Path

import click

import cbir
from cbir.cli.help import Command
from cbir.cli.options import (
    ANY_PATH,
    SPACE,
    Where,
    db_option,
    default_library,
    model_option,
    open_any,
)
from cbir.cli.output import Output, confirm, note, output_options, progress_bar, say, table
from cbir.library.results import Forgotten
from cbir.spaces.registry import DEFAULT_FEATURES, DEFAULT_FOR_MODEL, get_space
from cbir.util.text import plural

_AFTER_REPAIR = "Those photos count as missing, with their annotations, until `index` finds them."


@click.command(cls=Command)
@db_option
@output_options
def info(db: Where, output: Output) -> None:
    """Say what the library holds.

    \b
    Example:
      cbir info --format json
    """
    with open_any(db) as library:
        facts = library.info()
    rows = [
        (name, item)
        for name, value in vars(facts).items()
        for item in (value if isinstance(value, list) else [value])
        if name != "spaces"
    ]
    for name, recipe in facts.spaces.items():
        rows.append((name, str(get_space(name).recipe_type.from_json(recipe))))
    output.show(facts, ["name", "value"], rows, facts.folders, lambda: table(["", ""], rows))


@click.command(cls=Command)
@db_option
@output_options
def failures(db: Where, output: Output) -> None:
    """List the files that could not be read, and why.

    \b
    Example:
      cbir failures --format csv
    """
    with open_any(db) as library:
        found = library.failures()
    rows = [(failure.reason, failure.path) for failure in found]
    output.show(found, ["reason", "path"], rows, (failure.path for failure in found))


@click.command(cls=Command)
@click.option("--repair", is_flag=True, help="Rebuild what can be derived, and salvage the rest.")
@db_option
@output_options
def check(repair: bool, db: Where, output: Output) -> None:
    """Check the library for damage.

    It verifies the file, and that every level agrees with its image.

    \b
    Example:
      cbir check --repair
    """
    with progress_bar() as bar:
        problems = cbir.salvage(*db or [default_library()], progress=bar) if repair else []
        if not problems:
            with open_any(db) as library:
                problems = library.check(repair=repair, progress=bar)
    rows = [("repaired" if each.repaired else "found", each.description) for each in problems]
    output.show(problems, ["status", "problem"], rows, ())
    if left := sum(not problem.repaired for problem in problems):
        advice = _AFTER_REPAIR if repair else "Try `cbir check --repair`."
        raise click.ClickException(f"{plural(left, 'problem')} in the library. {advice}")
    note("The library is sound.")


@click.command(cls=Command)
@click.option("--space", type=SPACE, help=f"The space to fit. Default: {DEFAULT_FEATURES}.")
@model_option
@db_option
def refit(space: str | None, model: str | None, db: Where) -> None:
    """Fit a space's scaling to today's photos, or change its model.

    This is the only way in which the distances between indexed photos ever change.

    \b
    Examples:
      cbir refit
      cbir refit --model google/vit-base-patch16-224
    """
    with open_any(db) as library, progress_bar() as bar:
        space = space or (DEFAULT_FOR_MODEL if model else DEFAULT_FEATURES)
        library.refit(space, model=model, progress=bar)
    say("Refitted. Run `cbir tune` again for fields that were tuned.")


@click.command(cls=Command)
@click.argument("old", type=ANY_PATH)
@click.argument("new", type=ANY_PATH)
@db_option
def relocate(old: Path, new: Path, db: Where) -> None:
    """Follow a collection from OLD to a NEW mount point or folder.

    \b
    Example:
      cbir relocate /media/disk /mnt/photos
    """
    with open_any(db) as library, progress_bar() as bar:
        count = library.relocate(old, new, progress=bar)
    say(f"Relocated {plural(count, 'image')}.")


@click.command(cls=Command)
@click.argument("paths", nargs=-1, type=ANY_PATH)
@click.option("--missing", is_flag=True, help="Only files that are missing or replaced.")
@click.option("-y", "--yes", is_flag=True, help="Destroy annotations without asking.")
@db_option
def forget(paths: tuple[Path, ...], missing: bool, yes: bool, db: Where) -> None:
    """Destroy the records of files and folders. The photos are not touched.

    \b
    Examples:
      cbir forget /media/old-disk
      cbir forget --missing
    """
    with open_any(db) as library:

        def forget(**how: bool) -> Forgotten:
            with progress_bar() as bar:
                return library.forget(*paths, missing=missing, progress=bar, **how)

        at_stake = 0 if yes else forget(dry_run=True).annotations
        if at_stake:
            confirm(f"This destroys {plural(at_stake, 'annotation')}.")
        done = forget(annotations=yes or bool(at_stake))
    say(f"Forgot {plural(done.files, 'file')} and {plural(done.annotations, 'annotation')}.")


@click.command(cls=Command)
@click.argument("paths", nargs=-1, type=ANY_PATH)
@click.option(
    "--from", "source", type=ANY_PATH, metavar="OLD", help="Where the original is, or last was."
)
@db_option
def carry(paths: tuple[Path, ...], source: Path | None, db: Where) -> None:
    """Give retouched photos the annotations of their originals.

    Without PATHS, do so for all of them. Annotations that a photo has already are kept.

    \b
    Examples:
      cbir carry
      cbir carry --from inbox/IMG_01.jpg 2026/beach.tif
    """
    with open_any(db) as library, progress_bar() as bar:
        carried = library.carry(*paths, source=source, progress=bar)
    say(f"Carried over {plural(carried, 'annotation')}.")
