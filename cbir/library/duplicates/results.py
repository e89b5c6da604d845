"""What a search for duplicates returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cbir.library.duplicates.deletion import Candidates, DeletionList, decide
from cbir.library.notebook import as_html
from cbir.store.files import File
from cbir.util.paths import as_path
from cbir.util.progress import Progress, silent

Strictness = Literal["identical", "copies", "similar"]


@dataclass(frozen=True)
class Copy:
    """A file in a group, and what was done to the keeper to make it."""

    path: Path
    change: str
    size: int
    id: int
    confirmed: bool = True
    """False if only the stored images could be compared, as when the originals are offline."""


@dataclass(frozen=True)
class Group:
    """The file to keep, the reason for keeping that one, and its copies."""

    keep: Path
    reason: str
    copies: list[Copy]
    keep_id: int


class Duplicates(list[Group]):
    """A list of groups, with the most space to be won first."""

    def __init__(
        self, groups: Sequence[Candidates], records: Sequence[File], against: bytes | None
    ) -> None:
        super().__init__(map(_group, groups))
        self._candidates = {copy.file.id: copy for group in groups for copy in group.copies}
        self._records = {file.id: file for file in records}
        self._against = against

    def _repr_html_(self) -> str:
        shown = [
            each
            for group in self
            for each in ((group.keep, "keep"), *((copy.path, copy.change) for copy in group.copies))
        ]
        return as_html(shown, len(shown))

    @property
    def size(self) -> int:
        """The bytes that all the copies take together."""
        return sum(copy.size for group in self for copy in group.copies)

    def deletion_list(self, progress: Progress = silent) -> DeletionList:
        """Check the copies on disk, and return those that can go and why the others cannot.

        Each call reads every listed file and its keeper. Groups and copies that the caller has
        taken out of this list are left alone.
        """
        groups = [
            Candidates(
                self._records[group.keep_id],
                group.reason,
                [self._candidates[copy.id] for copy in group.copies],
            )
            for group in self
        ]
        return decide(groups, list(self._records.values()), self._against, progress)

    def surplus(self) -> list[Path]:
        """Return the paths on the `deletion_list`: all can be deleted without losing anything."""
        return [each.path for each in self.deletion_list().listed]


def _group(found: Candidates) -> Group:
    copies = [
        Copy(as_path(file.path), change, file.size, file.id or 0, confirmed)
        for file, change, _, confirmed in found.copies
    ]
    return Group(as_path(found.keeper.path), found.reason, copies, found.keeper.id or 0)
