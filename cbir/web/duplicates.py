"""Routes for reviewing duplicates."""

import os
from pathlib import Path

from fastapi import APIRouter, Response
from pydantic import BaseModel

from cbir.errors import ArgumentError
from cbir.library.duplicates.results import Strictness
from cbir.util.paths import to_bytes
from cbir.util.text import as_csv, printable
from cbir.web.state import Filters, Gallery, Id, ImageId, Limit, Offset, Photo, TheGallery, Watched

router = APIRouter(tags=["Duplicates"])


class Copy(BaseModel):
    photo: Photo
    change: str
    confirmed: bool


class Group(BaseModel):
    keep: Photo
    reason: str
    copies: list[Copy]


class Duplicates(BaseModel):
    total: int
    size: int
    """The bytes that all the copies take."""
    groups: list[Group]


class Scan(BaseModel):
    strictness: Strictness = "copies"


class Choice(BaseModel):
    ids: list[Id]
    undo: bool = False


class TakingOut(BaseModel):
    id: Id
    group: list[Id]
    """The others, with the keeper first."""


class Dismissal(BaseModel):
    id: int
    photos: list[Photo]
    taken_out: Photo | None


class Moving(BaseModel):
    folder: str
    strictness: Strictness = "identical"
    ids: list[Id] | None = None
    """The files to move, as a plan listed them. Without these, nothing is moved."""


class Move(BaseModel):
    id: int
    path: str
    to: str


class Moves(BaseModel):
    moves: list[Move]
    left: list[tuple[str, str]]
    """Each copy that stays, and why."""


@router.post("/duplicates/scan")
def scan(
    gallery: TheGallery, progress: Watched, filters: Filters, asked: Scan | None = None
) -> None:
    """Compare the pictures that are new, and remember the result, so that listing is quick."""
    gallery.library.duplicates((asked or Scan()).strictness, progress=progress, **filters)


@router.get("/duplicates")
def duplicates(
    gallery: TheGallery,
    progress: Watched,
    filters: Filters,
    strictness: Strictness = "copies",
    offset: Offset = 0,
    limit: Limit = 100,
) -> Duplicates:
    """List groups of copies, with the most space to be won first."""
    found, groups = gallery.library.duplicates(strictness, progress=progress, **filters), []
    for group in found[offset : offset + limit]:
        keep, *photos = gallery.photos([group.keep_id, *(copy.id for copy in group.copies)])
        pairs = zip(photos, group.copies, strict=True)
        copies = [Copy(photo=p, change=c.change, confirmed=c.confirmed) for p, c in pairs]
        groups.append(Group(keep=keep, reason=group.reason, copies=copies))
    return Duplicates(total=len(found), size=found.size, groups=groups)


@router.get("/duplicates.csv", response_class=Response)
def export(
    gallery: TheGallery, progress: Watched, filters: Filters, strictness: Strictness = "identical"
) -> Response:
    """Get the files that are safe to delete, each with the one that stays, as a table."""
    found = gallery.library.duplicates(strictness, progress=progress, **filters)
    decided = found.deletion_list(progress)
    download = {"Content-Disposition": 'attachment; filename="duplicates.csv"'}
    table = to_bytes(as_csv([decided.COLUMNS, *decided.listed]))
    return Response(table, headers=download, media_type="text/csv")


@router.post("/duplicates/move")
def move(gallery: TheGallery, progress: Watched, filters: Filters, asked: Moving) -> Moves:
    """Plan to move the surplus files to a folder or, given their `ids`, move them."""
    library = gallery.library
    if not os.path.isabs(os.path.expanduser(asked.folder)) or "\0" in asked.folder:
        raise ArgumentError("give the folder's whole path, such as ~/surplus")
    found = library.duplicates(asked.strictness, progress=progress, **filters)
    decided = found.deletion_list(progress)
    ids = {path: file.id or 0 for path, file in decided.records.items()}
    if asked.ids is not None:
        agreed = set(asked.ids)
        decided.listed = [each for each in decided.listed if ids[each.path] in agreed]
    done = library.move_surplus(decided, asked.folder, dry_run=asked.ids is None, progress=progress)
    return Moves(
        moves=[
            Move(id=ids[p], path=printable(p), to=printable(to)) for p, to in done.moved.items()
        ],
        left=[(printable(path), why) for path, why in (decided.withheld | done.left).items()],
    )


@router.post("/keepers")
def keep(gallery: TheGallery, choice: Choice) -> None:
    """Make these images the keepers of their groups, or let cbir choose again."""
    gallery.library.decisions.keep(*_paths(gallery, choice.ids), undo=choice.undo)


@router.post("/distinct")
def distinct(gallery: TheGallery, choice: Choice) -> None:
    """Remember that these images are not duplicates of each other, or take that back."""
    gallery.library.not_duplicates(*_paths(gallery, choice.ids), undo=choice.undo)


@router.post("/dismissals")
def take_out(gallery: TheGallery, asked: TakingOut) -> None:
    """Take one image out of its group."""
    gallery.library.decisions.take_out(*_paths(gallery, [asked.id, *asked.group]))


@router.get("/dismissals")
def dismissals(
    gallery: TheGallery,
    offset: Offset = 0,
    limit: Limit = 100,
) -> list[Dismissal]:
    """List what was said not to be duplicates, newest first."""
    return [
        Dismissal(
            id=number,
            photos=gallery.photos(paths),
            taken_out=gallery.photos([odd])[0] if odd else None,
        )
        for number, paths, odd in gallery.library.decisions.dismissals()[offset : offset + limit]
    ]


@router.delete("/dismissals/{id}")
def restore(gallery: TheGallery, id: ImageId) -> None:
    """Take a dismissal back."""
    gallery.library.decisions.restore(id)


def _paths(gallery: Gallery, ids: list[int]) -> list[Path]:
    return [image.path for image in gallery.library.images.get(ids)]
