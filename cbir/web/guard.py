"""Keep out other sites in the user's browser, and other accounts on the machine.

The token is never a cookie: browsers send those to every port of a host, and so to any other
account's server.
"""

import html
import secrets
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cbir import Library
from cbir.errors import ArgumentError

MAX_BODY_BYTES = 200_000_000
SAFE_METHODS = ("GET", "HEAD")
_LOOPBACK = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_ERROR_PAGE = Path(__file__).with_name("error.html")
_TOO_LARGE = f"an upload may have up to {MAX_BODY_BYTES // 10**6} MB"


class TooLargeError(ArgumentError):
    pass


def explained(request: Request, status: int, message: str) -> Response:
    """Return an error as JSON for a program, and as a page for someone who opened an address."""
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": message}, status)
    page = _ERROR_PAGE.read_text(encoding="utf-8")
    return HTMLResponse(page.format(html.escape(message[:1].upper() + message[1:])), status)


@dataclass
class Guard:
    app: ASGIApp
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise TooLargeError(_TOO_LARGE)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self.refusal(Request(scope))
        app = explained(Request(scope), *refusal) if refusal else self.app
        await app(scope, receive_within_limit, send_with_headers)

    def refusal(self, request: Request) -> tuple[int, str] | None:
        host = request.headers.get("host", "")
        # Any port will do, since an SSH tunnel may change it.
        if host.partition(":")[0] not in _LOOPBACK:
            return 403, "the gallery answers only at 127.0.0.1 and localhost"
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "other sites may not use the gallery"
        offered = request.headers.get("authorization", "").removeprefix("Bearer ")
        offered = offered or request.query_params.get("token", "")
        public = request.scope["path"].startswith("/static/")  # cbir's own code, and no data
        if not public and not secrets.compare_digest(offered.encode(), self.token.encode()):
            return 403, "open the address that `cbir serve` printed, with its token"
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return 413, _TOO_LARGE
        return None


@dataclass
class ReadOnlyGets:
    """A GET changes nothing: browsers send those for a link, a bookmark or a guess."""

    app: ASGIApp
    library: Library

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.library.read_only() if scope["method"] in SAFE_METHODS else nullcontext():
            await self.app(scope, receive, send)
