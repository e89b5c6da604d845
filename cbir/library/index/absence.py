"""Tell files that were deleted from files that are only out of reach."""

import os
from collections.abc import Collection, Iterable
from functools import cache

from cbir.library.index.walk import Walk, is_clutter
from cbir.store.files import File
from cbir.util.paths import is_within, lineage


def looks_unplugged(folder: bytes) -> bool:
    """A drive that is not mounted leaves no folder, or an empty one."""
    try:
        with os.scandir(folder) as listing:
            return all(is_clutter(entry.name) for entry in listing)
    except FileNotFoundError, NotADirectoryError:
        return True
    except OSError:
        return False  # the walk reports it as unreadable


def unplugged_folders(roots: Collection[bytes], known: Collection[bytes]) -> set[bytes]:
    """Return those of `roots`, and of the `known` folders inside them, that look unplugged."""
    # A folder that was indexed by name may be a mount point; deleted, it goes with its parent.
    inside = (folder for folder in known if is_within(folder, roots) and os.path.isdir(folder))
    return set(filter(looks_unplugged, {*roots, *inside}))


def sort_out(
    records: Iterable[File], found: Walk, unplugged: set[bytes]
) -> tuple[list[File], set[bytes]]:
    """Return the records whose files are really gone, and the folders that are offline."""
    records = list(records)
    # Device numbers can change at a reboot: a volume is there if any of its files is.
    mounted = {_device(file) for file in records if file.path in found.files}
    nearest_folder = cache(_nearest_folder)
    gone, offline = [], set()
    for file in records:
        if file.path in found.files or file.path in found.raw_skipped:
            continue
        above = set(lineage(file.path))
        if above & unplugged:
            offline |= above & unplugged
        elif above & found.excluded:
            gone.append(file)
        elif not above & found.unreadable.keys():
            folder, device = nearest_folder(os.path.dirname(file.path))
            if _device(file) in (None, device, *mounted) or file.symlink:
                gone.append(file)
            else:
                offline.add(folder)
        elif file.symlink and not os.path.exists(file.path) and _device(file) in mounted:
            gone.append(file)
    return gone, offline


def _device(file: File) -> str | None:
    return file.inode and file.inode.partition(":")[0]


def _nearest_folder(path: bytes) -> tuple[bytes, str]:
    folder = next(filter(os.path.isdir, lineage(path)), None)
    return (folder, str(os.stat(folder).st_dev)) if folder else (path, "")
