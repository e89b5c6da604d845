"""`cbir serve`."""

import os
import shutil
import sys
import tempfile
import threading
import webbrowser
from functools import partial
from pathlib import Path

import click

from cbir.cli.help import Command
from cbir.cli.options import Where, db_option, open_library
from cbir.cli.output import note, say


@click.command(cls=Command)
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=0,
    metavar="N",
    help="The port. Default: any free one.",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@db_option
def serve(port: int, no_browser: bool, db: Where) -> None:
    """Browse, search, label and review duplicates in your browser.

    Only this machine can reach it, and only with the token in the printed address.

    \b
    Example:
      cbir serve --port 8080
    """
    from cbir.web.server import Server

    with open_library(db) as library, tempfile.TemporaryDirectory(prefix="cbir-") as private:
        server = Server(library, port, partial(shutil.rmtree, private))
        say(server.address)
        note("Open that address in a browser. Ctrl-C stops the gallery.")
        headless = sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(
            os.environ
        )
        if not no_browser and not headless:
            # Other accounts can read a command line, so the token goes to the browser in a file.
            doorway = Path(private, "open.html")
            doorway.write_text(f'<meta http-equiv="refresh" content="0; url={server.address}">')
            threading.Thread(target=webbrowser.open, args=[doorway.as_uri()], daemon=True).start()
        server.serve_forever()
