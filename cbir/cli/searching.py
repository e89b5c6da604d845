"""What the commands that search or filter share."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import wraps
from typing import Any

import click

import cbir
from cbir.cli.options import ANY_PATH, Where, is_sharded, library_for, open_any
from cbir.cli.output import Output, progress_bar
from cbir.errors import ArgumentError, ImageError, ReadOnlyError
from cbir.util.paths import as_path, real, require_folder

Filters = dict[str, Any]
STDIN = "-"
IMAGE = click.Path(readable=False, allow_dash=True)

preview_option = click.option("--preview", is_flag=True, help="Draw the matches in the terminal.")


def _only_once(_context: click.Context, _option: click.Parameter, given: tuple[Any, ...]) -> Any:
    """Left to itself, click would keep the last and drop the others in silence."""
    if len(given) > 1:
        raise click.BadParameter("give it once only")
    return given[0] if given else None


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--in`, `--taken` and `--where`, and pass them to the command as `filters`."""

    @click.option(
        "--in",
        "within",
        type=ANY_PATH,
        multiple=True,
        callback=_only_once,
        metavar="FOLDER",
        help="Index this folder, and take only it.",
    )
    @click.option(
        "--taken",
        multiple=True,
        callback=_only_once,
        metavar="DATES",
        help="Only from then: 2019, or 2019-06..2020.",
    )
    @click.option(
        "--where", multiple=True, metavar="TEST", help='Only label=dog, "rating>=4" or label=.'
    )
    @wraps(command)
    def filtered(*args: Any, **options: Any) -> None:
        filters = {name: options.pop(name) for name in ("within", "taken", "where")}
        command(*args, filters=filters, **options)

    return filtered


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
    filters: Filters,
    db: Where,
    cluster: str | None = None,
    images: Sequence[str | bytes] = (),
    with_values: bool = False,
) -> cbir.Library:
    """Return a library in which the folder is up to date. Bad input must not create or change it.

    A command that needs the user's values never takes a cached library in place of theirs.
    """
    if (folder := filters["within"]) is None:
        return open_any(db, cluster)
    from cbir.cli.index import print_notes

    require_folder(real(folder))
    for image in images:
        cbir.load_image(image)
    if is_sharded(db) or cluster or with_values or filters["where"]:
        library = open_any(db, cluster)
    else:
        library = cbir.Library(db[0] if db else library_for(as_path(real(folder))))
    try:
        with progress_bar() as bar:
            library.images.page(**filters, limit=0)  # which refuses a malformed filter
            with suppress(ReadOnlyError) if with_values else nullcontext():
                print_notes(library.index(folder, progress=bar))
    except BaseException:
        library.close()
        raise
    return library
