"""Routes that look through the library."""

from typing import Annotated
from urllib.parse import quote_from_bytes

from fastapi import APIRouter, Query
from pydantic import BaseModel

from cbir.learn.settings import Kind
from cbir.spaces.registry import NAMES, get_space
from cbir.util.text import printable
from cbir.web.state import Filters, ImageId, Job, Jpeg, Photo, TheGallery

router = APIRouter(tags=["Browse"])


class Field(BaseModel):
    name: str
    kind: Kind
    given: int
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


@router.get("/library")
def overview(gallery: TheGallery) -> Overview:
    """Say what the library holds."""
    library = gallery.library
    info = library.info()
    fields = [
        Field(
            name=name,
            kind=kind,
            given=given,
            labels=list(library.images.labels(name).items()) if kind != "score" else [],
        )
        for name, kind, given, _ in library.annotations.fields()
    ]
    spaces = [name for name in NAMES if name in info.spaces or not get_space(name).default_model]
    return Overview(
        path=printable(info.path),
        images=info.images,
        spaces=spaces,
        begun=list(info.spaces),
        fields=fields,
    )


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
    offset: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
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


@router.get("/images/{id}")
def image(gallery: TheGallery, id: ImageId) -> Photo:
    """Describe one image."""
    return gallery.photos([id])[0]


@router.get("/images/{id}/thumbnail", response_class=Jpeg)
def thumbnail(gallery: TheGallery, id: ImageId) -> Jpeg:
    """Get a small JPEG, made from the library alone."""
    return Jpeg(gallery.library.images.thumbnail(id))


@router.get("/images/{id}/large", response_class=Jpeg)
def large(
    gallery: TheGallery, id: ImageId, side: Annotated[int, Query(ge=1, le=16_384)] = 1600
) -> Jpeg:
    """Get a JPEG of up to `side` pixels each way, made from the original if that is on disk."""
    return Jpeg(gallery.library.images.enlarged(id, side))
