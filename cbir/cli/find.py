"""`cbir find`."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from cbir.cli.help import Command, expert_option
from cbir.cli.matches import Answer, show_answers, write_page
from cbir.cli.options import Where, cluster_option, db_option, html_option
from cbir.cli.output import Output, output_options, progress_bar
from cbir.cli.searching import (
    IMAGE,
    STDIN,
    Filters,
    check_request,
    filter_options,
    library_to_search,
    naming_stdin,
    preview_option,
)
from cbir.util.text import printable


class _Find(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """In `a beach --not red buses`, the buses would otherwise be looked for."""
        after_not = [args[at + 2] for at, word in enumerate(args[:-2]) if word == "--not"]
        rest = super().parse_args(ctx, args)
        words = ctx.params["words"] or ()
        if set(after_not) & set(words) and (len(words) > 1 or ctx.params["like"]):
            ctx.fail("put quotes round the words after --not, and what to find before it")
        return rest


@click.command(cls=_Find)
@click.argument("words", nargs=-1)
@click.option(
    "--like", type=IMAGE, multiple=True, metavar="IMAGE", help="An example. It may repeat."
)
@click.option("--unlike", type=IMAGE, multiple=True, metavar="IMAGE", help="Less like this photo.")
@click.option("--not", "not_words", multiple=True, metavar="WORDS", help="Less like these words.")
@click.option("-k", type=int, metavar="N", help="How many matches. Default: 10.")
@expert_option("--epsilon", type=float, metavar="E", help="Only matches at distance E or nearer.")
@filter_options
@expert_option("--explain", is_flag=True, help="Show the candidates and cost at each level.")
@preview_option
@html_option
@cluster_option
@db_option
@output_options
def find(
    words: tuple[str, ...],
    like: tuple[str, ...],
    unlike: tuple[str, ...],
    not_words: tuple[str, ...],
    k: int | None,
    epsilon: float | None,
    filters: Filters,
    explain: bool,
    preview: bool,
    html: Path | None,
    cluster: str | None,
    db: Where,
    output: Output,
) -> None:
    """Find photos by words, by examples, or by both.

    The first search downloads a model, of 814 MB for words or 89 MB for examples alone, and
    describes every photo with it. Later ones are quick, and need no network.

    \b
    Examples:
      cbir find "a dog on a beach" --in ~/Pictures --preview
      cbir find --like a.jpg --like b.jpg --unlike c.jpg
      cbir find "in the snow" --like dog.jpg --not people
    """
    from cbir.library.wish import Wish

    check_request(preview, output, k=k, epsilon=epsilon)
    _refuse_files(words, "--like")
    _refuse_files(not_words, "--unlike")
    text = " ".join(words) if words else None
    piped = sys.stdin.buffer.read() if STDIN in (*like, *unlike) else b""
    wanted, unwanted = ([piped if n == STDIN else n for n in names] for names in (like, unlike))
    Wish.of(text, not_words, wanted, unwanted)  # a bad one is refused before anything is indexed
    with (
        naming_stdin([*like, *unlike]),
        library_to_search(filters, db, cluster, [*wanted, *unwanted]) as library,
    ):
        with progress_bar() as bar:
            found = library.find(
                text,
                k,
                like=wanted,
                unlike=unwanted,
                not_words=not_words,
                epsilon=epsilon,
                progress=bar,
                **filters,
            )
        terms = {"--like": like, "--unlike": unlike, "--not": not_words}
        options = (part for option, given in terms.items() for n in given for part in (option, n))
        asked = " ".join(filter(None, [text, shlex.join(options)]))
        answer = Answer(
            asked, asked, list(zip(like, wanted, strict=True)), found.matches, found.cost
        )
        if html:
            write_page(library, [answer], html)
        show_answers(library, answer, [], output, explain, preview)


def _refuse_files(words: Sequence[str], option: str) -> None:
    """A wildcard after --like leaves all but its first file among the words."""
    from cbir.imaging.kinds import IMAGE_SUFFIXES

    for word in words:
        if os.path.splitext(word)[1].lower() in IMAGE_SUFFIXES:
            raise click.UsageError(
                f"{printable(word)} is a file's name. Put {option} before each photo to search by."
            )
