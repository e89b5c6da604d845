"""Builds that outlast a request. Nothing else in the gallery may download a model."""

import threading
import time
from collections.abc import Callable

from pydantic import BaseModel

from cbir import CbirError
from cbir.util.progress import Progress
from cbir.util.text import printable


class Build(BaseModel):
    running: bool = False
    job: str = "Starting"
    done: int = 0
    total: int | None = None
    seconds_left: float | None = None
    error: str | None = None
    """Why the last attempt failed."""


class Builds:
    """At most one thread for each space, and how far it has come."""

    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._lock = threading.Lock()
        self._threads: dict[str, threading.Thread] = {}
        self._states: dict[str, Build] = {}

    def state(self, space: str) -> Build:
        return self._states.get(space, Build())

    def running(self) -> list[str]:
        with self._lock:
            return [space for space in self._threads if self.state(space).running]

    def start(self, space: str, work: Callable[[Progress], None]) -> None:
        """Do nothing if the space is being built already."""
        with self._lock:
            if self.state(space).running:
                return
            self._states[space] = Build(running=True)
            thread = threading.Thread(target=self._run, args=(space, work), daemon=True)
            self._threads[space] = thread
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads.values():
            thread.join()

    def _run(self, space: str, work: Callable[[Progress], None]) -> None:
        error: str | None = "something went wrong; the terminal has details"
        try:
            work(self._reporter(space))
            error = None
        except (CbirError, OSError) as failure:
            error = printable(failure)
        finally:
            self._states[space] = Build(error=error)

    def _reporter(self, space: str) -> Progress:
        # A job that resumes does not begin at 0, so its rate is taken from its first report.
        first_reports: dict[str, tuple[float, int]] = {}

        def report(job: str, done: int, total: int | None) -> None:
            if self._stopping.is_set():
                raise CbirError("the gallery is shutting down")
            now = time.monotonic()
            began, done_then = first_reports.setdefault(job, (now, done))
            left = None
            if total and done > done_then:
                left = (total - done) * (now - began) / (done - done_then)
            self._states[space] = Build(
                running=True, job=job, done=done, total=total, seconds_left=left
            )

        return report
