"""Serve the gallery on loopback, until a signal."""

import os
import secrets
import socket
import threading
from collections.abc import Callable
from types import FrameType

import uvicorn

from cbir import ArgumentError, Library
from cbir.web.app import create_app
from cbir.web.state import Gallery

# Most work ends at its next report of progress. A download, a decoder or the compiler cannot be
# interrupted, and is abandoned: the library and the models' files are safe against that.
_SECONDS_TO_STOP = 1.2


class Server(uvicorn.Server):
    """Listens from the moment it is made, so that its `address` can be opened at once."""

    def __init__(self, library: Library, port: int, clean_up: Callable[[], object]) -> None:
        """`clean_up` is called if the process has to end without unwinding."""
        self._clean_up = clean_up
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
        deadline = threading.Timer(_SECONDS_TO_STOP, self._abandon, [sig])
        deadline.daemon = True
        deadline.start()
        super().handle_exit(sig, frame)

    def _abandon(self, sig: int) -> None:
        try:
            self._clean_up()
        finally:
            os._exit(128 + sig)
