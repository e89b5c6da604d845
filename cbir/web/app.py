"""Put the gallery's routes together, and explain their errors."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from cbir import CbirError, LibraryError
from cbir.errors import ConflictError, ReadOnlyError, UnknownImageError
from cbir.util.paths import PathLike
from cbir.util.text import printable
from cbir.web import browsing, duplicates, labelling, pictures, searching, spaces, suggesting
from cbir.web.guard import SAFE_METHODS, Guard, ReadOnlyGets, TooLargeError, explained
from cbir.web.state import Gallery

_STATIC = Path(__file__).with_name("static")
_STATUS = {UnknownImageError: 404, TooLargeError: 413, LibraryError: 503, CbirError: 400}
_MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


class _StaticFiles(StaticFiles):
    """Names the types itself: Windows' registry may call a script text, which no browser runs."""

    def file_response(self, full_path: PathLike, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        if media_type := _MEDIA_TYPES.get(Path(full_path).suffix):
            response.headers["Content-Type"] = media_type
        return response


def create_app(gallery: Gallery, token: str) -> FastAPI:
    # FastAPI's own documentation pages load scripts from the network, so we render the schema.
    app = FastAPI(
        title="cbir",
        version=version("cbir"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.gallery = gallery
    documented = [Depends(HTTPBearer(auto_error=False))]  # the guard is what enforces it
    for routes in (browsing, pictures, searching, spaces, labelling, suggesting, duplicates):
        app.include_router(routes.router, prefix="/api", dependencies=documented)
    app.mount("/static", _StaticFiles(directory=_STATIC))
    app.add_middleware(ReadOnlyGets, library=gallery.library)
    app.add_middleware(Guard, token=token)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html", media_type="text/html")

    @app.exception_handler(CbirError)
    async def explain(request: Request, error: CbirError) -> Response:
        status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
        if isinstance(error, ReadOnlyError) and request.method in SAFE_METHODS:
            status = 409  # the library is sound, but the answer needs something built first
        return explained(request, status, printable(error))

    @app.exception_handler(HTTPException)
    async def explain_status(request: Request, error: HTTPException) -> Response:
        return explained(request, error.status_code, error.detail)

    @app.exception_handler(OSError)
    async def explain_disk(request: Request, error: OSError) -> Response:
        name = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        return explained(request, 400, printable(f"{name}{error.strerror or error}"))

    @app.exception_handler(ConflictError)
    async def explain_conflict(_: Request, error: ConflictError) -> JSONResponse:
        return JSONResponse({"detail": printable(error), "current": error.current}, 409)

    @app.exception_handler(RequestValidationError)
    async def explain_invalid(request: Request, error: RequestValidationError) -> Response:
        faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
        return explained(request, 422, printable("; ".join(faults)))

    return app
