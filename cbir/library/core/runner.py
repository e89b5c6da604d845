"""A runner decides only where each shard's part of a job runs: here, or on a cluster."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from cbir.library.core.shard import Shard
from cbir.util.progress import Progress

Result = TypeVar("Result")
Arguments = Sequence[tuple[Any, ...]]
"""One tuple for each shard."""


class Runner(Protocol):
    """Each method gives a result for every shard, or raises. A job must be safe to repeat."""

    default_jobs: int | None
    """How many images a shard's part works on at once. None is one for each core."""

    def search(self, job: Callable[..., Result], arguments: Arguments) -> list[Result]:
        """Call `job(shard, *arguments)` wherever that shard's levels are in memory."""

    def work(
        self, title: str, job: Callable[..., Result], arguments: Arguments, progress: Progress
    ) -> list[Result]:
        """Call `job(shard, *arguments, progress)`, which takes long, wherever there is room."""

    def require_access(self, folders: Sequence[bytes]) -> None:
        """Refuse folders that the jobs could not read."""

    def close(self) -> None: ...


class Here:
    default_jobs: int | None = None

    def __init__(self, shards: Sequence[Shard]) -> None:
        self._shards = shards

    def search(self, job: Callable[..., Result], arguments: Arguments) -> list[Result]:
        return [job(shard, *own) for shard, own in zip(self._shards, arguments, strict=True)]

    def work(
        self, title: str, job: Callable[..., Result], arguments: Arguments, progress: Progress
    ) -> list[Result]:
        return self.search(job, [(*own, progress) for own in arguments])

    def require_access(self, folders: Sequence[bytes]) -> None:
        pass

    def close(self) -> None:
        pass
