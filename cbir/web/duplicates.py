"""Routes for reviewing duplicates."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from cbir.library.duplicates.results import Strictness
from cbir.util.paths import to_bytes
from cbir.util.text import as_csv
from cbir.web.state import Photo, TheGallery, Watched

router = APIRouter(tags=["Duplicates"])


class Copy(BaseModel):
    photo: Photo
    change: str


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


class Dismissal(BaseModel):
    ids: list[int]
    undo: bool = False


@router.post("/duplicates/scan")
def scan(gallery: TheGallery, progress: Watched, asked: Scan | None = None) -> None:
    """Compare the pictures that are new, and remember the result, so that listing is quick."""
    gallery.library.duplicates((asked or Scan()).strictness, progress=progress)


@router.get("/duplicates")
def duplicates(
    gallery: TheGallery,
    progress: Watched,
    strictness: Strictness = "copies",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Duplicates:
    """List groups of copies, with the most space to be won first."""
    found, groups = gallery.library.duplicates(strictness, progress=progress), []
    for group in found[offset : offset + limit]:
        keep, *photos = gallery.photos([group.keep_id, *(copy.id for copy in group.copies)])
        copies = [Copy(photo=p, change=c.change) for p, c in zip(photos, group.copies, strict=True)]
        groups.append(Group(keep=keep, reason=group.reason, copies=copies))
    return Duplicates(total=len(found), size=found.size, groups=groups)


@router.get("/duplicates.csv", response_class=Response)
def export(
    gallery: TheGallery, progress: Watched, strictness: Strictness = "identical"
) -> Response:
    """Get the files that are safe to delete, each with the one that stays, as a table."""
    decided = gallery.library.duplicates(strictness, progress=progress).deletion_list(progress)
    download = {"Content-Disposition": 'attachment; filename="duplicates.csv"'}
    table = to_bytes(as_csv([decided.COLUMNS, *decided.listed]))
    return Response(table, headers=download, media_type="text/csv")


@router.post("/distinct")
def distinct(gallery: TheGallery, dismissal: Dismissal) -> None:
    """Remember that these images are not duplicates of each other, or take that back."""
    paths = (image.path for image in gallery.library.images.get(dismissal.ids))
    gallery.library.not_duplicates(*paths, undo=dismissal.undo)
