"""The one way to run other processes: a pool that survives workers which crash or hang.

The standard process pools do not, and they import the caller's script again in each worker.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Self

from cbir.errors import CbirError
from cbir.util.progress import Progress, silent, tracked
from cbir.util.threads import core_count, on_all_cores
from cbir.util.worker import READY, serve

_FEWEST_TO_SHARE = 4  # tasks; fewer are done before a worker has started
_TICK_SECONDS = 0.25  # how late a hang may be noticed
_PIPE_BYTES = 1 << 18  # holds a decoded picture, so that a worker need not wait to hand it over
_BOOT = (
    "'cbir worker'; "  # for whoever reads a list of processes
    "import gc; gc.set_threshold(50_000); "  # imports make many objects, and no garbage
    "import sys, pickle; sys.path[:] = sys.argv[1:]; pickle.load(sys.stdin.buffer)()"
)
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # Or glibc would hand each image's buffers back to the system, and fault them in again.
    # These hold a camera's file and a block of Pillow's, and are as much as a worker keeps idle.
    "MALLOC_MMAP_THRESHOLD_": str(20 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(40 << 20),
}


class Lost(NamedTuple):
    """Stands in for the result of a task whose worker died."""

    how: str


def start(function: Callable[[], object], stdout: int) -> subprocess.Popen[bytes]:
    """Call `function` in a new Python process, which imports what this one would."""
    process = subprocess.Popen(
        [sys.executable, "-c", _BOOT, *map(os.fspath, sys.path)],
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ENVIRONMENT,
        start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers
        pipesize=_PIPE_BYTES,
    )
    _send(process, pickle.dumps(function))
    return process


def run_all[Task, Result](
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    jobs: int | None = None,
    patience: Callable[[Task], float] = lambda task: 600,
    ahead: int = 0,
) -> Generator[Result | Lost]:
    """Yield each task's result, working `ahead` of the caller. Closing this ends the workers.

    `patience` gives the seconds after which a task is taken to have hung.
    """
    jobs = jobs or core_count()
    pool = WorkerPool(pickle.dumps(function))
    threads = ThreadPoolExecutor(jobs, "cbir-worker")
    submitted = ((task, threads.submit(pool.run, task)) for task in tasks)
    try:
        pending = deque(islice(submitted, max(2 * jobs, ahead)))
        while pending:
            task, future = pending.popleft()
            pending.extend(islice(submitted, 1))
            timeout = patience(task)
            while not (done := _finishes(future, timeout)) and not pool.abandon(task):
                continue  # its worker is still starting
            yield future.result() if done else Lost(f"hung, and was stopped after {timeout:g} s")
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        pool.dismiss()
        threads.shutdown()
        pool.reap()


def trusted[Result](results: Iterable[Result | Lost]) -> Generator[Result]:
    """For work that no input should be able to break: a lost task is an error."""
    for result in results:
        if isinstance(result, Lost):
            raise CbirError(f"a worker process {result.how}; the machine may be out of memory")
        yield result


def _finishes(future: Future[Any], timeout: float) -> bool:
    # Count ticks, not the clock, so that a suspended run does not blame the task when it resumes.
    ticks = range(max(1, round(timeout / _TICK_SECONDS)))
    return future.done() or any(wait([future], _TICK_SECONDS).done for _ in ticks)


def _send(process: subprocess.Popen[bytes], message: bytes) -> None:
    assert process.stdin
    with suppress(OSError):  # a dead worker shows when its answer is read
        process.stdin.write(message)
        process.stdin.flush()


class _Worker:
    def __init__(self, function: bytes) -> None:
        self.function: bytes | None = function
        self.task: object = None
        self.process = start(serve, stdout=subprocess.PIPE)

    def run(self, task: object) -> Any:
        assert self.process.stdout
        if self.function:
            _send(self.process, self.function)
            # Whatever stops a worker this early is no fault of the task's.
            if self.process.stdout.read(len(READY)) != READY:
                raise CbirError(f"a worker process could not start, using {sys.executable}")
            self.function = None
        self.task = task
        try:
            _send(self.process, pickle.dumps(task))
            return pickle.load(self.process.stdout)
        except EOFError, pickle.UnpicklingError:
            self.reap()
            return Lost(f"crashed (status {self.process.returncode})")
        finally:
            self.task = None

    def reap(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


class WorkerPool:
    """One worker process for each calling thread, replaced when it dies."""

    def __init__(self, function: bytes) -> None:
        self._function = function
        self._workers: dict[int, _Worker] = {}
        self._lock = threading.Lock()
        self._dismissed = False

    def run(self, task: object) -> Any:
        with self._lock:
            if self._dismissed:
                return Lost("was interrupted")
            worker = self._workers.get(threading.get_ident())
            if worker and worker.process.poll() is not None:
                worker.reap()
                worker = None
            if worker is None:
                worker = self._workers[threading.get_ident()] = _Worker(self._function)
        return worker.run(task)

    def abandon(self, task: object) -> bool:
        """Kill the worker that is running `task`, if there is one."""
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

    def reap(self) -> None:
        for worker in self._workers.values():
            worker.reap()


class Workers:
    """For a job of many stages: processes that start at its first large one, and then stay."""

    def __init__(self) -> None:
        self._pool = WorkerPool(pickle.dumps(_attempt))
        self._started = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.dismiss()
        self._pool.reap()

    def map[Task, Result](
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        job: str = "",
        progress: Progress = silent,
    ) -> list[Result]:
        """Each task should take about a tenth of a second."""
        self._started |= len(tasks) >= _FEWEST_TO_SHARE and core_count() > 1
        if not self._started:
            return list(tracked(map(function, tasks), len(tasks), job, progress))

        def run(task: Task) -> Any:
            (outcome,) = trusted([self._pool.run(partial(function, task))])
            if isinstance(outcome, CbirError):
                raise outcome
            return outcome

        return on_all_cores(run, tasks, job, progress)


def _attempt[Result](work: Callable[[], Result]) -> Result | CbirError:
    try:
        return work()
    except CbirError as error:
        return error
