"""Routes that look through the library."""

from typing import Annotated, Literal
from urllib.parse import quote_from_bytes

from fastapi import APIRouter, Query
from pydantic import BaseModel

from cbir.learn.settings import Kind
from cbir.spaces.registry import NAMES, get_space
from cbir.util.text import printable
from cbir.web.state import Filters, Id, ImageId, Job, Limit, Offset, Photo, TheGallery, Watched

router = APIRouter(tags=["Browse"])


class Field(BaseModel):
    name: str
    kind: Kind
    given: int
    """How many of the library's `images` have a value."""
    labels: list[tuple[str, int]]


class Overview(BaseModel):
    path: str
    images: int
    spaces: list[str]
    begun: list[str]
    """The spaces, besides `pixels`, that the library holds in whole or in part."""
    fields: list[Field]


class Folder(BaseModel):
    key: str
    path: str
    name: str
    """Its name within the listed folder above it, or else its whole path."""
    depth: int
    images: int


class Page(BaseModel):
    total: int
    photos: list[Photo]


class Listing(BaseModel):
    ids: list[int]
    shapes: list[float]
    """Each one's width over its height."""
    months: list[tuple[str, int]]
    """In order of date, each month and how many of the ids it has. "" is for no date."""


@router.get("/library")
def overview(gallery: TheGallery) -> Overview:
    """Say what the library holds."""
    library = gallery.library
    info = library.info()
    fields = [Field(**each._asdict()) for each in library.images.fields()]
    spaces = [name for name in NAMES if name in info.spaces or not get_space(name).default_model]
    return Overview(
        path=printable(info.path),
        images=info.images,
        spaces=spaces,
        begun=list(info.spaces),
        fields=fields,
    )


@router.get("/version")
def version(gallery: TheGallery) -> str:
    """Get a text that changes whenever the library does."""
    status = gallery.library.path.stat()
    return f"{status.st_mtime_ns}:{status.st_size}"


@router.get("/progress")
async def progress(gallery: TheGallery) -> list[Job]:
    """List the long work that other requests are doing."""
    return list(gallery.jobs.values())


@router.get("/folders")
def folders(gallery: TheGallery) -> list[Folder]:
    """List the folders. A `key` filters /api/images."""
    counts = gallery.library.images.folders()
    depths = {path: sum(parent in counts for parent in path.parents) for path in counts}
    return [
        Folder(
            key=quote_from_bytes(bytes(path)),
            path=printable(path),
            name=printable(path.name if depths[path] else path),
            depth=depths[path],
            images=count,
        )
        for path, count in counts.items()
    ]


@router.get("/images")
def images(
    gallery: TheGallery,
    filters: Filters,
    field: str | None = None,
    label: str | None = None,
    low: float | None = None,
    high: float | None = None,
    without: bool = False,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Page:
    """List images by path: those with (or `without`) a `label`, or a score in a range."""
    total, found = gallery.library.images.page(
        **filters,
        field=field,
        label=label,
        low=low,
        high=high,
        without=without,
        offset=offset,
        limit=limit,
    )
    return Page(total=total, photos=list(map(Photo.of, found)))


@router.get("/listing")
def listing(
    gallery: TheGallery,
    filters: Filters,
    order: Literal["path", "newest", "oldest"] = "path",
    limit: Limit | None = None,
) -> Listing:
    """Get every id at once. Paging by these repeats and skips nothing while `index` runs."""
    found = gallery.library.images.listing(order=order, limit=limit, **filters)
    return Listing.model_construct(**found._asdict())


@router.get("/photos")
def photos(gallery: TheGallery, id: Annotated[list[Id], Query(max_length=1000)]) -> list[Photo]:
    """Describe several images. Ids that the library does not have are left out."""
    return list(map(Photo.of, gallery.library.images.get(id, skip_unknown=True)))


@router.post("/dates")
def read_dates(gallery: TheGallery, progress: Watched) -> None:
    """Give an older library the dates and cameras that sorting and filters need."""
    gallery.library.images.read_dates(progress=progress)


@router.get("/images/{id}")
def image(gallery: TheGallery, id: ImageId) -> Photo:
    """Describe one image."""
    return gallery.photos([id])[0]
