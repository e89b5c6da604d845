"""What `index` is asked to do, and what it finds on disk."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cbir.errors import ArgumentError
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import DEFAULT_TIMEOUT
from cbir.library.index.absence import unplugged_folders
from cbir.library.index.walk import Excludes, Walk, folded, holding_folder, walk
from cbir.store import folders
from cbir.util.paths import as_path, outermost, require_folder
from cbir.util.progress import Progress


@dataclass(frozen=True)
class Options:
    exclude: Sequence[bytes] = ()
    include: Sequence[bytes] = ()
    retry: bool = False
    jobs: int | None = None
    timeout: float = DEFAULT_TIMEOUT

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise ArgumentError(f"jobs must be at least 1, not {self.jobs}")
        if any(not glob.strip(b"./") for glob in self.exclude):
            raise ArgumentError("a glob to exclude needs a name in it, such as '*.gif'")
        if not 0 < self.timeout < math.inf:
            raise ArgumentError(f"the timeout must be above 0 seconds, not {self.timeout}")

    decode_whole: frozenset[bytes] = frozenset()
    """New files that are not to be read from their previews."""


class Survey(NamedTuple):
    """What is on disk."""

    roots: Collection[bytes]
    """The folders and files that were looked at."""
    unplugged: set[bytes]
    found: Walk


def folders_to_index(shards: ShardSet, requested: Sequence[bytes]) -> list[bytes]:
    """Return the `requested`, or else the known ones. Refuse any that cannot be indexed."""
    with shards.reading() as connections:
        known = connections.known_folders()
    if not requested and not known:
        raise ArgumentError("the library has no folders yet; name one to index")
    for folder in set(requested) - known:
        require_folder(folder)
        if holding := holding_folder(folder):
            raise ArgumentError(
                f"{as_path(holding)} holds duplicates that were moved out, and is never indexed. "
                "`cbir restore` puts them back."
            )
    return sorted(requested or known)


def survey(
    shards: ShardSet, requested: Sequence[bytes], options: Options, progress: Progress
) -> Survey:
    """Remember the folders and excludes, and walk those folders, or else all the known ones."""
    included = set(map(folded, options.include))
    with shards.writing() as connections:
        for connection in connections:
            folders.folders.add(connection, requested)
            folders.excludes.add(connection, options.exclude)
            globs = folders.excludes.all(connection)
            folders.excludes.remove(connection, (g for g in globs if folded(g) in included))
        known, excludes = connections.known_folders(), Excludes(connections.excludes())
    roots = outermost(requested or known)
    unplugged = unplugged_folders(roots, known)
    mounted = [root for root in roots if root not in unplugged]
    return Survey(roots, unplugged, walk(mounted, excludes, progress))
