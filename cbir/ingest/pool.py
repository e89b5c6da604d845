"""Read files on all cores, in order, surviving workers that crash or hang.

The standard process pools do neither, and they import the caller's script again in each worker.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice

from cbir.errors import CbirError
from cbir.ingest.worker import READY, Failed, Outcome, Task
from cbir.spaces.pyramid import Pyramid

_AHEAD_BYTES = 24 << 20  # keeps the workers busy while the caller commits
_TICK_SECONDS = 0.25
_BOOT = "import sys; sys.path[:] = sys.argv[2:]; from cbir.ingest.worker import serve; serve(sys.argv[1])"  # noqa: E501
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def read_all(
    tasks: Iterable[Task], pyramid: Pyramid, jobs: int, timeout: float
) -> Generator[Outcome, None, None]:
    """Yield each task's outcome. Closing the generator ends the workers."""
    crew = _Crew(pyramid)
    threads = ThreadPoolExecutor(jobs, "cbir-read")
    submitted = ((task, threads.submit(crew.read, task)) for task in tasks)
    try:
        ahead = deque(
            islice(submitted, max(2 * jobs, min(256, _AHEAD_BYTES // pyramid.dimensions)))
        )
        while ahead:
            task, future = ahead.popleft()
            ahead.extend(islice(submitted, 1))
            while not (done := _finishes(future, timeout)) and not crew.abandon(task):
                continue  # its worker is still starting
            hung = f"the decoder hung, and was stopped after {timeout:g} s"
            yield future.result() if done else Failed(hung, lasting=True)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        crew.dismiss()
        threads.shutdown()
        crew.bury()


def _finishes(future: Future[Outcome], timeout: float) -> bool:
    # Count ticks, not the clock, so that a suspended run does not blame the file when it resumes.
    ticks = range(max(1, round(timeout / _TICK_SECONDS)))
    return future.done() or any(wait([future], _TICK_SECONDS).done for _ in ticks)


class _Worker:
    def __init__(self, pyramid: Pyramid) -> None:
        self.task: Task | None = None
        self.ready = False
        self.process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, str(pyramid), *map(os.fspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,  # Ctrl-C is for the parent, which then ends the workers
            pipesize=1 << 18,
        )

    def read(self, task: Task) -> Outcome:
        assert self.process.stdin
        assert self.process.stdout
        if not self.ready:
            # Whatever stops a worker this early is no fault of the file's.
            self.ready = self.process.stdout.read(len(READY)) == READY
            if not self.ready:
                raise CbirError(f"a decoding process could not start, using {sys.executable}")
        self.task = task
        try:
            self.process.stdin.write(pickle.dumps(task))
            self.process.stdin.flush()
            outcome: Outcome = pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.bury()
            return Failed(f"the decoder crashed (status {self.process.returncode})", lasting=True)
        finally:
            self.task = None
        return outcome

    def bury(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


class _Crew:
    """One worker process for each calling thread, replaced when it dies."""

    def __init__(self, pyramid: Pyramid) -> None:
        self._pyramid = pyramid
        self._workers: dict[int, _Worker] = {}
        self._lock = threading.Lock()
        self._dismissed = False

    def read(self, task: Task) -> Outcome:
        with self._lock:
            if self._dismissed:
                return Failed("interrupted", lasting=False)
            worker = self._workers.get(threading.get_ident())
            if worker and worker.process.poll() is not None:
                worker.bury()
                worker = None
            if worker is None:
                worker = self._workers[threading.get_ident()] = _Worker(self._pyramid)
        return worker.read(task)

    def abandon(self, task: Task) -> bool:
        """Kill the worker that is reading `task`, if there is one."""
        with self._lock:
            for worker in self._workers.values():
                if worker.task is task:
                    worker.process.kill()
                    return True
        return False

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            for worker in self._workers.values():
                worker.process.kill()

    def bury(self) -> None:
        for worker in self._workers.values():
            worker.bury()
