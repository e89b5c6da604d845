"""Group files around the one to keep. Every member is verified against that one."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from cbir.library.duplicates.changes import describe
from cbir.library.duplicates.decisions import Separations
from cbir.library.duplicates.deletion import Candidate, Candidates
from cbir.library.duplicates.keeper import Judge, Reason, is_fleeting
from cbir.matching.copy_pair import CopyPair
from cbir.matching.finder import CopyFinder, Pair, key
from cbir.store.files import File

Members = list[tuple[File, CopyPair | None]]
_MOST_CHALLENGES = 3
# A keeper asks about this many more pictures than it has already. More take fewer rounds to
# settle a group, and waste more comparisons.
_ASKED_AHEAD = 12


@dataclass(frozen=True)
class Rules:
    may_keep: Collection[int | None]
    may_list: Collection[int | None]
    separations: Separations
    judge: Judge
    finder: CopyFinder | None
    similar: bool
    neighbours: Mapping[int, Sequence[int]]
    """The pictures that each is known to be alike to."""


class Grouper:
    """Groups the files of one family. The groups are final only if no pair was left `unknown`."""

    def __init__(self, rules: Rules, files: Iterable[File]) -> None:
        self.unknown: list[Pair] = []
        self.used: list[Pair] = []
        """The pairs on which the groups rest."""
        self._rules, self._judge = rules, rules.judge
        self._files = sorted(files, key=self._judge.standing)
        self._free: dict[int, dict[int | None, File]] = {}
        for file in self._files:
            self._free.setdefault(file.picture_id, {})[file.id] = file

    def groups(self) -> Iterator[Candidates]:
        for first in (file for file in self._files if file.id in self._rules.may_keep):
            # A better keeper may take over, and leave this one to be tried again.
            while first.id in self._free[first.picture_id]:
                keeper, members = self._best_around(first)
                if is_fleeting(keeper.path):
                    # What is about to be cleared away is no keeper for a file that is not.
                    members = [member for member in members if is_fleeting(member[0].path)]
                for file in (keeper, *(file for file, _ in members)):
                    del self._free[file.picture_id][file.id]
                self.used += [(keeper.picture_id, file.picture_id) for file, _ in members]
                listed = [member for member in members if member[0].id in self._rules.may_list]
                if listed and not self.unknown:
                    yield self._group(keeper, listed)

    def _best_around(self, keeper: File) -> tuple[File, Members]:
        members, tried = self._members(keeper), {keeper.id}
        for _ in range(_MOST_CHALLENGES):
            better = [
                file
                for file, pair in members
                if file.id in self._rules.may_keep
                and file.id not in tried
                and (pair or file.digest == keeper.digest)
                and not self._judge.verdict(keeper, file, pair).first_wins
            ]
            if not better:
                break
            keeper = min(better, key=self._judge.standing)
            members = self._members(keeper)
            tried.add(keeper.id)
        return keeper, members

    def _members(self, keeper: File) -> Members:
        home, separations = keeper.picture_id, self._rules.separations
        twins = [file for file in self._free[home].values() if file is not keeper]
        twins = [] if home in separations.lone else twins
        members: Members = [(file, None) for file in twins if file.digest == keeper.digest]
        if not (finder := self._rules.finder):
            return members
        # Equal pixels make a copy only if there is something in them: all black frames are equal.
        if others := [file for file in twins if file.digest != keeper.digest]:
            if not finder.knows(home, home):
                self.unknown.append((home, home))
            members += [(file, pair) for file in others if (pair := finder.between(home, home))]
        taken = separations.marks(home)
        for picture, pair in self._copies_of(home, finder):
            is_free = self._free.get(picture) and not taken & separations.marks(picture)
            if is_free and not (pair and pair.copy and self._is_anothers(picture, home, finder)):
                taken |= separations.marks(picture)
                held = list(self._free[picture].values())
                members += [(f, pair) for f in held[: 1 if picture in separations.lone else None]]
        return members

    def _is_anothers(self, picture: int, home: int, finder: CopyFinder) -> bool:
        """Whether it is nearer to a picture whose original proved to differ from the keeper's."""
        own = finder.verdicts[key(home, picture)]
        for other in self._rules.neighbours.get(picture, ()):
            apart, near = (finder.verdicts.get(key(other, each)) for each in (home, picture))
            is_apart = apart and apart.confirmed and not apart.copy and not self._rules.similar
            if is_apart and own and near and near.copy and near.disagreement < own.disagreement:
                return True
        return False

    def _copies_of(self, home: int, finder: CopyFinder) -> Iterator[tuple[int, CopyPair | None]]:
        """Spread out from the keeper, but only through pictures that are copies of the keeper.

        A few that have not been compared with it yet are taken on trust, with no pair.
        """
        seen, frontier, trust = {home}, [home], _ASKED_AHEAD
        while frontier:
            around = {b for a in frontier for b in self._rules.neighbours.get(a, ())} - seen
            seen |= around
            frontier = []
            for picture in sorted(around):
                if pair := finder.between(home, picture):
                    if not (pair.copy or self._rules.similar):
                        continue
                    trust += 1
                elif finder.knows(home, picture):
                    continue
                elif trust:
                    trust -= 1
                    self.unknown.append((home, picture))
                else:
                    continue
                frontier.append(picture)
                yield picture, pair

    def _group(self, keeper: File, members: Members) -> Candidates:
        copies, reasons, judge = [], [], self._judge
        for file, pair in sorted(members, key=lambda member: member[0].path):
            verdict = judge.verdict(keeper, file, pair)
            if verdict.first_wins:
                reasons.append(verdict.reason)
            same_pixels = judge.same_pixels(keeper, file)
            change = describe(pair, keeper, file, same_pixels) if pair else "identical"
            quality = judge.on_quality(keeper, file, pair)
            is_better = bool(quality and not quality.first_wins)
            is_sure = (
                not (pair and pair.copy) or pair.confirmed or keeper.picture_id == file.picture_id
            )
            copies.append(Candidate(file, change, verdict.reason if is_better else None, is_sure))
        reason = ", ".join(dict.fromkeys(reasons)) or Reason.ALREADY_THERE.value
        return Candidates(keeper, reason, copies)
