"""Serve the gallery, and visit it over HTTP or in a browser."""

import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
from playwright.sync_api import Browser, sync_playwright

from support import CBIR

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)


@contextmanager
def serving(db: Path) -> Iterator[str]:
    """Run `cbir serve`, and yield its address."""
    command = [CBIR, "serve", "--no-browser", "--db", str(db)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)


@contextmanager
def browser() -> Iterator[Browser]:
    """Yield a headless Chromium that makes no requests of its own."""
    with sync_playwright() as playwright:
        offline = [
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-quic",
        ]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=offline)


def client(address: str) -> httpx.Client:
    """Return a client of the JSON API at an address that `serving` gave."""
    base, token = address.split("/?token=")
    return httpx.Client(
        base_url=f"{base}/api", headers={"Authorization": f"Bearer {token}"}, timeout=600
    )


def click(http: httpx.Client, image: int) -> list[tuple[int, float]]:
    """Search as a click on a photo does, and return each match's id and distance."""
    found: Any = http.get("search", params={"id": image}).raise_for_status().json()
    return [(match["photo"]["id"], match["distance"]) for match in found["matches"]]
