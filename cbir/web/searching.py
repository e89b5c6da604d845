"""Routes that search by photos and by words."""

import secrets
from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from cbir import ArgumentError, ImageError, load_image
from cbir.errors import ReadOnlyError
from cbir.imaging.load import upright_size
from cbir.imaging.preview import preview
from cbir.imaging.types import Pixels
from cbir.library import results
from cbir.library.wish import Wish
from cbir.spaces.registry import PIXELS
from cbir.web.state import Filters, Gallery, Id, Jpeg, Offset, Photo, TheGallery, Upload, Watched

router = APIRouter(tags=["Search"])
MOST_MATCHES = 1000
_UPLOADS_KEPT = 100
_MOST_EXAMPLES = 100  # of each kind: their pixels are held in memory together
_SIDE_FOR_PARTS = 2400  # pixels, so that a small part still has some
Share = Annotated[float, Field(ge=0, le=1)]
ExampleIds = Annotated[Sequence[Id], Query(max_length=_MOST_EXAMPLES)]


class Match(BaseModel):
    photo: Photo
    distance: float


class Stage(BaseModel):
    level: str
    candidates: int
    coordinates: int


class Found(BaseModel):
    total: int
    """How many images match. `matches` may be a page of them."""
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
    filters: Filters,
    space: str = PIXELS,
    k: Annotated[int | None, Query(le=MOST_MATCHES)] = None,
    epsilon: float | None = None,
    metric: Literal["l2", "l1"] = "l2",
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, lt=2**62)] = MOST_MATCHES,
) -> Found:
    """Find the `k` images nearest to an indexed or uploaded one, or all within `epsilon`.

    With neither, `k` is 10. `offset` and `limit` choose which of the matches are listed.
    """
    (result,) = gallery.library.query_many(
        [example], k, epsilon=epsilon, metric=metric, space=space, progress=progress, **filters
    )
    return _found(gallery, result.matches, result.cost, slice(offset, offset + limit))


@router.get("/find")
def find(
    gallery: TheGallery,
    progress: Watched,
    filters: Filters,
    words: str | None = None,
    like: ExampleIds = (),
    unlike: ExampleIds = (),
    upload: str | None = None,
    space: str | None = None,
    k: Annotated[int, Query(ge=1, le=MOST_MATCHES)] = 10,
) -> Found:
    """Find the `k` images nearest to a blend of words, an upload, and images, which are left out.

    Repeat `like` or `unlike` for several ids. A missing space or model gives 409.
    """
    library = gallery.library
    wanted, unwanted = (list(map(library.images.pixels, ids)) for ids in (like, unlike))
    if upload is not None:
        wanted.append(_upload(gallery, upload).pixels)
    wish = Wish.of(words, (), wanted, unwanted)  # a bad search is refused before any offer
    space = space or wish.best_space
    if (words or upload) and library.download_size(space) != 0:
        raise ReadOnlyError(f"the model of the {space} space is not on this machine")
    examples = {*like, *unlike}
    result = library.find(
        words,
        k + len(examples),
        like=wanted,
        unlike=unwanted,
        space=space,
        progress=progress,
        **filters,
    )
    others = [match for match in result.matches if match.id not in examples]
    return _found(gallery, others[:k], result.cost)


def _found(
    gallery: Gallery,
    matches: Sequence[results.Match],
    cost: results.Cost,
    page: slice = slice(None),
) -> Found:
    pairs = zip(gallery.photos(match.id for match in matches[page]), matches[page], strict=True)
    return Found(
        total=len(matches),
        matches=[Match(photo=photo, distance=match.distance) for photo, match in pairs],
        stages=[Stage(**stage._asdict()) for stage in cost.stages],
        coordinates=cost.coordinates,
        full_scan=cost.full_scan,
    )


class Excerpt(BaseModel):
    id: Id | None = None
    upload: str | None = None
    box: tuple[Share, Share, Share, Share] | None = None
    """The left, top, right and bottom of the part to search for, from 0 to 1."""


class Original(Match):
    change: str | None
    box: results.Box | None


@router.post("/copies")
def copies(gallery: TheGallery, progress: Watched, asked: Excerpt) -> list[Original]:
    """Find an image's copies, and the photos that it, or a part of it, was cut from."""
    if asked.upload is not None:
        image = _upload(gallery, asked.upload).thumbnail
    elif asked.id is not None:
        image = gallery.library.images.enlarged(asked.id, _SIDE_FOR_PARTS)
    else:
        raise ArgumentError("give an image's id, or the key of an upload")
    box = None
    if asked.box:
        edges = zip(asked.box, upright_size(image) * 2, strict=True)
        box = results.Box(*(round(share * length) for share, length in edges))
    matches = gallery.library.copies_of(image, box=box, progress=progress)[:MOST_MATCHES]
    return [
        Original(photo=photo, distance=match.distance, change=match.change, box=match.box)
        for photo, match in zip(gallery.photos(m.id for m in matches), matches, strict=True)
    ]


@router.get("/distances")
def distances(gallery: TheGallery, example: Example, space: str = PIXELS) -> list[float]:
    """Get the distances to a sample of 500 images, for choosing an epsilon."""
    return gallery.library.sample_distances(example, space=space)


@router.post("/uploads")
async def upload(gallery: TheGallery, request: Request) -> dict[str, str]:
    """Send an image file as the body, and get a `key` to search with. It is kept only in memory."""
    data, size = await request.body(), gallery.library.pyramid.top
    try:
        decoded = await run_in_threadpool(
            lambda: Upload(load_image(data, size), preview(data, 800))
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
