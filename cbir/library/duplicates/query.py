"""Find the copies of one image, and the photos that it is a crop or a screenshot of."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from cbir.errors import ArgumentError, ImageError
from cbir.imaging.capture import Capture
from cbir.imaging.load import ImageLike, load_image, load_in_proportion, upright_size
from cbir.imaging.types import Pixels
from cbir.library.core.shard import Shard
from cbir.library.core.shard_set import ShardSet
from cbir.library.duplicates.decisions import by_picture
from cbir.library.duplicates.originals import capture_of, compare_closely, original_of
from cbir.library.duplicates.scanning import images_of, sketches_of
from cbir.library.index.stamps import is_unchanged
from cbir.library.query.answers import without
from cbir.library.query.loading import QueryLoader
from cbir.library.results import Box, Match, Matches
from cbir.matching.align import brightness, homogeneous
from cbir.matching.candidates import guess_between
from cbir.matching.copy_pair import CopyPair
from cbir.matching.excerpts import box_of, find_excerpt
from cbir.matching.overlay import Original
from cbir.matching.screenshots import area, is_framed, largest_part
from cbir.matching.sketch import sketch
from cbir.matching.verify import screen, verify
from cbir.search.arrays import Rows
from cbir.store import files, listing, pictures
from cbir.store.files import File
from cbir.store.filters import Filter
from cbir.util.batching import batched
from cbir.util.paths import as_path
from cbir.util.processes import Workers
from cbir.util.progress import Progress

_MOST_GUESSES = 2000  # bounds the time for an image that thousands resemble, such as a blank page
_MOST_LOOKS = 50  # at originals; farther copies stay unconfirmed
_LONGEST_SIDE = 800  # of the query, when its parts are sought
_ALL_BUT_WHOLE = 0.9  # of the area


class _Found(NamedTuple):
    distance: float
    change: str
    box: list[float]


def copies_of(
    shards: ShardSet,
    image: ImageLike,
    part: Box | None,
    wanted: Filter,
    exclude_self: bool,
    progress: Progress,
) -> list[Match]:
    shard = shards.only("A search for copies")
    query = image if part is None else _cut_out(image, part)
    shown = load_in_proportion(query, _LONGEST_SIDE)
    search = _Search(shard, wanted, progress)
    alike = search.alike(QueryLoader(shards)(query))
    found = {row: _as_copy(pair) for row, pair in search.confirmed(query, alike) if pair.copy}
    for row, excerpt in search.excerpts(shown, is_copy=bool(found)):
        left, top, right, bottom = excerpt.box
        # The whole of a picture that proved not to be a copy is only a lookalike.
        if row not in alike or (right - left) * (bottom - top) < _ALL_BUT_WHOLE:
            found.setdefault(row, excerpt)
    with shard.snapshot() as snapshot:
        names = snapshot.scope(wanted).paths.look_up(snapshot.connection, list(found))
        records = {
            file.id: file for file in files.by_id(snapshot.connection, [n.id for n in names])
        }
    if exclude_self and isinstance(image, str | os.PathLike):
        names = without(names, [image])
    matches = []
    for name in names:
        (distance, change, box), file = found[name.picture_id], records[name.id]
        in_pixels = np.rint(np.multiply(box, (file.width, file.height) * 2)).astype(int).tolist()
        matches.append(Match(name.path, round(distance, 6), name.id, change, Box(*in_pixels)))
    return Matches(sorted(matches, key=lambda match: (match.distance, bytes(match.path))))


class _Search:
    def __init__(self, shard: Shard, wanted: Filter, progress: Progress) -> None:
        self._shard, self._images = shard, images_of(shard)
        with shard.snapshot() as snapshot:
            ids, rows = pictures.all_ids(snapshot.connection), snapshot.scope(wanted).rows
            self._aspects = listing.aspects(snapshot.connection, rows)
        with Workers() as workers:
            sketches = sketches_of(shard, ids, workers, progress, keep=True)
        self._rows = rows
        self._sketches = sketches if len(rows) == len(ids) else sketches[ids.searchsorted(rows)]

    def alike(self, pixels: Pixels) -> dict[int, CopyPair]:
        """Return how the query relates to each picture that shows the same scene."""
        own = sketch(pixels[None])
        guesses = guess_between(own, self._sketches)[:_MOST_GUESSES]
        places = np.minimum(guesses["source"], guesses["target"])
        sketches, rows = np.concatenate([self._sketches[places], own]), self._rows[places]
        for role in ("source", "target"):
            is_query = guesses[role] == len(self._sketches)
            guesses[role] = np.where(is_query, len(places), np.arange(len(places)))
        found = {}
        for batch in batched(screen(sketches, guesses), 8):
            both = np.array([[each.guess["source"], each.guess["target"]] for each in batch])
            near, is_source = both.min(axis=1), both[:, 0] == len(places)
            stored = self._images(rows[near])
            sources, targets = (
                np.where(is_it[:, None, None, None], pixels, stored)
                for is_it in (is_source, ~is_source)
            )
            verdicts = verify(sketches, batch, sources, targets)
            for row, pair, forwards in zip(rows[near].tolist(), verdicts, is_source, strict=True):
                if pair:
                    found[row] = pair if forwards else pair.reversed()
        return found

    def confirmed(
        self, query: ImageLike, alike: dict[int, CopyPair]
    ) -> Iterator[tuple[int, CopyPair]]:
        """Yield the copies as their originals show them, nearest first."""
        copies = sorted(
            (row for row in alike if alike[row].copy), key=lambda row: alike[row].disagreement
        )
        if not copies:
            return
        with self._shard.database.reading() as connection:
            held = by_picture(files.of_pictures(connection, copies[:_MOST_LOOKS]))
        own = Original(upright_size(query), cache(partial(load_image, query)))
        capture = capture_of(query) if isinstance(query, str | bytes | os.PathLike) else Capture()
        for row in copies:
            pair = alike[row]
            if file := next(filter(is_unchanged, held.get(row, ())), None):
                with suppress(ImageError):
                    pair = _confirmed(pair, own, capture, file)
            yield row, pair

    def excerpts(self, shown: Pixels, is_copy: bool) -> Iterator[tuple[int, _Found]]:
        """Search for the image, or for the photo in it, until one of the two is found."""
        left, top, right, bottom = box = largest_part(grey := brightness(shown).astype(np.uint8))
        share, tries = area(box) / shown[..., 0].size, [(shown, "uncropped")]
        if share < _ALL_BUT_WHOLE and not is_copy:
            part = shown[top:bottom, left:right], "out of the screenshot"
            tries.insert(0 if is_framed(grey, box) else 1, part)
        for image, change in tries:
            found = find_excerpt(image, self._sketches, self._aspects, self._images_at)
            for place, where, distance in found:
                yield int(self._rows[place]), _Found(distance, change, where)
            if found:
                return

    def _images_at(self, places: Rows) -> Pixels:
        return self._images(self._rows[places])


def _confirmed(pair: CopyPair, query: Original, capture: Capture, file: File) -> CopyPair:
    if capture.is_another_exposure(capture_of(as_path(file.path))):
        return pair._replace(copy=False)
    if file.format == "RAW":  # the camera corrects its lens, and LibRaw does not
        return pair._replace(confirmed=True)
    return compare_closely(pair, query, original_of(file))[0]


def _as_copy(pair: CopyPair) -> _Found:
    whole = homogeneous([[1, 0, 0.5], [0, 1, 0.5]])
    placement = pair.second.placement @ np.linalg.inv(homogeneous(pair.first.placement)) @ whole
    change = pair.describe() + ("" if pair.confirmed else ", unconfirmed")
    return _Found(pair.disagreement, change, box_of(placement))


def _cut_out(image: ImageLike, part: Box) -> Pixels:
    size, (left, top, right, bottom) = upright_size(image), part
    if not (0 <= left < right <= size.width and 0 <= top < bottom <= size.height):
        raise ArgumentError(f"the box {tuple(part)} does not lie in the image, which is {size}")
    scale = min(1, 2 * _LONGEST_SIDE / max(right - left, bottom - top))
    pixels = load_in_proportion(image, round(scale * max(size)))
    left, top, right, bottom = (round(scale * edge) for edge in part)
    return pixels[top : max(bottom, top + 1), left : max(right, left + 1)]
