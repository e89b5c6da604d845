"""Pictures in the terminal: sixel or kitty graphics where it has them, else coloured blocks."""

import io
import logging
import os
import sys
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageOps
from rich.console import Console

from cbir.cli.output import note

_CELL = (248, 188)
_COLUMNS_EACH = 20
_PAPER = "#181a1f"


def draw(jpegs: Sequence[bytes]) -> None:
    """Draw the pictures in rows, numbered from one."""
    logging.getLogger("textual_image").setLevel(logging.ERROR)  # a silent terminal is no fault
    if sys.stdout.isatty():
        if not all(os.get_terminal_size(sys.stdout.fileno())):
            note("The terminal does not say how large it is, so there is no preview.")
            return
        if not sys.stdin.isatty():  # its replies are read from there, and any piped image is read
            os.dup2(sys.stdout.fileno(), sys.stdin.fileno())
    from textual_image.renderable import Image as Picture  # the import itself asks the terminal

    console = Console()
    across = max(1, min(5, console.width // _COLUMNS_EACH))
    columns = min(console.width, 32 * across)
    for start in range(0, len(jpegs), across):
        row = Image.new("RGB", (_CELL[0] * across, _CELL[1]), _PAPER)
        pen = ImageDraw.Draw(row)
        for place, jpeg in enumerate(jpegs[start : start + across]):
            photo = ImageOps.pad(Image.open(io.BytesIO(jpeg)), (240, 180), color=_PAPER)
            row.paste(photo, (left := place * _CELL[0] + 4, 4))
            rank = str(start + place + 1)
            pen.text(
                (left + 6, 6), rank, "white", font_size=32, stroke_width=3, stroke_fill="black"
            )
        console.print(Picture(row, width=columns, height="auto"))
