"""The route that suggests values, and photos worth giving one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel

from cbir.learn.settings import Kind
from cbir.library.annotations.fields import field_name
from cbir.library.predict.results import Finding, Labelled, Scored
from cbir.util.progress import Progress
from cbir.web.state import Filters, Gallery, Limit, Photo, TheGallery, Watched

router = APIRouter(tags=["Label"])
Judged = Finding | Labelled | Scored
_VOTERS_SHOWN = 9


class Voter(BaseModel):
    id: int
    value: str | float
    weight: float


class Suggestion(BaseModel):
    photo: Photo
    value: str | float | list[str] | None = None
    confidence: float | None = None
    uncertainty: float | None = None
    voters: list[Voter] = []


@router.get("/suggestions")
def suggestions(
    gallery: TheGallery,
    progress: Watched,
    filters: Filters,
    field: str = "label",
    which: Literal["useful", "open", "suspect"] = "open",
    limit: Limit = 100,
) -> list[Suggestion]:
    """Suggest values for images that have none (the most `useful` first), or `suspect` ones."""
    library, field = gallery.library, field_name(field)
    kind = next((use.kind for use in library.images.fields(field) if use.given), None)
    suggester = _Suggester(gallery, field, progress)
    if which == "suspect":
        return suggester.suspects(kind, filters, limit) if kind in ("label", "score") else []
    if which == "useful":
        found = library.next_to_annotate(field, limit, progress=progress, **filters)
        images = library.images.get(each.path for each in found)
    else:
        images = library.images.page(
            field=kind and field, without=bool(kind), limit=limit, **filters
        ).images
    if not kind or not images:
        return [Suggestion(photo=Photo.of(image)) for image in images]
    # By id, so that only what is stored counts, whatever has become of the files.
    ids = [image.id for image in images]
    return suggester.keywords(ids) if kind == "keywords" else suggester.values(ids, kind)


@dataclass
class _Suggester:
    gallery: Gallery
    field: str
    progress: Progress

    def suspects(self, kind: Kind, filters: dict[str, Any], limit: int) -> list[Suggestion]:
        library = self.gallery.library
        # A filter may admit only the weakest, so all are judged.
        most = library.info().images if any(filters.values()) else limit
        found = library.audit(self.field, only="suspect", limit=most, progress=self.progress)
        if any(filters.values()):
            admitted = {each.path for each in library.photos(**filters)}
            found = [each for each in found if each.path in admitted][:limit]
        photos = self._photos(found)
        return [
            Suggestion(
                photo=photos[each.path],
                value=each.suggested,
                confidence=each.strength if kind == "label" else None,
                voters=_voters(each, photos),
            )
            for each in found
        ]

    def values(self, ids: list[int], kind: Kind) -> list[Suggestion]:
        predict = self.gallery.library.label if kind == "label" else self.gallery.library.score
        found = predict(*ids, field=self.field, explain=True, progress=self.progress)
        photos = self._photos(found)
        return [
            Suggestion(
                photo=photos[each.path],
                value=getattr(each, kind),
                confidence=getattr(each, "confidence", None),
                uncertainty=getattr(each, "uncertainty", None),
                voters=_voters(each, photos),
            )
            for each in found
            if each.path
        ]

    def keywords(self, ids: list[int]) -> list[Suggestion]:
        """Several keywords are as sure as the least sure of them."""
        library, likely = self.gallery.library, defaultdict[Path | None, dict[str, float]](dict)
        for row in library.label(*ids, field=self.field, progress=self.progress):
            likely[row.path][str(row.label)] = row.confidence
        return [
            Suggestion(
                photo=Photo.of(image),
                value=sorted(likely[image.path]) or None,
                confidence=min(likely[image.path].values(), default=None),
            )
            for image in library.images.get(ids)
        ]

    def _photos(self, found: Sequence[Judged]) -> dict[Path, Photo]:
        """Look up the photos that were judged, and their voters."""
        paths = {each.path for each in found}
        paths.update(voter.path for each in found for voter in each.voters[:_VOTERS_SHOWN])
        named = [path for path in paths if path]
        return dict(zip(named, self.gallery.photos(named), strict=True))


def _voters(judged: Judged, photos: dict[Path, Photo]) -> list[Voter]:
    return [
        Voter(id=photos[voter.path].id, value=voter.value, weight=voter.weight)
        for voter in judged.voters[:_VOTERS_SHOWN]
        if voter.path
    ]
