"""Show results as pictures in Jupyter."""

from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from html import escape
from itertools import islice
from pathlib import Path

from cbir.errors import ImageError
from cbir.util.text import printable

_MOST_SHOWN = 50  # each is read from its original, and is saved in the notebook
_SIDE = 160


def as_html(captioned: Iterable[tuple[Path | None, str]], count: int) -> str:
    figures = "".join(_figure(*each) for each in islice(captioned, _MOST_SHOWN))
    rest = f"<p>And {count - _MOST_SHOWN:,} more.</p>" if count > _MOST_SHOWN else ""
    return f'<div style="display:flex;flex-wrap:wrap;gap:8px">{figures or "Nothing."}</div>{rest}'


def _figure(path: Path | None, caption: str) -> str:
    from cbir.imaging.preview import preview

    picture, name = "", escape(printable(path.name if path else ""))
    with suppress(ImageError):  # it is offline
        if path:
            data = b64encode(preview(path, _SIDE)).decode()
            picture = f'<img src="data:image/jpeg;base64,{data}" alt="{name}">'
    style = f"margin:0;width:{_SIDE}px;font-size:small;overflow-wrap:anywhere"
    text = f"<figcaption><b>{escape(printable(caption))}</b><br>{name}</figcaption>"
    return f'<figure style="{style}">{picture}{text}</figure>'
