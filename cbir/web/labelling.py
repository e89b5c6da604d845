"""Routes that give labels and scores, and suggest them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel

from cbir.learn.settings import Kind
from cbir.library.annotations.spelling import case_clashes
from cbir.library.predict.results import Finding, Labelled, Scored
from cbir.util.progress import Progress
from cbir.web.state import Gallery, Photo, TheGallery, Watched

router = APIRouter(tags=["Label"])
Value = str | float
Judged = Finding | Labelled | Scored
_VOTERS_SHOWN = 9


class Change(BaseModel):
    field: str
    kind: Kind = "label"
    """What the field holds, if it is new."""
    values: dict[int, Value | None]
    expected: dict[int, Value | None] = {}
    """What the sender last saw. An image that is not in here is overwritten, whatever it holds."""
    confirmed: dict[int, Value | None] = {}
    """Values that are right, so that no audit suspects them. Null takes a confirmation back."""


class Saved(Change):
    """The change that undoes the one that was saved."""

    case_clashes: dict[str, str] = {}
    """Each new label that differs from another only by case, and that other."""


class Voter(BaseModel):
    id: int
    value: Value
    weight: float


class Suggestion(BaseModel):
    photo: Photo
    value: Value | None = None
    confidence: float | None = None
    uncertainty: float | None = None
    voters: list[Voter] = []


@router.put("/annotations")
def annotate(gallery: TheGallery, change: Change) -> Saved:
    """Set values by image id, or clear them with null. Sending back the answer undoes it.

    If an image no longer holds its `expected` value, nothing is saved: the answer is 409, with
    those images' `current` values. An undo expects what it undoes, so it erases nothing later.
    """
    annotations = gallery.library.annotations
    labels = set(annotations.labels(change.field))
    before = annotations.update(change.field, change.values, change.kind, change.expected)
    undo = Saved(field=change.field, kind=change.kind, values=before, expected=change.values)
    if change.confirmed:
        undo.confirmed = annotations.update_confirmed(change.field, change.confirmed)
    undo.case_clashes = case_clashes(labels, annotations.labels(change.field))
    return undo


@router.get("/suggestions")
def suggestions(
    gallery: TheGallery,
    progress: Watched,
    field: str = "label",
    which: Literal["useful", "open", "suspect"] = "open",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> list[Suggestion]:
    """Suggest values for images that have none (the most `useful` first), or `suspect` ones."""
    library = gallery.library
    known = next(
        (each for each in library.annotations.fields() if each.name == field and each.given), None
    )
    if which == "suspect":
        return _suspects(gallery, field, known.kind, limit, progress) if known else []
    if which == "useful":
        paths = [each.path for each in library.next_to_annotate(field, limit, progress=progress)]
    else:
        found = library.images.page(field=known and field, without=bool(known), limit=limit)
        paths = [image.path for image in found.images]
    if not known or not paths:
        return [Suggestion(photo=photo) for photo in gallery.photos(paths)]
    return _predicted(gallery, paths, field, known.kind, progress)


def _suspects(
    gallery: Gallery, field: str, kind: Kind, limit: int, progress: Progress
) -> list[Suggestion]:
    found = gallery.library.audit(field, only="suspect", limit=limit, progress=progress)
    photos = _photos(gallery, found)
    return [
        Suggestion(
            photo=photos[each.path],
            value=each.suggested,
            confidence=each.strength if kind == "label" else None,
            voters=_voters(each, photos),
        )
        for each in found
    ]


def _predicted(
    gallery: Gallery, paths: Sequence[Path], field: str, kind: Kind, progress: Progress
) -> list[Suggestion]:
    predict = gallery.library.label if kind == "label" else gallery.library.score
    found = predict(*paths, field=field, explain=True, progress=progress)
    photos = _photos(gallery, found)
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


def _photos(gallery: Gallery, found: Sequence[Judged]) -> dict[Path, Photo]:
    """Look up the photos that were judged, and their voters."""
    paths = {each.path for each in found}
    paths.update(voter.path for each in found for voter in each.voters[:_VOTERS_SHOWN])
    named = [path for path in paths if path]
    return dict(zip(named, gallery.photos(named), strict=True))


def _voters(judged: Judged, photos: dict[Path, Photo]) -> list[Voter]:
    return [
        Voter(id=photos[voter.path].id, value=voter.value, weight=voter.weight)
        for voter in judged.voters[:_VOTERS_SHOWN]
        if voter.path
    ]
