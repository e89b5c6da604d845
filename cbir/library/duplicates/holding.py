"""Move surplus files to a holding folder, and put them back.

The folder's manifest names every move before it is made. Whatever is cut short, each file is then
at one end of its move or at both, and `restore` can tell which by looking.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from cbir.errors import ArgumentError
from cbir.library.core.shard_set import ShardSet
from cbir.library.duplicates.deletion import DeletionList, Withheld, is_intact
from cbir.library.index import indexer
from cbir.library.index.stamps import is_unchanged
from cbir.library.index.walk import MANIFEST, folded, holding_folder
from cbir.store import files
from cbir.store.files import File
from cbir.store.locks import exclusive
from cbir.store.schema import State
from cbir.util.moving import discard_part, holds_the_same, move, write_whole
from cbir.util.paths import PathLike, as_path, is_under, lineage, outermost, real
from cbir.util.progress import Progress, tracked


@dataclass
class Moves:
    """What a move did, or would do."""

    moved: dict[Path, Path] = field(default_factory=dict)
    """Where each file went."""
    left: dict[Path, str] = field(default_factory=dict)
    """The files that stayed where they were, and why."""
    values: int = 0
    """How many values keepers were given."""


class _Entry(NamedTuple):
    origin: bytes
    root: bytes
    """The indexed folder that it was in. While that is away, it cannot go back."""
    held: bytes
    """Its path inside the holding folder."""


def move_surplus(
    shards: ShardSet, decided: DeletionList, folder: PathLike, dry_run: bool, progress: Progress
) -> Moves:
    target, records = real(folder), decided.records
    pairs = [(records[each.path], records[each.keep]) for each in decided.listed]
    roots = _check_target(shards, target)
    if dry_run or not pairs:
        plan = _plan([file for file, _ in pairs], roots, target, _held(target))
        return Moves(
            {as_path(each.origin): as_path(os.path.join(target, each.held)) for each in plan}
        )
    shards[0].database.require_writable()
    os.makedirs(target, exist_ok=True)
    with indexer.taking_turns(shards, progress), _locked(target, progress):
        earlier = _held(target)
        plan = _plan([file for file, _ in pairs], roots, target, earlier)
        _write(target, earlier + plan)
        with shards.writing() as connections:
            copies, keepers = (connections.pictures_of(each) for each in zip(*pairs, strict=True))
            done = Moves(values=connections.copy_values(list(zip(copies, keepers, strict=True))))
        steps = zip(pairs, plan, strict=True)
        try:
            for (file, keeper), entry in tracked(steps, len(plan), "Moving", progress):
                held = os.path.join(target, entry.held)
                if objection := _move_out(file, keeper, held):
                    done.left[as_path(file.path)] = objection
                else:
                    done.moved[as_path(file.path)] = as_path(held)
        finally:
            with shards[0].database.writing() as connection:
                files.set_state(
                    connection, [records[path].id for path in done.moved], State.MISSING
                )
    return done


def restore(shards: ShardSet | None, folder: PathLike, progress: Progress) -> Moves:
    target, done, remaining = real(folder), Moves(), []
    if not os.path.isfile(os.path.join(target, MANIFEST)):
        raise ArgumentError(f"{as_path(target)}: no duplicates were moved there, or all are back")
    with _locked(target, progress):
        entries = _read(target)
        for entry in tracked(entries, len(entries), "Restoring", progress):
            held = os.path.join(target, entry.held)
            if not os.path.lexists(held):
                if not os.path.lexists(entry.origin):
                    done.left[as_path(held)] = "it is no longer in this folder"
            elif objection := _move_back(held, entry):
                done.left[as_path(held)] = objection
                remaining.append(entry)
            else:
                done.moved[as_path(held)] = as_path(entry.origin)
        for entry in entries:
            _tidy(os.path.join(target, entry.held), entry.origin, target)
        if remaining:
            _write(target, remaining)
        else:
            os.unlink(os.path.join(target, MANIFEST))
    with suppress(OSError):  # something else is in it
        os.rmdir(target)
    if shards:
        indexer.refresh_if_writable(shards, list(done.moved.values()), progress)
    return done


def _check_target(shards: ShardSet, target: bytes) -> list[bytes]:
    """Refuse a folder whose own photos would drop out of the library. Return the indexed ones."""
    with shards.reading() as connections:
        known = connections.known_folders()
        has_photos = any(file.on_disk for file in connections.inside([target]))
    name, outer = as_path(target), holding_folder(target)
    if os.path.lexists(target) and not os.path.isdir(target):
        raise ArgumentError(f"{name}: not a folder")
    if has_photos or any(is_under(each, target) for each in known):
        raise ArgumentError(f"{name} holds indexed photos. Name a new folder, or an empty one.")
    if outer not in (None, target):
        raise ArgumentError(f"{name} lies in a folder of moved duplicates. Name that one instead.")
    return outermost(known)


def _plan(
    going: Sequence[File], roots: list[bytes], target: bytes, earlier: Sequence[_Entry]
) -> list[_Entry]:
    taken, plan = {folded(each.held) for each in earlier} | {folded(MANIFEST)}, []
    for file in going:
        root = next(
            (each for each in roots if is_under(file.path, each)), os.path.dirname(file.path)
        )
        stem, suffix = os.path.splitext(
            os.path.join(_place_of(root, roots), os.path.relpath(file.path, root))
        )
        for number in count(1):
            held = stem + (b" (%d)" % number if number > 1 else b"") + suffix
            if folded(held) not in taken and not os.path.lexists(os.path.join(target, held)):
                break
        taken.add(folded(held))
        plan.append(_Entry(file.path, root, held))
    return plan


def _place_of(root: bytes, roots: list[bytes]) -> bytes:
    """With several indexed folders, each gets a subfolder of its name."""
    name = os.path.basename(root)
    earlier = sum(each < root and folded(os.path.basename(each)) == folded(name) for each in roots)
    return b"" if len(roots) < 2 else name + (b" (%d)" % (earlier + 1) if earlier else b"")


def _move_out(file: File, keeper: File, held: bytes) -> str | None:
    if not is_unchanged(file):
        return Withheld.CHANGED.value
    if not is_unchanged(keeper):
        return Withheld.LAST.value
    try:
        move(file.path, held)
    except OSError as error:
        return error.strerror or str(error)
    if is_intact(keeper):
        return None
    move(held, file.path)  # the two were one file, by some route that nothing showed
    return Withheld.LAST.value


def _move_back(held: bytes, entry: _Entry) -> str | None:
    try:
        if not os.path.isdir(entry.root):
            return f"{as_path(entry.root)} is not there; is its drive plugged in?"
        if not os.path.lexists(entry.origin):
            move(held, entry.origin)
        elif holds_the_same(held, entry.origin):
            os.unlink(held)
        else:
            return f"another file is now at {as_path(entry.origin)}"
    except OSError as error:
        return error.strerror or str(error)
    return None


def _tidy(held: bytes, origin: bytes, target: bytes) -> None:
    """Remove what a kill left of a copy, and the empty folders that were made for it."""
    with suppress(OSError):
        discard_part(origin)
        discard_part(held)
        for folder in takewhile(target.__ne__, lineage(os.path.dirname(held))):
            os.rmdir(folder)


@contextmanager
def _locked(target: bytes, progress: Progress) -> Iterator[None]:
    with exclusive(as_path(os.path.join(target, b".cbir")), progress):
        yield


def _held(target: bytes) -> list[_Entry]:
    """Return the entries whose files are in the folder now."""
    entries = _read(target) if os.path.exists(os.path.join(target, MANIFEST)) else []
    return [each for each in entries if os.path.lexists(os.path.join(target, each.held))]


def _read(target: bytes) -> list[_Entry]:
    path = as_path(os.path.join(target, MANIFEST))
    try:
        rows = json.loads(path.read_bytes())
        entries = [_Entry(*(os.fsencode(row[name]) for name in _Entry._fields)) for row in rows]
    except (ValueError, TypeError, KeyError) as error:
        raise ArgumentError(f"{path}: it is damaged, so move the files back by hand") from error
    for entry in entries:
        if not is_under(os.path.normpath(os.path.join(target, entry.held)), target):
            raise ArgumentError(f"{path}: {as_path(entry.held)} is not in this folder")
    return entries


def _write(target: bytes, entries: Sequence[_Entry]) -> None:
    rows = [{name: os.fsdecode(path) for name, path in each._asdict().items()} for each in entries]
    write_whole(os.path.join(target, MANIFEST), json.dumps(rows, indent=1).encode())
