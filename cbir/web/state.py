"""What the gallery's routes share."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Path, Query, Request, Response
from pydantic import BaseModel, Field

from cbir import CbirError, Library
from cbir.imaging.types import Pixels
from cbir.library.browse import Image, Which
from cbir.util.paths import as_path
from cbir.util.progress import Progress
from cbir.util.text import printable
from cbir.util.threads import core_count
from cbir.web.builds import Builds


class Upload(NamedTuple):
    pixels: Pixels
    thumbnail: bytes


class Job(BaseModel):
    name: str
    done: int
    total: int | None


@dataclass
class Gallery:
    library: Library
    uploads: OrderedDict[str, Upload] = field(default_factory=OrderedDict)
    jobs: dict[object, Job] = field(default_factory=dict)
    stopping: threading.Event = field(default_factory=threading.Event)
    decoders: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(core_count()))

    def __post_init__(self) -> None:
        self.builds = Builds(self.stopping)

    def photos(self, images: Iterable[Which]) -> list[Photo]:
        return list(map(Photo.of, self.library.images.get(images)))


class Photo(BaseModel):
    id: int
    name: str
    path: str
    """For display: control characters, and bytes that are not text, are escaped."""
    width: int
    height: int
    format: str
    size: int
    modified: float
    annotations: dict[str, str | float | list[str]]
    taken: str | None
    camera: str | None

    @classmethod
    def of(cls, image: Image) -> Photo:
        shown: dict[str, Any] = {"name": printable(image.path.name), "path": printable(image.path)}
        return cls(**vars(image) | shown)


async def _gallery(request: Request) -> Gallery:
    gallery: Gallery = request.app.state.gallery
    return gallery


TheGallery = Annotated[Gallery, Depends(_gallery)]


async def _progress(gallery: TheGallery) -> AsyncIterator[Progress]:
    """Show a request's long work at /api/progress, and end it when the server stops."""

    def report(job: str, done: int, total: int | None) -> None:
        if gallery.stopping.is_set():
            raise CbirError("the gallery is shutting down")
        gallery.jobs[report] = Job(name=job, done=done, total=total)

    try:
        yield report
    finally:
        gallery.jobs.pop(report, None)


async def _filters(
    folder: Annotated[str | None, Query(description="A folder's key.")] = None,
    taken: Annotated[str | None, Query(description="As `--taken`.")] = None,
    where: Annotated[Sequence[str], Query(max_length=20, description="As `--where`.")] = (),
) -> dict[str, Any]:
    within = as_path(unquote_to_bytes(folder).replace(b"\0", b"")) if folder else None
    return {"within": within, "taken": taken or None, "where": tuple(where)}


Filters = Annotated[dict[str, Any], Depends(_filters)]
Watched = Annotated[Progress, Depends(_progress)]
ImageId = Annotated[int, Path(ge=1, lt=2**63)]
Id = Annotated[int, Field(ge=1, lt=2**63)]
Offset = Annotated[int, Query(ge=0, lt=2**62)]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Jpeg(Response):
    media_type = "image/jpeg"

    def __init__(
        self, content: bytes, status_code: int = 200, headers: dict[str, str] | None = None
    ) -> None:
        # The address holds this run's token, so a cached picture is never another library's.
        super().__init__(
            content, status_code, headers or {"Cache-Control": "private, max-age=3600"}
        )
