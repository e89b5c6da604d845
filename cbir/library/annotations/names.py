"""Match the names in a table to indexed files."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from cbir.store.files import File
from cbir.store.pictures import content_hash, pixel_hash
from cbir.store.schema import State
from cbir.util.paths import spellings, to_bytes

_URL = re.compile(r"(?i)[a-z][a-z\d+.-]+://|/data/local-files/")
_FOREIGN = re.compile(r"(?i)[/\\]|[a-z]:[/\\]|[a-z][a-z\d+.-]+://")
_YEAR = re.compile(r"(?<![^\W_])(?:19|20)\d\d(?!\d)")
_UPLOAD_PREFIX = re.compile(r"^[\da-f]{8}-")


def as_text(path: bytes) -> str:
    """Write a path so that any table can hold it: bytes that are not UTF-8 become escapes."""
    return path.decode(errors="backslashreplace")


def _parts(name: str) -> list[str]:
    """Split a name, blind to what other systems change: slashes, case and Unicode form."""
    folded = unicodedata.normalize("NFC", name.strip()).casefold().replace("\\", "/")
    return [part for part in folded.split("/") if part not in ("", ".")]


def _common_ending(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(eq, reversed(one), reversed(other), strict=False)))


class UnknownNameError(ValueError):
    """No indexed image goes by this name."""


def picture_tag(digest: bytes) -> str:
    """Name a picture in a table, by its content if that is known, which any library agrees on."""
    return _tag(content_hash(digest) or pixel_hash(digest))


def _tag(half: bytes) -> str:
    return f"p{half[:8].hex()}"  # the letter keeps a spreadsheet from taking it for a number


class Names:
    def __init__(self, records: Sequence[File], pictures: Sequence[bytes], folder: Path) -> None:
        """`pictures` has the digest of each record's picture."""
        self._pictures = dict(zip(records, pictures, strict=True))
        # In shards, a path may have a missing picture in one and a present picture in another.
        current = sorted((f for f in records if f.state != State.REPLACED), key=lambda f: f.on_disk)
        self._by_path = {file.path: file for file in current}
        self._folder = folder
        self.agreement: dict[str, int] = {}
        """For each name from another machine, how many of its folders matched."""

    def tagged(self, tag: str, name: str) -> File | None:
        """Return a record of the picture with this `picture_tag`, wherever it is now.

        If several have it, such as two orientations of one photo, `name` must tell which.
        """
        found = self._by_tag.get(tag, [])
        if len({self._pictures[file] for file in found}) < 2:
            return found[0] if found else None
        at_name = [file for file in found if _parts(as_text(file.path)) == _parts(name)]
        return min(at_name, key=lambda file: not file.on_disk) if at_name else self.picture(name)

    def picture(self, name: str) -> File:
        """Return the file that `name` means, or raise a ValueError that says why there is none."""
        if "\0" in name:
            raise ValueError("is not a file name")
        for typed in dict.fromkeys((name, name.strip(), name.strip().replace("\\", "/"))):
            place = self._folder / os.path.expanduser(typed)
            if file := self._by_path.get(to_bytes(place)):
                return file
            for spelling in spellings(place):
                if file := self._by_path.get(spelling):
                    return file
        if os.path.isfile(place):
            raise UnknownNameError("is not indexed. Run `cbir index` on its folder")
        return self._by_ending(name.strip())

    def likeness(self, name: str) -> int:
        """Return 2 if it ends in the name of an indexed image, 1 if only in its stem, else 0."""
        last = (self._candidates(name) or [""])[-1]
        return 2 if last in self._by_last_part else int(last in self._by_stem)

    def _candidates(self, name: str) -> list[str]:
        """Split a name, taking off what a URL or Label Studio's upload has added."""
        if _URL.match(name := name.strip()):
            address = urlsplit(name)
            name = parse_qs(address.query).get("d", [unquote(address.path)])[0]
        parts = _parts(name)
        if parts and parts[-1] not in self._by_last_part:
            parts[-1] = _UPLOAD_PREFIX.sub("", parts[-1]) if "upload" in parts else parts[-1]
        return parts

    def _by_ending(self, name: str) -> File:
        """Return the file whose path shares the longest ending with `name`."""
        wanted = self._candidates(name) or [""]
        namesakes = self._by_last_part.get(wanted[-1]) or self._by_stem.get(wanted[-1], [])
        shared = [_common_ending(parts[:-1], wanted[:-1]) for parts, _ in namesakes]
        # Folders that exist only on another machine may go unmatched, but none that is here.
        is_foreign = _FOREIGN.match(name) and not os.path.isdir(os.path.dirname(name))
        least = max([*shared, 0 if is_foreign else len(wanted) - 1])
        found = [file for (_, file), count in zip(namesakes, shared, strict=True) if count == least]
        if is_foreign and least == 0 and len(wanted) > 1 and "upload" not in wanted:
            found = [file for file in found if not self._lies_elsewhere(file, wanted[-2])]
        if found and is_foreign:
            self.agreement[name] = least
        # Prefer files that are still there, and then those spelled exactly so, if there are any.
        found = [file for file in found if file.state != State.MISSING] or found
        found = [file for file in found if as_text(file.path).endswith(name)] or found
        if not found:
            raise UnknownNameError("matches no indexed image")
        if len({self._pictures[file] for file in found}) > 1:
            raise ValueError(f"matches {len(found)} indexed images. Give its folder too")
        return found[0]

    def _lies_elsewhere(self, file: File, folder: str) -> bool:
        """Cameras use names again, so another of our folders, or another year, is another photo."""
        ours, theirs = (
            set(_YEAR.findall(as_text(os.path.dirname(file.path)))),
            _YEAR.findall(folder),
        )
        return folder in self._folder_names or bool(ours and theirs and ours.isdisjoint(theirs))

    @cached_property
    def _folder_names(self) -> set[str]:
        namesakes = self._by_last_part.values()
        return {name for each in namesakes for parts, _ in each for name in parts[-2:-1]}

    @cached_property
    def _by_tag(self) -> dict[str, list[File]]:
        index = defaultdict(list)
        for file, picture in self._pictures.items():
            # An export from format 1 knew a picture only by its pixels.
            for half in filter(None, (content_hash(picture), pixel_hash(picture))):
                index[_tag(half)].append(file)
        return index

    @cached_property
    def _by_last_part(self) -> dict[str, list[tuple[list[str], File]]]:
        index = defaultdict(list)
        for file in self._by_path.values():
            parts = _parts(as_text(file.path))
            index[parts[-1]].append((parts, file))
        return index

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[list[str], File]]]:
        index: dict[str, list[tuple[list[str], File]]] = defaultdict(list)
        for last, namesakes in self._by_last_part.items():
            index[os.path.splitext(last)[0]] += namesakes
        return index
