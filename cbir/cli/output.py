"""Results go to stdout in the chosen format; notes and progress go to stderr."""

import dataclasses
import functools
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from cbir.util.paths import to_bytes
from cbir.util.progress import Notice, Progress
from cbir.util.text import as_csv, printable

Row = Sequence[object]


@dataclass(frozen=True)
class Output:
    format: str
    null: bool

    def show(
        self,
        data: object,
        columns: Sequence[str],
        rows: Iterable[Row],
        paths: Iterable[Path | str],
        for_people: Callable[[], None] | None = None,
    ) -> None:
        """Print one result. `for_people` replaces the plain table of `columns` and `rows`."""
        if self.format == "json":
            click.echo(json.dumps(data, indent=2, default=_plain, allow_nan=False))
        elif self.format == "csv":
            _write(as_csv([columns, *rows], _verbatim))
        elif self.format == "paths":
            _write("".join(_verbatim(path) + ("\0" if self.null else "\n") for path in paths))
        elif for_people:
            for_people()
        else:
            table(columns, rows)


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--format` and `-0`, and pass them to the command as `output`."""

    @click.option(
        "--format",
        "format_",
        type=click.Choice(["table", "json", "csv", "paths"]),
        help="How to print the result. Default: table.",
    )
    @click.option("-0", "--null", is_flag=True, help="Print paths ended by NUL, for xargs -0.")
    @functools.wraps(command)
    def with_output(*args: Any, format_: str | None, null: bool, **kwargs: Any) -> None:
        if null and format_ not in (None, "paths"):
            raise click.UsageError("-0 goes only with --format paths")
        command(*args, output=Output(format_ or ("paths" if null else "table"), null), **kwargs)

    return with_output


def table(columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Print aligned columns. The last is never cut or wrapped, so a path can be copied."""
    rows = list(rows)
    if not rows:
        return
    cells = [list(columns), *([_table_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = [str.rjust if isinstance(value, int | float) else str.ljust for value in rows[0]]
    lines = [
        "  ".join(a(cell, w) for a, cell, w in zip(aligns, row, widths, strict=True)).rstrip()
        for row in cells
    ]
    if any(columns):
        click.secho(lines[0], bold=True)
    _write("\n".join(lines[1:]) + "\n")


def say(text: str) -> None:
    _write(printable(text) + "\n")


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def agrees(question: str) -> bool:
    click.echo(f"{printable(question)} [y/N]: ", err=True, nl=False)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def confirm(warning: str) -> None:
    if not agrees(f"{warning} Go on?"):
        raise click.ClickException("nothing was changed. Answer y, or pass --yes, to go on.")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a callback that draws a bar in a terminal. Elsewhere it only explains a wait."""
    if not sys.stderr.isatty():
        note_once = functools.cache(note)
        yield lambda job, done, total: note_once(f"{job}.") if isinstance(job, Notice) else None
        return
    with ExitStack() as drawn:
        bar: Any = None
        tasks: dict[str, int] = {}

        def update(job: str, done: int, total: int | None) -> None:
            nonlocal bar
            bar = bar or drawn.enter_context(_new_bar())  # only now: quick commands never need it
            if job not in tasks:
                while tasks:
                    bar.remove_task(tasks.popitem()[1])
                tasks[job] = bar.add_task(job, total=total)
            bar.update(tasks[job], completed=done, total=total)

        yield update


def _new_bar() -> Any:
    from rich import console, progress

    return progress.Progress(
        *progress.Progress.get_default_columns()[:2],
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
    )


def _write(text: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(to_bytes(text))
    sys.stdout.buffer.flush()


def _verbatim(text: object) -> str:
    return printable(text) if sys.stdout.isatty() else str(text)


def _table_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if type(value) is int else printable("" if value is None else value)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return vars(value)
    if isinstance(value, Path):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")
