"""Expand `*`, `?` and `~` in path arguments on Windows, whose shells leave that to programs.

click would do it to every word of the command line, and so ruin `--exclude *.gif` or a label.
"""

import glob
import os
from typing import Any

import click

ON_WINDOWS = os.name == "nt"


def expand_path_arguments(command: click.Command) -> None:
    """Make `command` and its subcommands expand each argument that is a path."""
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            expand_path_arguments(subcommand)
    for param in command.params:
        if isinstance(param, click.Argument) and isinstance(param.type, click.Path):
            param.callback = _expand


def _expand(ctx: click.Context, param: click.Parameter, given: Any) -> Any:
    if not ON_WINDOWS or not given:
        return given
    if param.nargs == -1:
        return tuple(param.type(name, param, ctx) for path in given for name in _matches(path))
    names = _matches(given)
    if len(names) > 1:
        raise click.BadParameter(f"{given} matches {len(names)} names; give just one")
    return param.type(names[0], param, ctx)


def _matches(path: str | os.PathLike[str]) -> list[str]:
    name = os.fspath(path)
    if os.path.lexists(name):
        return [name]
    name = os.path.expanduser(name)
    # Brackets are no wildcards on Windows: a deleted "IMG[1].jpg" must not stand for "IMG1.jpg".
    return sorted(glob.glob(name.replace("[", "[[]"), recursive=True)) or [name]
