"""Group files around the one to keep. Every member is verified against that one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from cbir.errors import ArgumentError
from cbir.library.duplicates.changes import describe
from cbir.library.duplicates.deletion import Candidate, Candidates
from cbir.library.duplicates.finder import Finder
from cbir.library.duplicates.keeper import Judge, Reason, is_fleeting, standing
from cbir.library.duplicates.results import Duplicates, Strictness
from cbir.library.query.searcher import Searcher
from cbir.matching.copy_pair import CopyPair
from cbir.store import copy_pairs, files, pictures
from cbir.store.database import Database
from cbir.store.files import File
from cbir.store.schema import State
from cbir.store.shard_connections import ShardConnections
from cbir.util.paths import as_path, is_under
from cbir.util.progress import Progress

Members = list[tuple[File, CopyPair | None]]
_MOST_CHALLENGES = 3


def find_duplicates(
    searcher: Searcher,
    strictness: Strictness,
    within: bytes | None,
    against: bytes | None,
    progress: Progress,
) -> Duplicates:
    if strictness not in get_args(Strictness):
        raise ArgumentError(f"strictness must be one of {', '.join(get_args(Strictness))}")
    if against and within == against:
        raise ArgumentError("a folder cannot be compared against itself")
    with searcher.database.reading() as connection:
        ShardConnections([searcher.database], [connection]).indexed(
            [as_path(folder) for folder in (within, against) if folder]
        )
        records = files.in_state(connection, State.PRESENT, State.LINK)
        dismissed = copy_pairs.dismissed(connection)
        finder = None if strictness == "identical" else Finder(searcher, progress)
    keepers, listed = _roles(records, within, against)
    # Grouping compares more pairs, whose links may change the groups. It goes on until there
    # are no new ones, or the next run would start from them and give another answer.
    while True:
        grouper = _Grouper(keepers, listed, dismissed, finder, strictness == "similar")
        groups = list(grouper.groups(progress))
        if not (finder and finder.save()):
            break
    groups.sort(key=_most_space_first)
    return Duplicates(groups, records, against)


def dismiss(database: Database, records: Sequence[File], undo: bool) -> None:
    with database.writing() as connection:
        named = {file.id: file for file in records}.values()
        counts = Counter(file.picture_id for file in named)
        if undo:
            copy_pairs.restore(connection, counts)
        elif len(named) < 2:
            raise ArgumentError("name at least two files that are not duplicates of each other")
        else:
            copy_pairs.dismiss(connection, counts)


def _most_space_first(group: Candidates) -> tuple[int, Path]:
    return -sum(copy.file.size for copy in group.copies), as_path(group.keeper.path)


def _roles(
    records: list[File], within: bytes | None, against: bytes | None
) -> tuple[list[File], list[File]]:
    """Return the files that may be kept, and those that may be listed as copies."""

    def inside(folder: bytes | None, other: bytes | None) -> Iterator[File]:
        # Where one folder contains the other, the inner one's files are its own.
        inner = other if other and (not folder or is_under(other, folder)) else None
        for file in sorted(records, key=lambda file: file.state != State.PRESENT):
            if (not folder or is_under(file.path, folder)) and not (
                inner and is_under(file.path, inner)
            ):
                yield file

    seen: set[object] = set()

    def distinct(found: Iterator[File]) -> list[File]:
        """Several names for one file are never duplicates."""
        kept = []
        for file in found:
            if (identity := (file.inode or file.id, file.digest)) not in seen:
                seen.add(identity)
                kept.append(file)
        return kept

    if against is None:
        return (everything := distinct(inside(within, None))), everything
    return distinct(inside(against, within)), distinct(inside(within, against))


class _Grouper:
    def __init__(
        self,
        keepers: list[File],
        listed: list[File],
        dismissed: list[tuple[int, int, bool]],
        finder: Finder | None,
        similar: bool,
    ) -> None:
        self.keepers = sorted(keepers, key=standing)
        self.may_keep = {file.id for file in keepers}
        self.may_list = {file.id for file in listed}
        self.finder = finder
        self.similar = similar
        self.free: dict[int, dict[int | None, File]] = defaultdict(dict)
        for file in (*keepers, *listed):
            self.free[file.picture_id][file.id] = file
        self.apart: dict[int, set[int]] = defaultdict(set)
        for number, picture, _ in dismissed:
            self.apart[picture].add(number)
        self.lone = {picture for _, picture, repeated in dismissed if repeated}
        self.neighbours: dict[int, list[int]] = defaultdict(list)
        digests: dict[int, bytes] = {}
        if finder:
            finder.scan()
            for (a, b), link in finder.links.items():
                if a != b and self.accepts(link):
                    self.neighbours[a].append(b)
                    self.neighbours[b].append(a)
            with finder.searcher.database.reading() as connection:
                digests = pictures.digests(connection, list(self.neighbours))
        self.judge = Judge(digests)

    def accepts(self, link: CopyPair | None) -> bool:
        return link is not None and (link.copy or self.similar)

    def groups(self, progress: Progress) -> Iterator[Candidates]:
        for done, first in enumerate(self.keepers):
            progress("Grouping", done, len(self.keepers))
            # A better keeper may take over, and leave this one to be tried again.
            while first.id in self.free[first.picture_id]:
                keeper, members = self.best_around(first)
                if is_fleeting(keeper.path):
                    # What is about to be cleared away is no keeper for a file that is not.
                    members = [member for member in members if is_fleeting(member[0].path)]
                for file in (keeper, *(file for file, _ in members)):
                    del self.free[file.picture_id][file.id]
                if listed := [member for member in members if member[0].id in self.may_list]:
                    yield self.group(keeper, listed)

    def best_around(self, keeper: File) -> tuple[File, Members]:
        members, tried = self.members(keeper), {keeper.id}
        for _ in range(_MOST_CHALLENGES):
            better = [
                file
                for file, link in members
                if file.id in self.may_keep
                and file.id not in tried
                and not self.judge.verdict(keeper, file, link).first_wins
            ]
            if not better:
                break
            keeper = min(better, key=standing)
            members = self.members(keeper)
            tried.add(keeper.id)
        return keeper, members

    def members(self, keeper: File) -> Members:
        """Spread out from the keeper, but only through pictures that are copies of the keeper."""
        home = keeper.picture_id
        twins = (
            [] if home in self.lone else [f for f in self.free[home].values() if f is not keeper]
        )
        members: Members = [(file, None) for file in twins if file.digest == keeper.digest]
        if not self.finder:
            return members
        # Equal pixels make a copy only if there is something in them: all black frames are equal.
        if others := [file for file in twins if file.digest != keeper.digest]:
            (link,) = self.finder.between(home, [home])
            members += [(file, link) for file in others if link]
        seen, taken, frontier = {home}, set(self.apart.get(home, ())), [home]
        while frontier := sorted({b for a in frontier for b in self.neighbours.get(a, ())} - seen):
            seen.update(frontier)
            found = zip(frontier, self.finder.between(home, frontier), strict=True)
            frontier = []
            for picture, link in found:
                if self.accepts(link):
                    frontier.append(picture)
                    if self.free.get(picture) and not taken & self.apart.get(picture, set()):
                        taken |= self.apart.get(picture, set())
                        held = sorted(self.free[picture].values(), key=standing)
                        members += [
                            (file, link) for file in held[: 1 if picture in self.lone else None]
                        ]
        return members

    def group(self, keeper: File, members: Members) -> Candidates:
        copies, reasons = [], []
        for file, link in sorted(members, key=lambda member: member[0].path):
            verdict = self.judge.verdict(keeper, file, link)
            if verdict.first_wins:
                reasons.append(verdict.reason)
            same_pixels = self.judge.same_pixels(keeper, file)
            change = describe(link, keeper, file, same_pixels) if link else "identical"
            quality = self.judge.on_quality(keeper, file, link)
            copies.append(Candidate(file, change, better=bool(quality and not quality.first_wins)))
        reason = ", ".join(dict.fromkeys(reasons)) or Reason.ALREADY_THERE.value
        return Candidates(keeper, reason, copies)
