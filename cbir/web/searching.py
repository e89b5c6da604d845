"""Routes that search by example."""

import secrets
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from cbir import ArgumentError, ImageError, load_image
from cbir.imaging.preview import preview
from cbir.imaging.types import Pixels
from cbir.spaces.registry import PIXELS, get_space
from cbir.web.state import Gallery, Jpeg, Photo, TheGallery, Upload, Watched

router = APIRouter(tags=["Search"])
MOST_MATCHES = 1000
_UPLOADS_KEPT = 100


class Match(BaseModel):
    photo: Photo
    distance: float


class Stage(BaseModel):
    level: str
    candidates: int
    coordinates: int


class Found(BaseModel):
    matches: list[Match]
    stages: list[Stage]
    coordinates: int
    full_scan: int


def _upload(gallery: Gallery, key: str) -> Upload:
    if (upload := gallery.uploads.get(key)) is None:
        raise ArgumentError("that upload is no longer held; drop the image in again")
    return upload


def _example(
    gallery: TheGallery,
    id: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
    upload: str | None = None,
) -> Pixels:
    if upload is not None:
        return _upload(gallery, upload).pixels
    if id is None:
        raise ArgumentError("give an image's id, or the key of an upload")
    return gallery.library.images.pixels(id)


Example = Annotated[Pixels, Depends(_example)]


@router.get("/search")
def search(
    gallery: TheGallery,
    example: Example,
    progress: Watched,
    space: str = PIXELS,
    k: Annotated[int, Query(le=MOST_MATCHES)] = 10,
    epsilon: float | None = None,
    metric: Literal["l2", "l1"] = "l2",
) -> Found:
    """Find the `k` images nearest to an indexed or uploaded one, within `epsilon` if given."""
    (result,) = gallery.library.query_many(
        [example], k, epsilon=epsilon, metric=metric, space=space, progress=progress
    )
    photos = gallery.photos(match.id for match in result.matches)
    return Found(
        matches=[
            Match(photo=p, distance=m.distance) for p, m in zip(photos, result.matches, strict=True)
        ],
        stages=[Stage(**stage._asdict()) for stage in result.cost.stages],
        coordinates=result.cost.coordinates,
        full_scan=result.cost.full_scan,
    )


@router.get("/distances")
def distances(gallery: TheGallery, example: Example, space: str = PIXELS) -> list[float]:
    """Get the distances to a sample of 500 images, for choosing an epsilon."""
    return gallery.library.sample_distances(example, space=space)


@router.post("/build")
def build(gallery: TheGallery, progress: Watched, space: str) -> None:
    """Build `appearance`, or catch up a space that the library has. Until then a search is 409."""
    if get_space(space).default_model and space not in gallery.library.info().spaces:
        raise ArgumentError(
            f"the library has no {space} space. "
            f"`cbir index --space {space}` downloads a model and builds it."
        )
    gallery.library.build(space, progress=progress)


@router.post("/uploads")
async def upload(gallery: TheGallery, request: Request) -> dict[str, str]:
    """Send an image file as the body, and get a `key` to search with. It is kept only in memory."""
    data, size = await request.body(), gallery.library.pyramid.top
    try:
        decoded = await run_in_threadpool(
            lambda: Upload(load_image(data, size), preview(data, 480))
        )
    except ImageError as error:
        raise ImageError("the upload", error.reason) from error
    gallery.uploads[key := secrets.token_hex(8)] = decoded
    while len(gallery.uploads) > _UPLOADS_KEPT:
        gallery.uploads.popitem(last=False)
    return {"key": key}


@router.get("/uploads/{key}", response_class=Jpeg)
async def uploaded(gallery: TheGallery, key: str) -> Jpeg:
    """Get a small JPEG of an upload."""
    return Jpeg(_upload(gallery, key).thumbnail)
