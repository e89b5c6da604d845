"""Run each shard's part of a job on a Dask worker.

Scheduling, transport and retries are Dask's. We only check the workers, and say what went wrong.
"""

import logging
import math
import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from cbir.errors import ClusterError, LibraryError
from cbir.library.core.runner import Arguments, Search
from cbir.library.core.shard import Extractors, Shard
from cbir.library.core.warm_up import DEFAULT_MEMORY, WarmUp
from cbir.util.paths import as_path
from cbir.util.progress import Progress, silent
from cbir.util.threads import core_count

_CONNECT_SECONDS = 4  # a scheduler that is there answers in well under one
_SECONDS_WITHOUT_WORKERS = 15  # long enough for a nanny to start a dead worker again
_SHARE_OF_WORKER_MEMORY = 0.4  # Dask pauses a worker at 0.8


class _Task(NamedTuple):
    paths: Sequence[Path]
    job: Search[Any, Any]
    parts: Sequence[Any]
    worker: str | None = None
    """The one that keeps these shards warm. Without one, the task goes to whoever is free."""


class OnDask:
    default_jobs: int | None = 1  # there is a worker for each core

    def __init__(self, address: str, paths: Sequence[Path]) -> None:
        try:
            import distributed
        except ImportError:
            raise ClusterError(
                "a cluster needs its extra: pip install '.[cluster]' in the cbir checkout"
            ) from None
        self.paths = paths
        self._open = ExitStack()
        try:
            target = self._open.enter_context(_local_cluster()) if address == "local" else address
            client = distributed.Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
            self._client = self._open.enter_context(client)
            # The client would hold each message back for 10 ms, in case more were coming.
            client.scheduler_comm.interval = 0.0
        except (OSError, ValueError, RuntimeError) as error:
            self._open.close()
            raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}") from error

    def close(self) -> None:
        self._open.close()

    def require_access(self, folders: Sequence[bytes]) -> None:
        """Check that every worker has this cbir, and these very shards and folders."""
        self._workers()
        with ExitStack() as markers:
            places = {*(os.fsencode(path) for path in self.paths), *filter(os.path.isdir, folders)}
            if folders:  # for indexing; a folder of the same name on another disk would not do
                marker = markers.enter_context(
                    tempfile.NamedTemporaryFile(dir=self.paths[0].parent)
                )
                places.add(os.fsencode(marker.name))
            seen = self._client.run(_inspect, places, on_error="return")
            expected = _inspect(places)
        for worker, found in seen.items():
            if isinstance(found, Exception) or found["version"] != expected["version"]:
                raise ClusterError(
                    f"the worker {worker} must have cbir {expected['version']} installed"
                )
            for place in sorted(places):
                if found[place] != expected[place]:
                    raise ClusterError(
                        f"the worker {worker} does not see {as_path(place)} as this machine does. "
                        "Workers need the photos and the shards at the same paths."
                    )

    def search[Part, Result](
        self, job: Search[Part, Result], parts: Sequence[Part]
    ) -> list[Result]:
        """Each worker gets one task, however many shards it keeps."""
        workers = self._workers()[: len(self.paths)]
        tasks = [
            _Task(self.paths[place :: len(workers)], job, parts[place :: len(workers)], worker)
            for place, worker in enumerate(workers)
        ]
        return self._map(tasks, len(workers), "", silent)

    def work[Result](
        self, title: str, job: Callable[..., Result], arguments: Arguments, progress: Progress
    ) -> list[Result]:
        pairs = zip(self.paths, arguments, strict=True)
        tasks = [_Task([path], partial(_work_on_one, job), [own]) for path, own in pairs]
        return self._map(tasks, len(self._workers()), f"{title}, by shard", progress)

    def _map(
        self, tasks: Sequence[_Task], workers: int, title: str, progress: Progress
    ) -> list[Any]:
        import distributed

        futures, each = [], math.ceil(len(self.paths) / workers)
        try:
            for task in tasks:
                home = (
                    {"workers": [task.worker], "allow_other_workers": True} if task.worker else {}
                )
                sealed = pickle.dumps(task)  # or Dask would search every list for futures
                futures.append(self._client.submit(_on_worker, each, sealed, pure=False, **home))
            while waiting := [future for future in futures if not future.done()]:
                progress(title, len(futures) - len(waiting), len(futures))
                try:
                    with self._client.as_current():
                        distributed.wait(
                            waiting, 1, "FIRST_COMPLETED" if title else "ALL_COMPLETED"
                        )
                except TimeoutError:
                    self._workers()
            return list(self._client.gather(futures))
        except distributed.KilledWorker as error:
            raise ClusterError(
                "workers keep dying on one shard; they may be out of memory"
            ) from error
        except (OSError, CancelledError) as error:
            raise ClusterError(f"the cluster could not finish: {error}") from error
        finally:
            with suppress(Exception):  # the scheduler may be what has failed
                if unfinished := [future for future in futures if not future.done()]:
                    self._client.cancel(unfinished)

    def _workers(self) -> list[str]:
        try:
            if self._client.status != "running":
                raise OSError("the connection was lost")
            if not (workers := self._client.nthreads()):
                self._client.wait_for_workers(1, _SECONDS_WITHOUT_WORKERS)
        except TimeoutError as error:
            raise ClusterError(
                "the cluster has no workers; start one with `dask worker`"
            ) from error
        except OSError as error:
            raise ClusterError(f"the scheduler is not answering: {error}") from error
        return sorted(workers or self._client.nthreads())


def _local_cluster() -> Any:
    """An open Dask port runs anyone's code, so even on loopback this has keys of its own."""
    import distributed

    return distributed.LocalCluster(
        n_workers=core_count(),
        threads_per_worker=1,
        host="127.0.0.1",
        security=True,
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.ERROR,
    )


def _inspect(places: set[bytes]) -> dict[Any, object]:
    readable = {
        place: os.access(place, os.R_OK) and (os.path.isfile(place) or bool(os.listdir(place)))
        for place in places
    }
    return {"version": version("cbir"), **readable}


_open_shards: dict[Path, Shard] = {}
_extractors: Extractors = {}
_opening = threading.Lock()


def _on_worker(shards_each: int, sealed: bytes) -> Any:
    task: _Task = pickle.loads(sealed)
    return task.job([_shard_on_worker(path, shards_each) for path in task.paths], task.parts)


def _work_on_one[Result](
    job: Callable[..., Result], shards: Sequence[Shard], parts: Arguments
) -> Result:
    return job(shards[0], *parts[0], silent)


def _shard_on_worker(path: Path, shards_each: int) -> Shard:
    """Keep each shard open and warm from one job to the next."""
    import distributed

    with _opening:
        if shard := _open_shards.get(path):
            # It follows its file by itself, unless that was made anew with another pyramid.
            with suppress(LibraryError), shard.database.reading():
                return shard
            shard.close()
        limit = distributed.get_worker().memory_manager.memory_limit or DEFAULT_MEMORY
        warm_up = WarmUp(int(_SHARE_OF_WORKER_MEMORY * limit), shards_each)
        warm_up.expect_many()
        _open_shards[path] = Shard(path, warm_up, _extractors)
        return _open_shards[path]
