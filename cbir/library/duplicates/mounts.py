"""Tell a copy of a file from the file itself, seen through a second mount.

An overlay, a union or a share that is mounted twice gives one file other device and inode
numbers. It passes on the name and the times. `cp -p` and rsync keep the name and the modification
time too, but no program can set the change time, so a real copy has a later one.
"""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from cbir.library.duplicates.companions import comparable_name

_MOUNT_TABLE = Path("/proc/self/mountinfo")
# Other FUSE file systems, such as sshfs and rclone, may make a change time up.
_PASS_ON_CHANGE_TIMES = ("fuse.mergerfs", "fuse.unionfs", "fuse.fuse-overlayfs", "fuse.shfs")
_SECOND = 10**9
# The steps in which file systems and protocols give times, in nanoseconds, from FAT's to SMB's.
_CLOCK_STEPS = (2 * _SECOND, _SECOND, 10**7, 10**6, 1000, 100, 1)


class StayingFiles:
    """Files that must outlive a deletion, under whatever name it reaches them."""

    def __init__(self) -> None:
        self._entries: set[tuple[int, int, bytes]] = set()
        self._by_name: dict[tuple[bytes, str], dict[int, list[os.stat_result]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def add(self, path: bytes, digest: bytes) -> None:
        real = os.path.realpath(path)
        status = os.stat(real)
        self._entries.add(_entry(real))
        self._by_name[digest, comparable_name(real)][status.st_dev].append(status)

    def may_include(self, path: bytes, digest: bytes) -> bool:
        """Say whether `path` may be one of these files under another name."""
        real = os.path.realpath(path)
        status = os.stat(real)
        if _entry(real) in self._entries:
            return True
        namesakes = self._by_name.get((digest, comparable_name(real)), {})
        for device, others in namesakes.items():
            if device == status.st_dev and status.st_ino:
                continue  # on one device, the inode numbers have settled it
            if any(self._look_alike(status, other) for other in others):
                return True
        return False

    def _look_alike(self, one: os.stat_result, other: os.stat_result) -> bool:
        if not _same_time(one.st_mtime_ns, other.st_mtime_ns):
            return False
        if self._lacks_change_time(one) or self._lacks_change_time(other):
            return True
        return _same_time(one.st_ctime_ns, other.st_ctime_ns)

    def _lacks_change_time(self, status: os.stat_result) -> bool:
        return status.st_ctime_ns <= status.st_mtime_ns and status.st_dev in self._doubtful_devices

    @cached_property
    def _doubtful_devices(self) -> set[int]:
        """The devices whose file systems may make change times up."""
        if not _MOUNT_TABLE.exists():
            return set()
        devices = set()
        for line in _MOUNT_TABLE.read_bytes().splitlines():
            mount, _, source = os.fsdecode(line).partition(" - ")
            kind = source.split()[0]
            if kind.partition(".")[0] == "fuse" and not kind.startswith(_PASS_ON_CHANGE_TIMES):
                major, minor = mount.split()[2].split(":")
                devices.add(os.makedev(int(major), int(minor)))
        return devices


def _entry(path: bytes) -> tuple[int, int, bytes]:
    """Identify what `rm` removes: a name in a folder. A hard link is another entry."""
    folder = os.stat(os.path.dirname(path))
    # Without inode numbers, only the whole path tells folders apart.
    name = os.path.basename(path) if folder.st_ino else path
    return folder.st_dev, folder.st_ino, name


def _same_time(one: int, other: int) -> bool:
    """Compare two times as finely as the coarser of them was given."""
    step = next(step for step in _CLOCK_STEPS if one % step == 0 or other % step == 0)
    return abs(one - other) < step
