"""`Shards`: a `Library` of several files."""

from pathlib import Path

from cbir.errors import ArgumentError
from cbir.library.cluster import layout
from cbir.library.core.shard_set import ShardSet
from cbir.library.core.warm_up import DEFAULT_MEMORY
from cbir.library.library import Library
from cbir.library.results import Problem
from cbir.util.paths import PathLike, as_path, real
from cbir.util.progress import Progress, silent


class Shards(Library):
    """Libraries that answer exactly as one library holding all their images would.

    It has every method of `Library`, but those for duplicates and reports refuse several shards.

    Args:
        places: Library files, or folders of them.
        cluster: A Dask scheduler's address, or `"local"` to start one on this machine.
        create: Make this many shards in the one folder given, unless they are there.
        pyramid: The chain of levels for new shards.
        memory: How many bytes this process may keep, for all shards together.

    Example:
        with cbir.Shards("shards/", create=16) as shards:
            shards.index("/mnt/archive")
    """

    def __init__(
        self,
        *places: PathLike,
        cluster: str | None = None,
        create: int | None = None,
        pyramid: str | None = None,
        memory: int = DEFAULT_MEMORY,
    ) -> None:
        paths = _library_files(places, create)
        runner = None
        if cluster:
            from cbir.library.cluster.dask import OnDask

            runner = OnDask(cluster, paths)
        self._shards = ShardSet(paths, memory, create=bool(create), pyramid=pyramid, runner=runner)
        try:
            self._shards.runner.require_access(())
        except BaseException:
            self.close()
            raise

    @property
    def paths(self) -> list[Path]:
        """Each shard's file, which is an ordinary library."""
        return [shard.database.path for shard in self._shards]


def salvage(*places: PathLike, progress: Progress = silent) -> list[Problem]:
    """Do as `check(repair=True)` does, for libraries that are too damaged to open.

    Args:
        places: Library files, or folders of them. Those that open are left alone.
        progress: Called with a job's name, the steps done, and the steps in all.

    Example:
        for problem in cbir.salvage("photos.db"):
            print(problem.description)
    """
    from cbir.library.index import indexer
    from cbir.library.upkeep.salvage import salvage_if_unopenable

    paths = _library_files(places, None)
    problems = [problem for path in paths for problem in salvage_if_unopenable(path, progress)]
    if problems:
        with Shards(*places) as shards:
            problems += shards.check(repair=True, progress=progress)
            indexer.catch_up(shards._shards, progress)  # no check can miss a file's lost record
    return problems


def _library_files(places: tuple[PathLike, ...], create: int | None) -> list[Path]:
    if not places:
        raise ArgumentError("name at least one library, or a folder of shards")
    named = [as_path(real(place)) for place in places]
    if create is None:
        return layout.existing(named)
    paths = layout.to_create(named, create)
    # Finishing an interrupted creation is fine; replacing a shard that was lost is not.
    if not all(map(Path.exists, paths)) and any(map(_is_in_use, paths)):
        layout.existing(named)
    return paths


def _is_in_use(path: Path) -> bool:
    if not path.exists():
        return False
    with Library(path) as library:
        return bool(library.info().folders)
