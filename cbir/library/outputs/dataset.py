"""Lay labelled photos out in a folder for each label, as torchvision and Keras read them."""

import filecmp
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cbir.errors import ArgumentError
from cbir.library.annotations.fields import find_field
from cbir.library.core.shard_set import ShardSet
from cbir.library.duplicates.scanning import copy_families
from cbir.library.index.stamps import is_unchanged
from cbir.library.index.walk import folded
from cbir.store import filters
from cbir.store.files import File
from cbir.store.filters import Filter
from cbir.util.moving import copy_new
from cbir.util.paths import PathLike, as_path, is_under, real, to_bytes
from cbir.util.progress import Progress, tracked

_SIDES = b"train", b"val", b"test"
# What some system forbids in a name, or gives a meaning to. The escapes' own mark is one.
_UNSAFE = re.compile(r'(?i)[\x00-\x1f/\\:*?"<>|%]|^\.|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)$).')
_LONGEST_NAME = 200  # bytes, which leaves room for a number


@dataclass
class Exported:
    added: list[Path] = field(default_factory=list)
    present: int = 0
    """Photos that an earlier run had put there."""
    unreadable: list[Path] = field(default_factory=list)
    """Originals that are offline, or have changed since they were indexed."""
    others: list[Path] = field(default_factory=list)
    """Files in the subfolders that this run did not choose, as after a change of label."""


class _Item(NamedTuple):
    file: File
    picture: bytes
    subfolder: bytes


def export(
    shards: ShardSet,
    folder: PathLike,
    name: str | None,
    link: bool,
    split: str | None,
    wanted: Filter,
    progress: Progress,
) -> Exported:
    root, shares, done = real(folder), _shares(split), Exported()
    items = _items(shards, name, wanted, root)
    sides = _SIDES[: len(shares)] if shares else (b"",)
    existing = _Existing(root)
    there = [existing.place_of(item, sides) for item in items]
    if not link and any(os.path.islink(found[1]) for found in there if found):
        raise ArgumentError(
            f"{as_path(root)} holds links to these photos, which are not copies. "
            "Add to it with --link, or copy into another folder."
        )
    chosen = _choose_sides(shards, items, there, shares, progress) if shares else [0] * len(items)
    for item, found, side in tracked(
        zip(items, there, chosen, strict=True), len(items), "Exporting", progress
    ):
        if found:
            done.present += 1
        elif not is_unchanged(item.file):
            done.unreadable.append(as_path(item.file.path))
        else:
            done.added.append(
                _place(item.file, root, os.path.join(sides[side], item.subfolder), link)
            )
    done.others = sorted(map(as_path, existing.paths - {each[1] for each in there if each}))
    return done


def _shares(split: str | None) -> list[float]:
    if split is None:
        return []
    if re.fullmatch(r"\d*\.?\d+(/\d*\.?\d+){1,2}", split):
        parts = list(map(float, split.split("/")))
        if round(sum(parts), 6) in (1, 100):
            return [part / sum(parts) for part in parts]
    raise ArgumentError(f'"{split}" is not a split. Write two or three shares of 100: 80/10/10.')


def _items(shards: ShardSet, name: str | None, wanted: Filter, root: bytes) -> list[_Item]:
    """Return each picture once for each of its labels."""
    with shards.reading() as connections:
        fields = connections.fields()
        has_labels = any(each.kind == "label" for each in fields.values())
        stored = find_field(fields, name, "label" if name is None and has_labels else None)
        if stored.kind == "score":
            raise ArgumentError(f'the field "{stored.name}" holds scores, which name no folders')
        values, records = (
            connections.values(stored.name),
            connections.files(partial(filters.records, wanted=wanted)),
        )
        # Earlier exports may have been indexed, and are no source for the next.
        records.sort(key=lambda file: (is_under(file.path, root), file.path), reverse=True)
        first = dict(zip(connections.pictures_of(records), records, strict=True))
        subfolders = _subfolders(connections.labels(stored.name))
    return [
        _Item(file, picture, subfolders[label])
        for picture, file in sorted(first.items(), key=lambda each: each[1].path)
        if picture in values
        for label in (values[picture] if stored.kind == "keywords" else [values[picture]])
    ]


