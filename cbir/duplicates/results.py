"""What a search for duplicates returns, and which of the files are safe to delete."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cbir.imaging.formats import RAW_SUFFIXES
from cbir.ingest.walk import is_unchanged
from cbir.paths import as_path, is_under
from cbir.store.files import File

Strictness = Literal["identical", "copies", "similar"]


@dataclass(frozen=True)
class Copy:
    path: Path
    change: str
    size: int
    id: int


@dataclass(frozen=True)
class Group:
    keep: Path
    reason: str
    copies: list[Copy]
    keep_id: int


class Duplicates(list[Group]):
    """A list of groups, with the most space to be won first."""

    COLUMNS = ("keep", "reason", "path", "change", "size")

    def __init__(
        self, groups: Iterable[Group], records: Iterable[File], against: bytes | None
    ) -> None:
        super().__init__(groups)
        self._records = {file.id: file for file in records}
        self._against = against

    @property
    def size(self) -> int:
        return sum(copy.size for group in self for copy in group.copies)

    def rows(self) -> Iterator[tuple[object, ...]]:
        """Yield a row of `COLUMNS` for each copy."""
        return ((g.keep, g.reason, c.path, c.change, c.size) for g in self for c in g.copies)

    def surplus(self) -> list[Path]:
        """Return the copies that could be deleted right now without losing a picture.

        That leaves out any file that has changed since it was indexed, is a link or the target of
        one, is half of a RAW and JPEG pair, lies under `against`, or is the last of its group.
        """
        linked = {os.path.realpath(f.path) for f in self._records.values() if f.symlink}
        return [path for group in self for path in self._surplus_of(group, linked)]

    def _surplus_of(self, group: Group, linked: set[bytes]) -> Iterator[Path]:
        keeper = self._records[group.keep_id]
        members = [keeper, *(self._records[copy.id] for copy in group.copies)]
        intact = [file for file in members if is_unchanged(file)]
        survivor = next((file for file in intact if file.digest == keeper.digest), None)
        if survivor is None:
            return
        for file in intact:
            real = os.path.realpath(file.path)
            if not (
                os.path.samefile(file.path, survivor.path)
                or real in linked
                or (
                    self._against
                    and (is_under(file.path, self._against) or is_under(real, self._against))
                )
                or _is_half_of_a_pair(file, survivor)
            ):
                yield as_path(file.path)


def _is_half_of_a_pair(file: File, survivor: File) -> bool:
    stem = os.path.splitext(file.path)[0]
    if file.format == "RAW":
        # Nothing but the same bytes can stand in for a RAW file.
        return file.digest != survivor.digest or _exists_as(
            stem, (".jpg", ".jpeg", ".heic", ".hif")
        )
    return file.digest != survivor.digest and _exists_as(stem, RAW_SUFFIXES)


def _exists_as(stem: bytes, suffixes: Iterable[str]) -> bool:
    cases = (case for suffix in suffixes for case in (suffix, suffix.upper()))
    return any(os.path.exists(stem + case.encode()) for case in cases)
