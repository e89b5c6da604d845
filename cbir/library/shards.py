"""`Shards`, the public face of several libraries."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from cbir.errors import ArgumentError
from cbir.library.cluster import layout
from cbir.library.cluster.dask import Here, OnDask
from cbir.library.cluster.federation import Federation
from cbir.library.cluster.jobs import on_database
from cbir.library.collection import Collection, globs
from cbir.library.index import DEFAULT_TIMEOUT
from cbir.library.index.indexer import distinct_failures
from cbir.library.index.survey import Options, check_folders
from cbir.library.library import DEFAULT_MEMORY, Library
from cbir.library.query.searcher import require_space
from cbir.library.results import Failure, IndexReport, Info, Problem
from cbir.spaces import SPACES
from cbir.util.paths import PathLike, as_path, real
from cbir.util.progress import Progress, silent


class Shards(Collection):
    """Libraries that answer exactly as one library holding all their images would.

    Args:
        places: Library files, or folders of them.
        cluster: A Dask scheduler's address, or `"local"` to start one on this machine.
        create: Make this many shards in the one folder given, unless they are there.
        pyramid: The chain of levels for new shards.
        memory: How many bytes of levels this process may keep, for all shards together.
    """

    _corpus: Federation

    def __init__(
        self,
        *places: PathLike,
        cluster: str | None = None,
        create: int | None = None,
        pyramid: str | None = None,
        memory: int = DEFAULT_MEMORY,
    ) -> None:
        if not places:
            raise ArgumentError("name at least one library, or a folder of shards")
        named = [as_path(real(place)) for place in places]
        paths = layout.existing(named) if create is None else layout.to_create(named, create)
        with ExitStack() as opened:
            dask = OnDask(cluster) if cluster else None
            if dask:
                opened.callback(dask.close)

            @cache
            def open_shard(path: Path) -> Library:
                share = memory // len(paths)
                return opened.enter_context(
                    Library(path, create=bool(create), pyramid=pyramid, memory=share)
                )

            # Finishing an interrupted creation is fine; replacing a shard that was lost is not.
            if create and any(open_shard(path).info().folders for path in paths if path.exists()):
                layout.existing(named)
            self.libraries = list(map(open_shard, paths))
            searchers = [library._searcher for library in self.libraries]
            self._corpus = Federation(searchers, dask or Here(searchers))
            self.pyramid = self._corpus.pyramid
            if dask:
                dask.paths = paths
                dask.require_access(())
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def index(
        self,
        *folders: PathLike,
        space: str | None = None,
        model: str | None = None,
        exclude: Iterable[str] = (),
        include: Iterable[str] = (),
        retry: bool = False,
        jobs: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        progress: Progress = silent,
    ) -> IndexReport:
        """Like `Library.index`. On a cluster, `jobs` is for each shard, and defaults to one."""
        corpus, requested = self._corpus, list(map(real, folders))
        require_space(space := space or ("semantic" if model else "pixels"))
        jobs = 1 if jobs is None and isinstance(corpus.runner, OnDask) else jobs
        options = Options(globs(exclude), globs(include), retry, jobs, timeout)
        corpus.runner.require_access(requested or [bytes(path) for path in self.info().folders])
        check_folders(corpus.databases, requested)
        if space != "pixels":
            corpus.build(space, progress, model, processes=jobs)
        elsewhere = self._on_workers if isinstance(corpus.runner, OnDask) else None
        report = corpus.indexer.index(requested, options, progress, elsewhere)
        for name in filter(corpus.recipes, SPACES[1:]):
            try:
                corpus.build(name, progress, processes=jobs)
            except ArgumentError as error:
                report.stale_spaces[name] = str(error)
        return report

    def _on_workers(
        self, job: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], progress: Progress
    ) -> list[Any]:
        tasks = [(job, *own) for own in arguments]
        return self._corpus.runner.map(on_database, tasks, "Indexing shards", progress)

    def refit(self, space: str, *, model: str | None = None, progress: Progress = silent) -> None:
        """Give all shards one new scaling, or one new model."""
        require_space(space)
        if space == "pixels" or (model and space != "semantic"):
            raise ArgumentError("pixels are not fitted, and only the semantic space has a model")
        self._corpus.build(space, progress, model, refit=True)

    def info(self) -> Info:
        """Sum the shards' own. A picture that is in several of them counts in each."""
        each = [library.info() for library in self.libraries]
        counts = ("images", "pictures", "missing", "bytes")
        return replace(
            each[0],
            path=Path(os.path.commonpath([info.path for info in each])),
            failures=len(self.failures()),
            folders=sorted({folder for info in each for folder in info.folders}),
            **{name: sum(getattr(info, name) for info in each) for name in counts},  # type: ignore[arg-type]
        )

    def failures(self) -> list[Failure]:
        return distinct_failures([library.failures() for library in self.libraries])


def salvage(*places: PathLike, progress: Progress = silent) -> list[Problem]:
    """Do as `check(repair=True)` does, for libraries that are too damaged to open.

    Args:
        places: Library files, or folders of them.
    """
    from cbir.library.upkeep.salvage import salvage_if_unopenable

    paths = layout.existing([as_path(real(place)) for place in places])
    problems = [problem for path in paths for problem in salvage_if_unopenable(path, progress)]
    if problems:
        with Shards(*places) as shards:
            problems += shards.check(repair=True, progress=progress)
            shards._corpus.indexer.catch_up(progress)
    return problems
