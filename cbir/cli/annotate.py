"""`cbir annotate`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cbir.cli.help import Group, expert_option
from cbir.cli.options import ANY_PATH, Where, db_option, field_option, open_any
from cbir.cli.output import Output, confirm, is_interactive, note, output_options, progress_bar, say
from cbir.util.text import plural, printable

if TYPE_CHECKING:
    from cbir.library.annotations.writing import Written

paths_argument = click.argument("paths", nargs=-1, required=True, type=ANY_PATH)


@click.group(cls=Group)
def annotate() -> None:
    """Give photos labels, scores and keywords, in named fields.

    \b
    Example:
      cbir annotate folders ~/Pictures/sorted
    """


@annotate.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("value")
@paths_argument
@click.option("--field", default="label", metavar="NAME", help="The field to set. Default: label.")
@click.option("--kind", type=click.Choice(["label", "score"]), help="What a new field holds.")
@db_option
@output_options
def set_(
    value: str, paths: tuple[Path, ...], field: str, kind: Any, db: Where, output: Output
) -> None:
    """Give VALUE to files and folders.

    \b
    Examples:
      cbir annotate set cat IMG_01.jpg IMG_07.jpg
      cbir annotate set --field score 4.5 IMG_01.jpg
    """
    if value.startswith("--"):  # let through so that a score may be negative
        raise click.NoSuchOption(value)
    with open_any(db) as library, progress_bar() as bar:
        written = library.annotations.set(value, *paths, field=field, kind=kind, progress=bar)
    _report(written, output)


@annotate.command()
@paths_argument
@click.option("--field", default="label", metavar="NAME", help="The field to set. Default: label.")
@db_option
@output_options
def folders(paths: tuple[Path, ...], field: str, db: Where, output: Output) -> None:
    """Label images by the subfolder that they are under.

    \b
    Example:
      cbir annotate folders pets/      # pets/cats/..., pets/dogs/...
    """
    with open_any(db) as library, progress_bar() as bar:
        written = library.annotations.from_folders(*paths, field=field, progress=bar)
    _report(written, output)


@annotate.command()
@click.argument("keyword")
@paths_argument
@click.option("--field", default="keywords", metavar="NAME", help="The field. Default: keywords.")
@db_option
@output_options
def add(keyword: str, paths: tuple[Path, ...], field: str, db: Where, output: Output) -> None:
    """Add KEYWORD to files and folders.

    \b
    Example:
      cbir annotate add beach holiday/
    """
    with open_any(db) as library, progress_bar() as bar:
        _report(library.annotations.add(keyword, *paths, field=field, progress=bar), output)


@annotate.command("read-xmp")
@click.argument("paths", nargs=-1, type=ANY_PATH)
@click.option("--overwrite", is_flag=True, help="Replace ratings that were given here.")
@db_option
@output_options
def read_xmp(paths: tuple[Path, ...], overwrite: bool, db: Where, output: Output) -> None:
    """Take keywords and ratings from photos and their sidecars.

    \b
    Example:
      cbir annotate read-xmp ~/Pictures/2019
    """
    with open_any(db) as library, progress_bar() as bar:
        written = library.annotations.read_xmp(*paths, overwrite=overwrite, progress=bar)
    for path, reason in written.unread.items():
        note(f"Could not use {path}: {reason}")
    _report(written, output)
    if any(group[0].path == group[-1].path for group in written.conflicts):
        note("Where a photo is named twice, your rating comes first. --overwrite takes the XMP's.")


@annotate.command("write-xmp")
@click.argument("paths", nargs=-1, type=ANY_PATH)
@click.option("--field", "fields", multiple=True, metavar="NAME", help="Write this. It may repeat.")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@db_option
@output_options
def write_xmp(paths: tuple[Path, ...], db: Where, output: Output, **how: Any) -> None:
    """Write keywords, labels and ratings to sidecars.

    \b
    Example:
      cbir annotate write-xmp --dry-run
    """
    with open_any(db) as library, progress_bar() as bar:
        done = library.annotations.write_xmp(*paths, progress=bar, **how)
    data = [{"path": path, "change": change} for path, change in done.written.items()]
    output.show(data, ["change", "path"], [(c, p) for p, c in done.written.items()], done.written)
    for path, reason in done.left.items():
        note(f"Left {path} alone: {reason}")
    verb = "Would write" if how["dry_run"] else "Wrote"
    note(f"{verb} {plural(len(done.written), 'sidecar')}; {done.unchanged:,} needed no change.")


@annotate.command("import")
@click.argument("table", type=ANY_PATH)
@click.option("--labels", multiple=True, metavar="COLUMN", help="This new field holds labels.")
@click.option("--scores", multiple=True, metavar="COLUMN", help="This new field holds scores.")
@click.option("--keywords", multiple=True, metavar="COLUMN", help="This one holds keywords.")
@click.option("--columns", metavar="A,B,...", default="", help="Import only these columns.")
@click.option("--skip-unknown", is_flag=True, help="Leave out rows about images not indexed.")
@expert_option(
    "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if 1,234 is ambiguous."
)
@expert_option(
    "--encoding", metavar="NAME", help="The encoding, if not UTF-8, UTF-16 or Windows-1252."
)
@click.option("--sheet", metavar="NAME", help="The sheet to read, if there are several.")
@db_option
@output_options
def import_(
    table: Path,
    labels: tuple[str, ...],
    scores: tuple[str, ...],
    keywords: tuple[str, ...],
    columns: str,
    db: Where,
    output: Output,
    **how: Any,
) -> None:
    """Read labels and scores from a CSV, TSV or xlsx table.

    It needs a column of paths, and one for each field.

    \b
    Example:
      cbir annotate import ratings.xlsx
    """
    kinds: dict[str, Any] = dict.fromkeys(labels, "label") | dict.fromkeys(scores, "score")
    kinds |= dict.fromkeys(keywords, "keywords")
    how["columns"] = columns or ()
    with open_any(db) as library, progress_bar() as bar:
        written = library.annotations.from_table(table, kinds=kinds, progress=bar, **how)
    if written.unknown:
        note(f"Left out {plural(written.unknown, 'row')} about photos that are not indexed.")
    if written.skipped_columns and not columns:
        note(f"Left out the columns {', '.join(written.skipped_columns)}. --columns chooses.")
    if written.encoding == "cp1252" and not how["encoding"]:
        note("Read as Windows-1252. If accents look wrong, import again with --encoding.")
    _report(written, output)


@annotate.command()
@click.option("--field", metavar="NAME", help="Only this field.")
@click.option("--predicted", is_flag=True, help="List the saved predictions instead.")
@db_option
@output_options
def export(field: str | None, predicted: bool, db: Where, output: Output) -> None:
    """List the annotations. As CSV, they import back unchanged.

    The value of a photo that is gone is marked as missing, beside the path that it had.

    \b
    Example:
      cbir annotate export --format csv > annotations.csv
    """
    from cbir.library.annotations.names import as_text

    with open_any(db) as library:
        found = library.annotations.export(field, predicted=predicted)
    columns, marks = ["path", "field", "value", "kind"], ["missing", "picture"]
    if predicted:
        columns.append("confidence")
    data = [{name: getattr(each, name) for name in (*columns, *marks)} for each in found]
    if output.format == "csv":
        columns += marks
    elif any(each.missing for each in found):
        columns.append("missing")
    cells = (
        row
        | {"path": as_text(os.fsencode(row["path"])), "missing": "yes" if row["missing"] else ""}
        for row in data
    )
    rows = ([row[name] for name in columns] for row in cells)
    # A missing picture's path may hold another by now, which a script must not take for it.
    on_disk = dict.fromkeys(each.path for each in found if not each.missing)
    output.show(data, columns, rows, on_disk)


@annotate.command()
@paths_argument
@field_option
@click.option("--keyword", metavar="WORD", help="Remove only this keyword.")
@click.option("--predicted", is_flag=True, help="Remove only the saved predictions.")
@click.option("-y", "--yes", is_flag=True, help="In a terminal, do not ask about folders.")
@db_option
def remove(
    paths: tuple[Path, ...],
    field: str | None,
    keyword: str | None,
    predicted: bool,
    yes: bool,
    db: Where,
) -> None:
    """Take a field's values off files and folders.

    \b
    Example:
      cbir annotate remove --field score IMG_01.jpg
    """
    if not (yes or predicted) and is_interactive() and any(map(os.path.isdir, paths)):
        confirm("This removes the values of every photo in a folder.")
    with open_any(db) as library, progress_bar() as bar:
        annotations = library.annotations
        if keyword is None:
            removed = annotations.remove(*paths, field=field, predicted=predicted, progress=bar)
        else:
            removed = annotations.discard(keyword, *paths, field=field, progress=bar)
    say(f"Removed {plural(removed, 'value')}.")


@annotate.command()
@click.argument("paths", nargs=-1, type=ANY_PATH)
@field_option
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    default=0.0,
    metavar="C",
    help="Accept only those with at least this confidence.",
)
@db_option
def accept(paths: tuple[Path, ...], field: str | None, min_confidence: float, db: Where) -> None:
    """Make saved predictions your own, so that they vote. Without PATHS, all of them.

    \b
    Example:
      cbir annotate accept --min-confidence 0.9
    """
    from cbir.library.annotations.spelling import case_clashes

    with open_any(db) as library, progress_bar() as bar:
        before = set(library.annotations.labels(field))
        accepted = library.annotations.accept(
            *paths, field=field, min_confidence=min_confidence, progress=bar
        )
        after = library.annotations.labels(field)
    _point_out(case_clashes(before, after))
    say(f"Accepted {plural(accepted, 'prediction')}.")


@annotate.command()
@click.argument("old")
@click.argument("new")
@field_option
@click.option("-y", "--yes", is_flag=True, help="Do not ask before merging.")
@db_option
def rename(old: str, new: str, field: str | None, yes: bool, db: Where) -> None:
    """Rename the label OLD, or merge it into NEW.

    \b
    Example:
      cbir annotate rename Cats cat
    """
    from cbir.library.annotations.editing import MergeError

    with open_any(db) as library:
        try:
            renamed = library.annotations.rename(old, new, field=field, merge=yes)
        except MergeError as warning:
            confirm(printable(warning))
            renamed = library.annotations.rename(old, new, field=field)
    _point_out(renamed.case_clashes)
    say(f"Renamed {plural(renamed.given, 'label')} and {plural(renamed.predicted, 'prediction')}.")


@annotate.command("confirm")
@paths_argument
@field_option
@click.option("--undo", is_flag=True, help="Let them be suspected again.")
@db_option
def confirm_(paths: tuple[Path, ...], field: str | None, undo: bool, db: Where) -> None:
    """Say that values are right, so that no audit suspects them.

    \b
    Example:
      cbir annotate confirm odd-looking-cat.jpg
    """
    with open_any(db) as library, progress_bar() as bar:
        count = library.annotations.confirm(*paths, field=field, undo=undo, progress=bar)
    if undo:
        say(f"Took back {plural(count, 'confirmation')}.")
    else:
        say(f"Confirmed {plural(count, 'value')}.")


@annotate.command()
@db_option
@output_options
def fields(db: Where, output: Output) -> None:
    """List the fields, and how many pictures have a value in each.

    \b
    Example:
      cbir annotate fields
    """
    with open_any(db) as library:
        found = library.annotations.fields()
    output.show(
        [each._asdict() for each in found], ["name", "kind", "given", "predicted"], found, ()
    )


@annotate.command()
@click.argument("field")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@db_option
def drop(field: str, yes: bool, db: Where) -> None:
    """Destroy a whole FIELD.

    \b
    Example:
      cbir annotate drop old-ratings
    """
    with open_any(db) as library:
        if (at_stake := len(library.annotations.export(field))) and not yes:
            confirm(f"This destroys {plural(at_stake, 'annotation')}.")
        library.annotations.drop(field)
    say(f"Dropped {field}.")


def _point_out(case_clashes: dict[str, str]) -> None:
    for new, other in case_clashes.items():
        note(
            f'The new label "{new}" differs from "{other}" only by case. '
            "`cbir annotate rename` merges them."
        )


def _report(written: Written, output: Output) -> None:
    _point_out(written.case_clashes)
    for group in written.conflicts:
        said = "; ".join(f"{each.path} = {each.value}" for each in group)
        note(f"Left out: one picture has different values of {group[0].field}: {said}")
    rows = [(name, written.kinds[name], count) for name, count in written.fields.items()]
    conflicts = [[each._asdict() for each in group] for group in written.conflicts]

    def for_people() -> None:
        for name, kind, count in rows:
            say(f"{name}: {plural(count, 'photo' if kind == 'keywords' else kind)} set")
        if not rows:
            note("There were no values to set.")

    data = {"fields": written.fields, "conflicts": conflicts}
    left_out = (each.path for group in written.conflicts for each in group)
    output.show(data, ["field", "kind", "set"], rows, left_out, for_people)
