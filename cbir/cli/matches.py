"""Show the answers to queries: as text, as pictures in the terminal, or as a page."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cbir.cli.output import Output, note, say, table
from cbir.library.results import Cost, Match

if TYPE_CHECKING:
    from cbir import Library


class Answer(NamedTuple):
    query: str
    title: str
    examples: Sequence[tuple[str, str | bytes]]
    """The name of each image that was searched by, and its path or bytes."""
    matches: list[Match]
    cost: Cost | None


def show_answers(
    library: Library,
    shown: Answer | list[Answer],
    extras: list[str],
    output: Output,
    explain: bool,
    preview: bool,
) -> None:
    """A lone answer is a JSON object, and a list of them is a list."""
    answers = [shown] if isinstance(shown, Answer) else shown
    columns = ["distance", *extras, "path"]

    def cells(match: Match) -> dict[str, Any]:
        return {
            c: library.rms(match.distance) if c == "rms" else getattr(match, c) for c in columns
        }

    def rows(answer: Answer) -> list[list[object]]:
        return [[rank, *cells(match).values()] for rank, match in enumerate(answer.matches, 1)]

    def for_people() -> None:
        for number, answer in enumerate(answers):
            if len(answers) > 1:
                if number:
                    click.echo()
                say(f"{answer.query}:")
            if preview:
                from cbir.cli.preview import draw

                draw([library.images.thumbnail(match.id) for match in answer.matches])
            table(["rank", *columns], rows(answer))
            if not answer.matches:
                empty = answer.cost and not answer.cost.full_scan
                note("There are no images to search." if empty else "No image matches.")
            if explain and answer.cost:
                _explain(answer.cost)

    data = [
        {"query": each.query, "matches": list(map(cells, each.matches))}
        | (
            {"cost": vars(each.cost) | {"stages": [s._asdict() for s in each.cost.stages]}}
            if each.cost
            else {}
        )
        for each in answers
    ]
    flat = ([answer.query, *row] for answer in answers for row in rows(answer))
    paths = (match.path for answer in answers for match in answer.matches)
    output.show(
        data[0] if isinstance(shown, Answer) else data,
        ["query", "rank", *columns],
        flat,
        paths,
        for_people,
    )
    if explain and output.format in ("csv", "paths"):
        with redirect_stdout(sys.stderr):
            for cost in filter(None, (answer.cost for answer in answers)):
                _explain(cost)


def write_page(library: Library, answers: Sequence[Answer], path: Path) -> None:
    from cbir.imaging.preview import preview
    from cbir.library.reports.pages import Card, write_sheet

    def cards(answer: Answer) -> list[Card]:
        asked = [Card(preview(source, 240), "The query", name) for name, source in answer.examples]
        return asked + [
            Card(
                library.images.thumbnail(m.id),
                f"{rank}. {m.change or ''} distance {m.distance:,.2f}",
                m.path,
            )
            for rank, m in enumerate(answer.matches, 1)
        ]

    sections = ((answer.title, cards(answer)) for answer in answers)
    write_sheet(path, "Matches", f"From {library.path}", sections)


def _explain(cost: Cost) -> None:
    click.echo()
    totals = [("total", None, cost.coordinates), ("full scan", None, cost.full_scan)]
    table(["level", "candidates", "coordinates"], [*cost.stages, *totals])
    if cost.coordinates:
        ratio = cost.full_scan / cost.coordinates
        verdict = f"{ratio:,.1f}x fewer" if ratio >= 1 else f"{1 / ratio:.2f}x more"
        say(f"{verdict} coordinates than a full scan, for the same answer.")
