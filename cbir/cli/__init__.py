"""The `cbir` command. It is only a client of `cbir.Library`."""

import gc
import os
from importlib import import_module
from typing import Any

import click

from cbir.cli.wildcards import expand_path_arguments
from cbir.errors import CbirError
from cbir.util.text import printable

# Each command's module is imported only when it is needed, to keep start-up short.
_MODULES = {
    "index": "index",
    "query": "query",
    "annotate": "annotate",
    "label": "predict",
    "score": "predict",
    "tune": "predict",
    "audit": "predict",
    "duplicates": "duplicates",
    "distinct": "duplicates",
    "serve": "serve",
    "report": "report",
    "info": "upkeep",
    "failures": "upkeep",
    "check": "upkeep",
    "refit": "upkeep",
    "relocate": "upkeep",
    "forget": "upkeep",
    "carry": "upkeep",
    "completion": "completion",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(import_module(f"cbir.cli.{_MODULES[cmd_name]}"), cmd_name)
        expand_path_arguments(command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CbirError as error:
            raise click.ClickException(printable(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly when the reader has had enough
        except OSError as error:
            name = f"{os.fsdecode(error.filename)}: " if error.filename else ""
            raise click.ClickException(printable(f"{name}{error.strerror or error}")) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cbir")
def cli() -> None:
    """Find photos by example, exactly.

    \b
    Examples:
      cbir index ~/Pictures
      cbir query beach.jpg
      cbir query beach.jpg --in ~/Downloads
    """


def main() -> None:
    # Start-up makes many objects that live to the end, and collecting among them is wasted time.
    gc.set_threshold(500_000)
    try:
        cli(prog_name="cbir", windows_expand_args=False)
    finally:
        gc.freeze()
