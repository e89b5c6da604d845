"""The commands that look after a library."""

from pathlib import Path

import click

from cbir.cli.options import (
    ANY_PATH,
    SPACE,
    Where,
    db_option,
    model_option,
    open_any,
    open_library,
)
from cbir.cli.output import Output, confirm, note, output_options, plural, progress_bar, say, table


@click.command()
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
        model = "{name} in {precision}".format(**recipe["model"]) if "model" in recipe else None
        rows.append((name, model or f"scaled on {plural(recipe.get('scaled_on', 0), 'picture')}"))
    output.show(facts, ["name", "value"], rows, facts.folders, lambda: table(["", ""], rows))


@click.command()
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


@click.command()
@click.option("--repair", is_flag=True, help="Rebuild what can be derived.")
@db_option
@output_options
def check(repair: bool, db: Where, output: Output) -> None:
    """Verify the file, and that every level agrees with its image.

    \b
    Example:
      cbir check --repair
    """
    with open_any(db) as library, progress_bar() as bar:
        problems = library.check(repair=repair, progress=bar)
    rows = [("repaired" if each.repaired else "found", each.description) for each in problems]
    output.show(problems, ["status", "problem"], rows, ())
    if left := sum(not problem.repaired for problem in problems):
        advice = "Restore a backup, or index anew." if repair else "Try `cbir check --repair`."
        raise click.ClickException(f"{plural(left, 'problem')} in the library. {advice}")
    note("The library is sound.")


@click.command()
@click.option("--space", type=SPACE, default="appearance", help="Default: appearance.")
@model_option
@db_option
def refit(space: str, model: str | None, db: Where) -> None:
    """Fit a space's scaling to today's photos, or compute it with another model.

    This is the only way in which the distances between indexed photos ever change.

    \b
    Examples:
      cbir refit
      cbir refit --model google/vit-base-patch16-224
    """
    with open_any(db) as library, progress_bar() as bar:
        library.refit("semantic" if model else space, model=model, progress=bar)
    say("Refitted. Run `cbir tune` again for fields that were tuned.")


@click.command()
@click.argument("old", type=ANY_PATH)
@click.argument("new", type=ANY_PATH)
@db_option
def relocate(old: Path, new: Path, db: Where) -> None:
    """Follow a collection from OLD to a NEW mount point or folder.

    \b
    Example:
      cbir relocate /media/disk /mnt/photos
    """
    with open_library(db) as library:
        say(f"Relocated {plural(library.relocate(old, new), 'image')}.")


@click.command()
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
    with open_library(db) as library:
        at_stake = library.forget(*paths, missing=missing, dry_run=True).annotations
        if at_stake and not yes:
            confirm(f"This destroys {plural(at_stake, 'annotation')}.")
        done = library.forget(*paths, missing=missing, annotations=yes or bool(at_stake))
    say(f"Forgot {plural(done.files, 'file')} and {plural(done.annotations, 'annotation')}.")


@click.command()
@click.argument("paths", nargs=-1, type=ANY_PATH)
@db_option
def carry(paths: tuple[Path, ...], db: Where) -> None:
    """Give retouched photos the annotations of those they were saved over.

    Without PATHS, do so for all of them. Annotations that a photo has already are kept.

    \b
    Example:
      cbir carry ~/Pictures/2026/beach.jpg
    """
    with open_library(db) as library:
        say(f"Carried over {plural(library.carry(*paths), 'annotation')}.")
