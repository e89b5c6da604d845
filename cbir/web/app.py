"""Put the gallery together, and serve it on loopback."""

import os
import secrets
import socket
from importlib.metadata import version
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from cbir import ArgumentError, CbirError, Library, LibraryError
from cbir.errors import ConflictError, ReadOnlyError, UnknownImageError
from cbir.util.paths import PathLike
from cbir.util.text import printable
from cbir.web import browsing, duplicates, labelling, searching, spaces
from cbir.web.guard import SAFE_METHODS, Guard, ReadOnlyGets, TooLargeError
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
    for routes in (browsing, searching, spaces, labelling, duplicates):
        app.include_router(routes.router, prefix="/api", dependencies=documented)
    app.mount("/static", _StaticFiles(directory=_STATIC))
    app.add_middleware(ReadOnlyGets, library=gallery.library)
    app.add_middleware(Guard, token=token)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html", media_type="text/html")

    @app.exception_handler(CbirError)
    async def explain(request: Request, error: CbirError) -> JSONResponse:
        status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
        if isinstance(error, ReadOnlyError) and request.method in SAFE_METHODS:
            status = 409  # the library is sound, but the answer needs something built first
        return JSONResponse({"detail": printable(error)}, status)

    @app.exception_handler(OSError)
    async def explain_disk(_: Request, error: OSError) -> JSONResponse:
        name = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        return JSONResponse({"detail": printable(f"{name}{error.strerror or error}")}, 400)

    @app.exception_handler(ConflictError)
    async def explain_conflict(_: Request, error: ConflictError) -> JSONResponse:
        return JSONResponse({"detail": printable(error), "current": error.current}, 409)

    @app.exception_handler(RequestValidationError)
    async def explain_invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
        return JSONResponse({"detail": printable("; ".join(faults))}, 422)

    return app


class Server(uvicorn.Server):
    """Listens from the moment it is made, so that its `address` can be opened at once."""

    def __init__(self, library: Library, port: int) -> None:
        self.gallery, token = Gallery(library), secrets.token_urlsafe(24)
        # Naming the protocol makes asyncio turn Nagle's algorithm off, which saves 40 ms a reply.
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        if os.name == "posix":
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            self.socket.bind(("127.0.0.1", port))
            self.socket.listen()
        except OSError as error:
            self.socket.close()
            raise ArgumentError(f"cannot listen on port {port}: {error.strerror}") from error
        self.address = f"http://127.0.0.1:{self.socket.getsockname()[1]}/?token={token}"
        app = create_app(self.gallery, token)
        super().__init__(
            uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", proxy_headers=False)
        )

    def serve_forever(self) -> None:
        try:
            with self.socket:
                self.run([self.socket])
        finally:
            self.gallery.builds.stop()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.gallery.stopping.set()
        super().handle_exit(sig, frame)
