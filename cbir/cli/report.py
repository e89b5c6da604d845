"""`cbir report`."""

from pathlib import Path
from typing import Any

import click

from cbir.cli.help import Command, expert_option
from cbir.cli.options import ANY_PATH, Where, db_option, field_option, open_library
from cbir.cli.output import Output, note, output_options, progress_bar, say

_NAMES = ["cost", "bounds", "scaling", "hierarchy", "dimensionality", "labels", "scores", "all"]


@click.command(cls=Command, epilog=f"NAME is one of: {', '.join(_NAMES)}.")
@click.argument("name", type=click.Choice(_NAMES), metavar="NAME")
@click.option("--out", required=True, type=ANY_PATH, metavar="FOLDER", help="Where to write it.")
@expert_option(
    "--queries",
    type=ANY_PATH,
    metavar="FOLDER",
    help="Draw the queries from this folder. Default: from the library.",
)
@expert_option("--samples", default=30, metavar="N", help="How many queries. Default: 30.")
@expert_option(
    "--images", default=10_000, metavar="N", help="Study at most N images. Default: 10,000."
)
@expert_option("--seed", default=0, help="The same seed gives the same counts. Default: 0.")
@field_option
@db_option
@output_options
def report(name: str, out: Path, db: Where, output: Output, **how: Any) -> None:
    """Run an experiment on your photos.

    It writes a page, figures and tables.

    \b
    Examples:
      cbir report cost --out cost/
      cbir report all --out paper/ --queries held-out/ --seed 1
    """
    with open_library(db) as library, progress_bar() as bar:
        written = library.report(name, out, progress=bar, **how)
    rows = [(each, line) for each, lines in written.conclusions.items() for line in lines]

    def for_people() -> None:
        for each, lines in written.conclusions.items():
            click.secho(each, bold=True)
            for line in lines:
                say(f"  {line}")
        say(f"Wrote {written.index}")

    for each, reason in written.left_out.items():
        note(f"Left out {each}: {reason}")
    output.show(written, ["report", "conclusion"], rows, [written.index], for_people)
