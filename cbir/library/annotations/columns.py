"""Which of a table's columns become fields."""

import re
from collections.abc import Iterable

from cbir.errors import ArgumentError
from cbir.library.annotations.fields import field_name
from cbir.library.annotations.sheets import Likeness, Sheet, text

_BOOKKEEPING = re.compile(
    r"(?:annotation|image|task|row)?[_ ]?id|index|unnamed: \d+|annotator|(?:created|updated)_at"
    r"|lead_time|agreement|(?:image_?)?url"
)
_EXIFTOOL = "sourcefile"
_EXIFTOOL_VALUES = frozenset({"rating", "label", "subject", "keywords", "hierarchicalsubject"})


def heading_of(text: str) -> str:
    """ExifTool may put a group first, as in XMP:Rating."""
    return re.sub(r"^(?:xmp[\w-]*|iptc|exif):", "", field_name(text)) if text else ""


def choose_columns(sheet: Sheet, wanted: Iterable[str], likeness: Likeness) -> list[int]:
    headings = list(map(heading_of, sheet.headings))
    others = [column for column in range(len(headings)) if column != sheet.path_column]
    names = wanted.split(",") if isinstance(wanted, str) else wanted
    if chosen := [heading_of(name.strip()) for name in names]:
        if unknown := set(chosen) - {headings[column] for column in others}:
            known = ", ".join(filter(None, (headings[column] for column in others)))
            raise ArgumentError(f'the table has no column "{min(unknown)}". It has: {known}.')
        return [column for column in others if headings[column] in chosen]
    if _EXIFTOOL in headings and _EXIFTOOL_VALUES.intersection(headings):
        return [column for column in others if headings[column] in _EXIFTOOL_VALUES]

    def names_images(column: int) -> bool:
        cells = [text(row[column]) for _, row in sheet.rows[:20] if column < len(row)]
        return bool(cells) and all(likeness(cell) == 2 for cell in cells)

    fields = [n for n in others if not (_BOOKKEEPING.fullmatch(headings[n]) or names_images(n))]
    return others if {"field", "value"} <= set(headings) else fields or others
