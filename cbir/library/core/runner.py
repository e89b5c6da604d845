"""A runner decides only where each shard's part of a job runs: here, or on a cluster."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from cbir.library.core.shard import Shard
from cbir.util.progress import Progress

type Search[Part, Result] = Callable[[Sequence[Shard], Sequence[Part]], Result]
Arguments = Sequence[tuple[Any, ...]]
"""One tuple for each shard."""


class Runner(Protocol):
    """Each method covers every shard, or raises. A job must be safe to repeat."""

    default_jobs: int | None
    """How many images a shard's part works on at once. None is one for each core."""

    def search[Part, Result](
        self, job: Search[Part, Result], parts: Sequence[Part]
    ) -> list[Result]:
        """Call `job` wherever some shards' levels are in memory, with those and their parts."""

    def work[Result](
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

    def search[Part, Result](
        self, job: Search[Part, Result], parts: Sequence[Part]
    ) -> list[Result]:
        return [job(self._shards, parts)]

    def work[Result](
        self, title: str, job: Callable[..., Result], arguments: Arguments, progress: Progress
    ) -> list[Result]:
        pairs = zip(self._shards, arguments, strict=True)
        return [job(shard, *own, progress) for shard, own in pairs]

    def require_access(self, folders: Sequence[bytes]) -> None:
        pass

    def close(self) -> None:
        pass
