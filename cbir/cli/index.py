"""`cbir index`."""

from pathlib import Path

import click

import cbir
from cbir.cli.help import Command, expert_option
from cbir.cli.options import (
    ANY_PATH,
    SPACE,
    Where,
    adopt_cached_library,
    cluster_option,
    db_option,
    default_library,
    is_sharded,
    model_option,
)
from cbir.cli.output import Output, note, output_options, progress_bar, say
from cbir.library.results import IndexReport
from cbir.util.paths import as_path, real, require_folder
from cbir.util.text import plural

_COUNTS = ("added", "updated", "moved", "missing", "unchanged")


@click.command(cls=Command)
@click.argument("folders", nargs=-1, type=ANY_PATH)
@click.option("--space", type=SPACE, help="Build this space too, and keep it current.")
@model_option
@expert_option("--pyramid", metavar="CHAIN", help="Levels for a new library: 120x90,24x18,4x3.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Pass over these, from now on.")
@click.option("--include", multiple=True, metavar="GLOB", help="Take back an earlier --exclude.")
@click.option("--retry", is_flag=True, help="Try again the files that failed before.")
@expert_option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many files to read at once. Default: one for each core.",
)
@expert_option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=60.0,
    metavar="SECONDS",
    help="Give up on a file after this long. Default: 60.",
)
@expert_option("--shards", type=int, metavar="N", help="Make --db a new folder of N shards.")
@cluster_option
@db_option
@output_options
def index(
    folders: tuple[Path, ...],
    space: str | None,
    model: str | None,
    pyramid: str | None,
    exclude: tuple[str, ...],
    include: tuple[str, ...],
    retry: bool,
    jobs: int | None,
    timeout: float,
    shards: int | None,
    cluster: str | None,
    db: Where,
    output: Output,
) -> None:
    """Add folders to the library, or bring the known ones up to date.

    Only what has changed is read again. Photos are never written to.

    \b
    Examples:
      cbir index ~/Pictures /mnt/archive
      cbir index ~/Pictures --exclude 'Screenshots' --exclude '*.gif'
      cbir index --space semantic
      cbir index /mnt/archive --db shards/ --shards 16 --cluster local
    """
    if not (db or pyramid or shards or cluster):
        for folder in folders:
            adopt_cached_library(as_path(real(folder)))
    db = db or (default_library(),)
    if not any(path.is_file() or any(path.glob("*.db")) for path in db):
        for folder in folders:
            require_folder(real(folder))
    library: cbir.Library
    if shards is not None or cluster or is_sharded(db):
        library = cbir.Shards(
            *db, cluster=cluster, create=shards if folders else None, pyramid=pyramid
        )
    else:
        library = cbir.Library(db[0], create=bool(folders), pyramid=pyramid)
    with library, progress_bar() as bar:
        report = library.index(
            *folders,
            space=space,
            model=model,
            exclude=exclude,
            include=include,
            retry=retry,
            jobs=jobs,
            timeout=timeout,
            progress=bar,
        )
    print_notes(report)
    counts = {name: getattr(report, name) for name in _COUNTS} | {"failed": len(report.failed)}
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    failed = (failure.path for failure in report.failed)
    output.show(report, list(counts), [list(counts.values())], failed, lambda: say(summary))


def print_notes(report: IndexReport) -> None:
    from cbir.imaging.kinds import RAW_HINT

    for failure in report.failed:
        note(f"Could not read {failure.path}: {failure.reason}")
    if report.failed_before:
        count = plural(report.failed_before, "file")
        note(f"Passed over {count} that failed before: see `cbir failures`, or use --retry.")
    if report.raw_skipped:
        note(f"Passed over {plural(report.raw_skipped, 'RAW file')}. To read them, {RAW_HINT}.")
    if report.unsupported:
        total = plural(sum(report.unsupported.values()), "image")
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in report.unsupported.items())
        note(f"Passed over {total} of types that cbir does not read: {kinds}.")
    for folder in report.offline:
        note(
            f"{folder} is absent or empty, as if unplugged, so its photos stay searchable. "
            "If they are gone for good, use `cbir forget`; if they moved, `cbir relocate`."
        )
    for space, reason in report.stale_spaces.items():
        note(f"The {space} space was not brought up to date: {reason}")
    for path in report.replaced:
        note(f"{path} holds a different picture now; the replaced one keeps its annotations.")
    if report.replaced:
        note("After a retouch, `cbir carry` brings them over. Name the file if it was cropped.")
