"""Options that commands share, and where libraries live by default."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

import cbir

if TYPE_CHECKING:
    from cbir import Library

Command = TypeVar("Command", bound=Callable[..., Any])

# Unchecked here, so that cbir can name the cause in one line and with exit status 1.
ANY_PATH = click.Path(path_type=Path, readable=False)

db_option = click.option(
    "--db",
    type=ANY_PATH,
    envvar="CBIR_DB",
    metavar="FILE",
    help="The library. Default: $CBIR_DB, else one in your data folder.",
)


SPACE = click.Choice(["pixels", "appearance", "semantic"])
model_option = click.option(
    "--model", metavar="NAME", help="The semantic space's model: a hub name or a folder."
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


weights_option = click.option(
    "--weights",
    callback=_parse_weights,
    metavar="GROUP=W,...",
    help="Weights of the appearance space's colour, texture and shape.",
)


def default_library() -> Path:
    import platformdirs

    return platformdirs.user_data_path("cbir", appauthor=False) / "library.db"


def open_library(db: Path | None) -> "Library":
    """Open a library that must exist already."""
    return cbir.Library(db or default_library(), create=False)


def library_for(folder: Path) -> Path:
    """Return the default library if it covers `folder`, and otherwise one in the cache."""
    import platformdirs

    if default_library().exists():
        with open_library(None) as library:
            if any(map(folder.is_relative_to, library.info().folders)):
                return library.path
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    return platformdirs.user_cache_path("cbir", appauthor=False) / f"{name}.db"
