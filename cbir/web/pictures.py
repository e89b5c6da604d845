"""Routes that show a photo."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from cbir import ImageError
from cbir.library.browse import STAND_IN_SIDE
from cbir.util.text import printable
from cbir.web.state import Gallery, ImageId, Jpeg, TheGallery

router = APIRouter(tags=["Browse"])


@router.get("/images/{id}/thumbnail", response_class=Jpeg)
async def thumbnail(
    gallery: TheGallery,
    request: Request,
    id: ImageId,
    side: Annotated[int | None, Query(ge=1, le=2048)] = None,
) -> Jpeg:
    """Get a small JPEG from the library alone or, given a `side`, a sharp one as /large does."""
    if side is None:
        return Jpeg(await run_in_threadpool(gallery.library.images.thumbnail, id))
    return await _of_original(gallery, request, id, side, None)


@router.get("/images/{id}/large", response_class=Jpeg)
async def large(
    gallery: TheGallery,
    request: Request,
    id: ImageId,
    side: Annotated[int, Query(ge=1, le=16_384)] = 1600,
) -> Jpeg:
    """Get a JPEG of the original, of up to `side` pixels each way.

    If that cannot be read, the stored image stands in, and the header `Stand-In` says why.
    """
    # Asked for each time, so that an original that has gone is not shown as if it were there.
    return await _of_original(gallery, request, id, side, {"Cache-Control": "private, no-cache"})


async def _of_original(
    gallery: Gallery, request: Request, id: int, side: int, headers: dict[str, str] | None
) -> Jpeg:
    images = gallery.library.images
    try:
        async with gallery.decoders:
            if await request.is_disconnected():  # the user has moved on while this waited
                return Jpeg(b"", 204, {"Cache-Control": "no-store"})
            return Jpeg(await run_in_threadpool(images.original, id, side), headers=headers)
    except ImageError as error:
        stand_in = await run_in_threadpool(images.thumbnail, id, min(side, STAND_IN_SIDE))
        why = quote(printable(error.reason), safe=" ")
        return Jpeg(stand_in, headers={"Cache-Control": "no-store", "Stand-In": why})
