"""Options that commands share, and where libraries live by default."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

import cbir
from cbir.cli.help import expert_option
from cbir.spaces.registry import NAMES
from cbir.util.paths import is_absent

if TYPE_CHECKING:
    from cbir import Library

# Unchecked here, so that cbir can name the cause in one line and with exit status 1.
ANY_PATH = click.Path(path_type=Path, readable=False)

Where = tuple[Path, ...]
"""A library file, several of them, or a folder of shards. Empty for the default library."""


def _or_environment(ctx: click.Context, param: object, paths: Where) -> Where:
    return paths or tuple(map(Path, filter(None, [os.environ.get("CBIR_DB")])))


db_option = click.option(
    "--db",
    type=ANY_PATH,
    multiple=True,
    callback=_or_environment,
    metavar="FILE",
    help="The library, or a folder of shards. It may repeat. Default: $CBIR_DB, else your own.",
)
cluster_option = expert_option(
    "--cluster", metavar="ADDRESS", help='A Dask scheduler to work on shards, or "local".'
)


SPACE = click.Choice(NAMES)
model_option = expert_option(
    "--model", metavar="NAME", help="The semantic or text space's model: a hub name or a folder."
)
html_option = click.option(
    "--html", type=ANY_PATH, metavar="FILE", help="Also write a self-contained page of pictures."
)
field_option = click.option("--field", metavar="NAME", help="The field, if there are several.")


def _parse_weights(ctx: click.Context, param: object, text: str | None) -> dict[str, float] | None:
    try:
        pairs = (pair.split("=") for pair in (text or "").split(",") if pair.strip())
        return {group.strip().lower(): float(weight) for group, weight in pairs} or None
    except ValueError:
        raise click.BadParameter("write them as colour=1,shape=0.5") from None


weights_option = expert_option(
    "--weights",
    callback=_parse_weights,
    metavar="GROUP=W,...",
    help="Weights of the appearance space's colour, texture and shape.",
)


def default_library() -> Path:
    import platformdirs

    return platformdirs.user_data_path("cbir", appauthor=False) / "library.db"


def is_sharded(db: Where) -> bool:
    return len(db) > 1 or any(os.path.isdir(os.path.expanduser(path)) for path in db)


def open_library(db: Where) -> Library:
    """Open one library, which must exist already."""
    if is_sharded(db):
        cbir.Shards(*db).close()  # if they are not shards at all, say that instead
        what = click.get_current_context().command_path
        raise cbir.ArgumentError(
            f"`{what}` does not work on shards. Give --db one of them at a time."
        )
    return cbir.Library(db[0] if db else default_library(), create=False)


def open_any(db: Where, cluster: str | None = None) -> Library:
    if is_sharded(db) or cluster:
        return cbir.Shards(*db or [default_library()], cluster=cluster)
    return open_library(db)


def library_for(folder: Path) -> Path:
    """Return the default library if it covers `folder`, and otherwise one in the cache."""
    if default_library().exists():
        with open_library(()) as library:
            if any(map(folder.is_relative_to, library.info().folders)):
                return library.path
    return next(filter(Path.exists, map(_cached, [folder, *folder.parents])), _cached(folder))


def adopt_cached_library(folder: Path) -> None:
    """Let what `--in` built become the default library, if there is none: it may be hours' work."""
    cached, default = _cached(folder), default_library()
    if cached.exists() and is_absent(default):
        cbir.Library(cached).close()  # this rolls back any write that was cut short
        default.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # it is on another disk, or in use
            cached.rename(default)


def _cached(folder: Path) -> Path:
    import platformdirs

    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    return platformdirs.user_cache_path("cbir", appauthor=False) / f"{name}.db"
