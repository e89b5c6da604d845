"""Self-contained HTML pages. Everything put into one is escaped."""

from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cbir.errors import ArgumentError
from cbir.util.open_libraries import open_other
from cbir.util.text import printable

_MARK = b'<meta name="generator" content="cbir">'


def render(template: str, **values: object) -> bytes:
    environment = Environment(
        loader=PackageLoader("cbir.library.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    return environment.get_template(template).render(values).encode()


def require_own_page(path: Path) -> None:
    """Refuse to write over anything but an earlier page of ours. It might be a photo."""
    if path.is_file() and path.stat().st_size:
        with open_other(path) as file:
            if _MARK not in file.read(500):
                raise ArgumentError(
                    f"{path} exists, and cbir did not write it. Choose another place."
                )


def _shown(value: object) -> object:
    if isinstance(value, Markup):
        return value
    return f"{value:,}" if type(value) is int else printable(value)


def _embedded(data: bytes, kind: str) -> Markup:
    return Markup(f"data:image/{kind};base64,{b64encode(data).decode()}")


class Card(NamedTuple):
    jpeg: bytes
    title: str
    path: object


def write_sheet(
    path: Path, title: str, summary: str, sections: Iterable[tuple[object, Iterable[Card]]]
) -> None:
    """Write a contact sheet. The first card of each section is marked."""
    require_own_page(path)
    path.write_bytes(render("sheet.html", title=title, summary=summary, sections=sections))
