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
BROWSERS = {"chromium": CHROMIUM, "firefox": shutil.which("firefox")}


@contextmanager
def serving(db: Path) -> Iterator[str]:
    """Run `cbir serve`, and yield its address."""
    with server_process(db) as (_, address):
        yield address


@contextmanager
def server_process(db: Path) -> Iterator[tuple[subprocess.Popen[str], str]]:
    command = [CBIR, "serve", "--no-browser", "--db", str(db)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)


@contextmanager
def browser(name: str = "chromium") -> Iterator[Browser]:
    """Yield one of `BROWSERS`, headless. It makes no requests of its own."""
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        if name == "firefox":  # this channel drives Mozilla's own build, by WebDriver BiDi
            yield playwright.firefox.launch(
                executable_path=BROWSERS[name],
                channel="moz-firefox",
                firefox_user_prefs={"ui.primaryPointerCapabilities": 6},  # a mouse, which can hover
            )
        else:
            yield playwright.chromium.launch(executable_path=BROWSERS[name], args=offline)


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
