"""Read labels from the names of folders."""

import os
from pathlib import Path

from cbir.errors import ArgumentError
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import indexer
from cbir.library.index.walk import is_clutter
from cbir.store.files import File
from cbir.util.paths import PathLike, as_path, spellings
from cbir.util.progress import Progress


def labelled_by_folder(
    shards: ShardSet, folder: PathLike, progress: Progress
) -> list[tuple[File, str]]:
    """Pair each image with the subfolder that it is under, or with `folder` if there are none."""
    root = as_path(spellings(folder)[0])
    inside = indexer.locate(shards, [folder], progress)
    if not all(each.below for each in inside):
        raise ArgumentError(f"{root}: not a folder")
    steps = ((record, as_path(below.lstrip(os.sep.encode())).parts) for record, below in inside)
    labelled = [(record, parts[0]) for record, parts in steps if len(parts) > 1]
    # One walk meets a folder only once, though links may put it in several classes.
    links = _linked_subfolders(root)
    for link, found in zip(links, indexer.refresh(shards, links, progress), strict=True):
        labelled += [(each.record, link.name) for each in found.current]
    return list(dict.fromkeys(labelled)) or [(each.record, root.name) for each in inside]


def _linked_subfolders(root: Path) -> list[Path]:
    try:
        links = [path for path in root.iterdir() if path.is_symlink() and path.is_dir()]
    except OSError:  # it is on a drive that is unplugged
        return []
    return [
        link
        for link in links
        if not is_clutter(os.fsencode(link.name))
        and not root.resolve().is_relative_to(link.resolve())
    ]
