"""The `cbir` command. It is only a client of `cbir.Library`."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from cbir.cli.wildcards import expand_path_arguments
from cbir.errors import CbirError
from cbir.util.text import printable

# The headings of `cbir --help`, each with its commands and the modules that define them.
# A module is imported only when it is needed, to keep start-up short.
_JOBS = {
    "Index and search": {
        "index": "index",
        "find": "find",
        "query": "query",
        "list": "outputs",
        "serve": "serve",
    },
    "Label and score": {
        "annotate": "annotate",
        "label": "predict",
        "score": "predict",
        "tune": "predict",
        "audit": "audit",
        "carry": "upkeep",
    },
    "Clear out duplicates": {
        "duplicates": "duplicates",
        "distinct": "duplicates",
        "restore": "duplicates",
    },
    "Look after the library": {
        "info": "upkeep",
        "failures": "upkeep",
        "check": "upkeep",
        "refit": "upkeep",
        "relocate": "upkeep",
        "forget": "upkeep",
    },
    "Other": {
        "export": "outputs",
        "vectors": "outputs",
        "report": "report",
        "completion": "completion",
    },
}
_MODULES = {name: module for commands in _JOBS.values() for name, module in commands.items()}


def _load(name: str) -> click.Command:
    names = vars(import_module(f"cbir.cli.{_MODULES[name]}"))
    command: click.Command = names.get(name) or names[f"{name}_"]
    expand_path_arguments(command)
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _MODULES else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))  # so that the summaries of all jobs line up
        for job, names in _JOBS.items():
            rows = [(name.ljust(width), _load(name).get_short_help_str()) for name in names]
            with formatter.section(job):
                formatter.write_dl(rows)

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
    """Find photos by words or example, label and score them, and clear out duplicates.

    \b
    Examples:
      cbir index ~/Pictures
      cbir find "a dog on a beach"
      cbir query beach.jpg --in ~/Downloads
      cbir query --help
    """


def run() -> None:
    cli(prog_name="cbir", windows_expand_args=False)


def main() -> None:
    """Run `cbir` as the whole of a process."""
    # Start-up makes many objects that live to the end, and collecting among them is wasted time.
    gc.set_threshold(500_000)
    outcome = SystemExit()
    atexit.register(lambda: _leave(outcome))  # the first to be registered is the last to run
    try:
        run()
    except SystemExit as end:
        outcome = end
        raise


def _leave(outcome: SystemExit) -> None:
    """Skip taking the modules apart, which is a twentieth of a query. All else has been done."""
    if isinstance(outcome.code, int):
        with suppress(OSError, ValueError):  # Python will try again, and report it
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(outcome.code)