def _subfolders(labels: set[str]) -> dict[str, bytes]:
    """Give each label a name of its own, on any file system."""
    names = {
        label: to_bytes(_UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", label))
        for label in sorted(labels, reverse=True)
    }
    taken = set()
    for label, name in names.items():
        if len(name) > _LONGEST_NAME or folded(name) in taken:
            start = name[:_LONGEST_NAME].decode(errors="ignore")
            names[label] = to_bytes(f"{start} {sha256(name).hexdigest()[:6]}")
        taken.add(folded(name))
    return names


class _Existing:
    """What earlier runs left, by folder and size."""

    def __init__(self, root: bytes) -> None:
        self._root, self.paths = root, set[bytes]()
        self._by_size: dict[tuple[bytes, int], list[bytes]] = defaultdict(list)
        for folder, _, names in os.walk(root):
            for path in (os.path.join(folder, name) for name in names if not name.startswith(b".")):
                if folder != root and os.path.isfile(path):
                    self.paths.add(path)
                    self._by_size[folder, os.path.getsize(path)].append(path)

    def place_of(self, item: _Item, sides: Sequence[bytes]) -> tuple[int, bytes] | None:
        """Return the side and the path at which this file is already."""
        stem, source = os.path.splitext(os.path.basename(item.file.path))[0], item.file.path
        for number, side in enumerate(sides if os.path.exists(source) else ()):
            folder = os.path.join(self._root, side, item.subfolder)
            for path in self._by_size.get((folder, item.file.size), ()):
                is_namesake = os.path.basename(path).startswith(stem[:_LONGEST_NAME])
                if is_namesake and (
                    os.path.samefile(path, source) or filecmp.cmp(path, source, False)
                ):
                    return number, path
        return None


def _choose_sides(
    shards: ShardSet,
    items: Sequence[_Item],
    there: Sequence[tuple[int, bytes] | None],
    shares: Sequence[float],
    progress: Progress,
) -> list[int]:
    """Give each family of copies the side that its label is shortest of, unless it has one."""
    rows, places = np.unique(
        np.array([item.file.picture_id for item in items], np.intp), return_inverse=True
    )
    families = copy_families(shards, rows, progress)[places].tolist()
    members = defaultdict(list)
    for item, family in zip(items, families, strict=True):
        members[family].append(item)
    sides = {family: found[0] for family, found in zip(families, there, strict=True) if found}
    totals = Counter(item.subfolder for item in items)
    filled = Counter(
        (item.subfolder, sides.get(family)) for item, family in zip(items, families, strict=True)
    )
    # A digest is as good as random, and the same in every run.
    for family in sorted(members.keys() - sides, key=lambda each: members[each][0].picture):
        label = min((item.subfolder for item in members[family]), key=totals.__getitem__)
        fullness = [
            filled[label, side] / share if share else np.inf for side, share in enumerate(shares)
        ]
        sides[family] = int(np.argmin(fullness))
        filled.update((item.subfolder, sides[family]) for item in members[family])
    return [sides[family] for family in families]


def _place(file: File, root: bytes, subfolder: bytes, link: bool) -> Path:
    folder = os.path.join(root, subfolder)
    if not is_under(os.path.realpath(folder), root):
        raise ArgumentError(f"{as_path(folder)} is a link that leads out of {as_path(root)}")
    os.makedirs(folder, exist_ok=True)
    target = next(path for path in _names(folder, file.path) if not os.path.lexists(path))
    (os.symlink if link else copy_new)(file.path, target)
    return as_path(target)


def _names(folder: bytes, source: bytes) -> Iterator[bytes]:
    stem, suffix = os.path.splitext(os.path.basename(source))
    yield os.path.join(folder, stem + suffix)
    for number in count(2):
        yield os.path.join(folder, b"%s (%d)%s" % (stem[:_LONGEST_NAME], number, suffix))
