"""What `cbir query` and `cbir find` share."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

import cbir
from cbir.cli.options import ANY_PATH, Where, is_sharded, library_for, open_any
from cbir.cli.output import Output, progress_bar
from cbir.errors import ArgumentError, ImageError
from cbir.util.paths import as_path, real, require_folder

STDIN = "-"
IMAGE = click.Path(readable=False, allow_dash=True)

folder_option = click.option(
    "--in", "folder", type=ANY_PATH, metavar="FOLDER", help="Index this folder and search only it."
)
preview_option = click.option("--preview", is_flag=True, help="Draw the matches in the terminal.")


def check_request(preview: bool, output: Output, k: int | None, **radii: float | None) -> None:
    """Refuse bad settings now, so that they index nothing."""
    limits = [("k", k, 1), *((name, radius, 0) for name, radius in radii.items())]
    for name, value, least in limits:
        if value is not None and not least <= value <= math.inf:
            raise ArgumentError(f"{name} must be a number of at least {least}, not {value}")
    if preview and output.format != "table":
        raise click.UsageError("--preview goes only with --format table")


@contextmanager
def naming_stdin(names: Sequence[str]) -> Iterator[None]:
    """An unreadable image that has none of these names came from standard input."""
    try:
        yield
    except ImageError as error:
        if error.name in names or STDIN not in names:
            raise
        raise ImageError("standard input", error.reason) from None


def library_to_search(
    folder: Path | None, db: Where, cluster: str | None, images: Sequence[str | bytes]
) -> "cbir.Library":
    """Return a library in which `folder` is up to date. Bad input must not create or change it."""
    if folder is None:
        return open_any(db, cluster)
    from cbir.cli.index import print_notes

    require_folder(real(folder))
    for image in images:
        cbir.load_image(image)
    if is_sharded(db) or cluster:
        library = open_any(db, cluster)
    else:
        library = cbir.Library(db[0] if db else library_for(as_path(real(folder))))
    try:
        with progress_bar() as bar:
            print_notes(library.index(folder, progress=bar))
    except BaseException:
        library.close()
        raise
    return library
