"""Group files around the one to keep. Every member is verified against that one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from cbir.errors import ArgumentError
from cbir.library.core.shard import Shard
from cbir.library.core.shard_set import ShardSet
from cbir.library.duplicates.changes import describe
from cbir.library.duplicates.deletion import Candidate, Candidates
from cbir.library.duplicates.keeper import Judge, Reason, is_fleeting, standing
from cbir.library.duplicates.results import Duplicates, Strictness
from cbir.library.duplicates.scanning import save_verdicts, scanned
from cbir.library.index import indexer
from cbir.matching.copy_pair import CopyPair
from cbir.matching.finder import CopyFinder
from cbir.store import Connection, copy_pairs, files, filters, pictures
from cbir.store.files import File
from cbir.store.schema import State
from cbir.util.paths import PathLike, as_path, is_under, real
from cbir.util.progress import Progress

Members = list[tuple[File, CopyPair | None]]
_MOST_CHALLENGES = 3


def find_duplicates(
    shards: ShardSet,
    strictness: Strictness,
    within: PathLike | None,
    against: PathLike | None,
    progress: Progress,
) -> Duplicates:
    shard = shards.only("`duplicates`")
    if strictness not in get_args(Strictness):
        raise ArgumentError(f"strictness must be one of {', '.join(get_args(Strictness))}")
    if within is not None and against is not None and real(within) == real(against):
        raise ArgumentError("a folder cannot be compared against itself")
    folders = [folder for folder in (within, against) if folder is not None]
    indexer.refresh_if_writable(shards, folders, progress)
    with shards.reading() as connections:
        connections.indexed(folders)
        records = files.in_state(connections[0], State.PRESENT, State.LINK)
        keepers, listed = _roles(connections[0], within, against)
        dismissed = copy_pairs.dismissed(connections[0])
    finder = None if strictness == "identical" else scanned(shard, progress)
    # Grouping compares more pairs, whose verdicts may change the groups. It goes on until there
    # are no new ones, or the next run would start from them and give another answer.
    while True:
        grouper = _Grouper(shard, keepers, listed, dismissed, finder, strictness == "similar")
        groups = list(grouper.groups(progress))
        if not (finder and finder.fresh):
            break
        save_verdicts(shard, finder)
    groups.sort(key=_most_space_first)
    return Duplicates(groups, records, None if against is None else real(against))


def dismiss(shards: ShardSet, paths: Sequence[PathLike], undo: bool, progress: Progress) -> None:
    shard = shards.only("`distinct`")
    named = {each.record for each in indexer.locate(shards, paths, progress)}
    counts = Counter(file.picture_id for file in named)
    if not undo and len(named) < 2:
        raise ArgumentError("name at least two files that are not duplicates of each other")
    with shard.database.writing() as connection:
        if undo:
            copy_pairs.restore(connection, counts)
        else:
            copy_pairs.dismiss(connection, counts)


def _most_space_first(group: Candidates) -> tuple[int, Path]:
    return -sum(copy.file.size for copy in group.copies), as_path(group.keeper.path)


def _roles(
    connection: Connection, within: PathLike | None, against: PathLike | None
) -> tuple[list[File], list[File]]:
    """Return the files that may be kept, and those that may be listed as copies."""
    listed = filters.records(connection, filters.in_folder(within))
    if against is None:
        return listed, listed
    keepers = filters.records(connection, filters.in_folder(against))
    # Where one folder contains the other, the inner one's files are its own.
    if within is not None and is_under(real(within), real(against)):
        return _other_than(keepers, listed), listed
    return keepers, _other_than(listed, keepers)


def _other_than(records: list[File], others: list[File]) -> list[File]:
    """Leave out the files of `others`, under any name: several names are never duplicates."""
    taken = {(file.inode or file.id, file.digest) for file in others}
    return [file for file in records if (file.inode or file.id, file.digest) not in taken]


class _Grouper:
    def __init__(
        self,
        shard: Shard,
        keepers: list[File],
        listed: list[File],
        dismissed: list[tuple[int, int, bool]],
        finder: CopyFinder | None,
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
            for (a, b), pair in finder.verdicts.items():
                if a != b and self.accepts(pair):
                    self.neighbours[a].append(b)
                    self.neighbours[b].append(a)
            with shard.database.reading() as connection:
                digests = pictures.digests(connection, list(self.neighbours))
        self.judge = Judge(digests)

    def accepts(self, pair: CopyPair | None) -> bool:
        return pair is not None and (pair.copy or self.similar)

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
                for file, pair in members
                if file.id in self.may_keep
                and file.id not in tried
                and not self.judge.verdict(keeper, file, pair).first_wins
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
            (pair,) = self.finder.between(home, [home])
            members += [(file, pair) for file in others if pair]
        seen, taken, frontier = {home}, set(self.apart.get(home, ())), [home]
        while frontier := sorted({b for a in frontier for b in self.neighbours.get(a, ())} - seen):
            seen.update(frontier)
            found = zip(frontier, self.finder.between(home, frontier), strict=True)
            frontier = []
            for picture, pair in found:
                if self.accepts(pair):
                    frontier.append(picture)
                    if self.free.get(picture) and not taken & self.apart.get(picture, set()):
                        taken |= self.apart.get(picture, set())
                        held = sorted(self.free[picture].values(), key=standing)
                        members += [
                            (file, pair) for file in held[: 1 if picture in self.lone else None]
                        ]
        return members

    def group(self, keeper: File, members: Members) -> Candidates:
        copies, reasons = [], []
        for file, pair in sorted(members, key=lambda member: member[0].path):
            verdict = self.judge.verdict(keeper, file, pair)
            if verdict.first_wins:
                reasons.append(verdict.reason)
            same_pixels = self.judge.same_pixels(keeper, file)
            change = describe(pair, keeper, file, same_pixels) if pair else "identical"
            quality = self.judge.on_quality(keeper, file, pair)
            copies.append(Candidate(file, change, better=bool(quality and not quality.first_wins)))
        reason = ", ".join(dict.fromkeys(reasons)) or Reason.ALREADY_THERE.value
        return Candidates(keeper, reason, copies)
