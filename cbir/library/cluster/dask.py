"""Run one job for each shard: in this process, or on Dask workers.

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
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol, TypeVar

from cbir.errors import ClusterError
from cbir.library.library import DEFAULT_MEMORY, Library
from cbir.library.query.searcher import Searcher
from cbir.util.paths import as_path
from cbir.util.progress import Progress, silent
from cbir.util.threads import core_count

R = TypeVar("R")
_CONNECT_SECONDS = 4
_SECONDS_WITHOUT_WORKERS = 15
_SHARE_OF_WORKER_MEMORY = 0.4  # Dask pauses a worker at 0.8


class Runner(Protocol):
    def map(
        self,
        job: Callable[..., R],
        arguments: Sequence[tuple[Any, ...]],
        name: str = "",
        progress: Progress = silent,
    ) -> list[R]:
        """Call `job(shard, *arguments[place])` for every shard, or raise: never only for some."""

    def require_access(self, folders: Sequence[bytes]) -> None: ...


class Here:
    def __init__(self, shards: Sequence[Searcher]) -> None:
        self._shards = shards

    def map(
        self,
        job: Callable[..., R],
        arguments: Sequence[tuple[Any, ...]],
        name: str = "",
        progress: Progress = silent,
    ) -> list[R]:
        results: list[R] = []
        for shard, some in zip(self._shards, arguments, strict=True):
            progress(name, len(results), len(arguments))
            results.append(job(shard, *some))
        return results

    def require_access(self, folders: Sequence[bytes]) -> None:
        pass


class OnDask:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise ClusterError(
                "a cluster needs its extra: pip install '.[cluster]' in the cbir checkout"
            ) from None
        self.paths: Sequence[Path] = ()
        self._open = ExitStack()
        try:
            target = self._open.enter_context(_local_cluster()) if address == "local" else address
            client = distributed.Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
            self._client = self._open.enter_context(client)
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

    def map(
        self,
        job: Callable[..., R],
        arguments: Sequence[tuple[Any, ...]],
        name: str = "",
        progress: Progress = silent,
    ) -> list[R]:
        import distributed

        futures = []
        try:
            workers = self._workers()
            each = math.ceil(len(self.paths) / len(workers))
            for place, (path, some) in enumerate(zip(self.paths, arguments, strict=True)):
                # A search goes where its shard is warm. Any other job goes to whoever is free.
                home = (
                    {}
                    if name
                    else {"workers": [workers[place % len(workers)]], "allow_other_workers": True}
                )
                sealed = pickle.dumps((job, some))  # or Dask would search every list for futures
                futures.append(
                    self._client.submit(_on_worker, path, each, sealed, pure=False, **home)
                )
            while waiting := [future for future in futures if not future.done()]:
                progress(name, len(futures) - len(waiting), len(futures))
                try:
                    with self._client.as_current():
                        distributed.wait(waiting, 1, "FIRST_COMPLETED")
                except TimeoutError:
                    self._workers()
            results: list[R] = self._client.gather(futures)
        except distributed.KilledWorker as error:
            raise ClusterError(
                "workers keep dying on one shard; they may be out of memory"
            ) from error
        except (OSError, CancelledError) as error:
            raise ClusterError(f"the cluster could not finish: {error}") from error
        finally:
            with suppress(Exception):  # the scheduler may be what has failed
                self._client.cancel([future for future in futures if not future.done()])
        return results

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


_warm: dict[Path, tuple[int, Library]] = {}
_opening = threading.Lock()


def _on_worker(path: Path, shards_each: int, sealed: bytes) -> Any:
    import distributed

    with _opening:
        inode = path.stat().st_ino
        if path not in _warm or _warm[path][0] != inode:
            limit = distributed.get_worker().memory_manager.memory_limit or DEFAULT_MEMORY
            memory = int(_SHARE_OF_WORKER_MEMORY * limit / shards_each)
            _warm[path] = inode, Library(path, create=False, memory=memory)
        shard = _warm[path][1]._searcher
    shard.reader.warm, shard.jobs = True, 1
    job, arguments = pickle.loads(sealed)
    return job(shard, *arguments)
