"""Find a library's duplicates: scan, confirm, and group until no verdict is lacking."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args

from cbir.errors import ArgumentError
from cbir.library.core.shard import Shard
from cbir.library.core.shard_set import ShardSet
from cbir.library.duplicates.confirming import Confirmer
from cbir.library.duplicates.decisions import Separations, by_picture
from cbir.library.duplicates.deletion import Candidates
from cbir.library.duplicates.grouping import Grouper, Rules
from cbir.library.duplicates.keeper import Judge, Wishes
from cbir.library.duplicates.results import Duplicates, Strictness
from cbir.library.duplicates.scanning import save_verdicts, scanned
from cbir.library.index import indexer
from cbir.matching.finder import Pair, key
from cbir.store import Connection, copy_pairs, files, filters, pictures
from cbir.store.files import File
from cbir.store.filters import Filter
from cbir.store.schema import State
from cbir.util.paths import PathLike, as_path, is_under, real, spellings
from cbir.util.processes import Workers
from cbir.util.progress import Progress, tracked


class Folders(NamedTuple):
    within: PathLike | None
    against: PathLike | None
    preferred: Sequence[PathLike]


def find_duplicates(
    shards: ShardSet, strictness: Strictness, where: Folders, wanted: Filter, progress: Progress
) -> Duplicates:
    shard, (within, against, preferred) = shards.only("`duplicates`"), where
    if strictness not in get_args(Strictness):
        raise ArgumentError(f"strictness must be one of {', '.join(get_args(Strictness))}")
    if within is not None and against is not None and real(within) == real(against):
        raise ArgumentError("a folder cannot be compared against itself")
    folders = [folder for folder in (within, against, *preferred) if folder is not None]
    indexer.refresh_if_writable(shards, folders, progress)
    with shards.reading() as connections:
        connections.indexed(folders)
        connection = connections[0]
        records = files.in_state(connection, State.PRESENT, State.LINK)
        keepers, listed = _roles(connection, wanted, within, against)
        separations = Separations(copy_pairs.dismissed(connection))
        wishes = Wishes(copy_pairs.chosen_keepers(connection), list(map(spellings, preferred)))
    in_scope = {file.id: file for file in (*keepers, *listed)}
    held = by_picture(file for file in in_scope.values() if file.id not in separations.exempt)
    may_keep, may_list = ({file.id for file in each} for each in (keepers, listed))
    rules = Rules(may_keep, may_list, separations, Judge({}, wishes), None, False, {})
    if strictness == "identical":
        groups = [g for own in held.values() if len(own) > 1 for g in Grouper(rules, own).groups()]
    else:
        with Workers() as workers:
            search = _Search(shard, held, workers, progress)
            groups = search.groups(replace(rules, similar=strictness == "similar"))
    groups.sort(key=_most_space_first)
    return Duplicates(groups, records, None if against is None else real(against))


class _Search:
    def __init__(
        self, shard: Shard, held: dict[int, list[File]], workers: Workers, progress: Progress
    ) -> None:
        self._shard, self._held, self._progress = shard, held, progress
        self._finder = scanned(shard, workers, progress)
        self._confirmer = Confirmer(self._finder, held, shard.pyramid.top, workers, progress)

    def groups(self, rules: Rules) -> list[Candidates]:
        """Grouping asks for more verdicts, which may change the groups.

        It goes on until a family needs no more, or the next run would give another answer.
        """
        finder, confirmer, found = self._finder, self._confirmer, []
        confirmer.confirm_scanned()
        neighbours: dict[int, list[int]] = defaultdict(list)
        self._link(neighbours, list(finder.verdicts), rules.similar)
        with self._shard.database.reading() as connection:
            judge = Judge(pictures.digests(connection, list(neighbours)), rules.judge.wishes)
        rules = replace(rules, judge=judge, finder=finder, neighbours=neighbours)
        unsettled = self._families(rules.similar)
        while unsettled:
            wanted: list[Pair] = []
            families, unsettled = unsettled, []
            for family in tracked(families, len(families), "Grouping", self._progress):
                groups = list((grouper := Grouper(rules, family)).groups())
                due = [pair for pair in grouper.used if confirmer.is_due(*pair)]
                if grouper.unknown or due:
                    wanted += grouper.unknown + due
                    unsettled.append(family)
                else:
                    found += groups
            finder.compare(wanted, self._progress)
            confirmer.confirm(wanted)
            self._link(neighbours, wanted, rules.similar)
            if finder.fresh:
                save_verdicts(self._shard, finder)
        if finder.fresh:
            save_verdicts(self._shard, finder)
        return found

    def _link(self, neighbours: dict[int, list[int]], pairs: list[Pair], similar: bool) -> None:
        """Bring `neighbours` up to date with the verdicts on these pairs."""
        for first, second in pairs:
            verdict = self._finder.verdicts.get(key(first, second))
            if verdict and (verdict.copy or similar) and first != second:
                neighbours[first].append(second)
                neighbours[second].append(first)

    def _families(self, similar: bool) -> list[list[File]]:
        """Return the files of each set of pictures that are joined, if there are several."""
        families = self._finder.families(lambda pair: pair.copy or similar).around(self._held)
        found = (
            [file for each in family for file in self._held.get(each, ())] for family in families
        )
        return [family for family in found if len(family) > 1]


def _most_space_first(group: Candidates) -> tuple[int, Path]:
    """The order does not depend on the keeper, so a group stays put when another is chosen."""
    records = [group.keeper, *(copy.file for copy in group.copies)]
    sizes = [file.size for file in records]
    return max(sizes) - sum(sizes), as_path(min(file.path for file in records))


def _roles(
    connection: Connection, wanted: Filter, within: PathLike | None, against: PathLike | None
) -> tuple[list[File], list[File]]:
    """Return the files that may be kept, and those that may be listed as copies."""
    listed = filters.records(connection, wanted)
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
