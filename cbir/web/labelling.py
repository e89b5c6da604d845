"""Routes that give labels and scores, and suggest them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel

from cbir.learn.settings import Kind
from cbir.util.progress import Progress
from cbir.web.state import Gallery, Photo, TheGallery, Watched

router = APIRouter(tags=["Label"])
Value = str | float


class Change(BaseModel):
    field: str
    kind: Kind = "label"
    """What the field holds, if it is new."""
    values: dict[int, Value | None]
    expected: dict[int, Value | None] = {}
    """What the sender last saw. An image that is not in here is overwritten, whatever it holds."""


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
def annotate(gallery: TheGallery, change: Change) -> Change:
    """Set values by image id, or clear them with null. Sending back the answer undoes it.

    If an image no longer holds its `expected` value, nothing is saved: the answer is 409, with
    those images' `current` values. An undo expects what it undoes, so it erases nothing later.
    """
    annotations = gallery.library.annotations
    before = annotations.update(change.field, change.values, change.kind, change.expected)
    return change.model_copy(update={"values": before, "expected": change.values})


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
    if which == "useful":
        paths = [each.path for each in library.next_to_annotate(field, limit, progress=progress)]
    elif which == "open":
        found = library.images.page(field=known and field, without=bool(known), limit=limit)
        paths = [image.path for image in found.images]
    else:
        findings = (
            library.audit(field, limit=limit, with_next=False, progress=progress) if known else []
        )
        paths = [each.path for each in findings if each.finding == "suspect"]
    if not known or not paths:
        return [Suggestion(photo=photo) for photo in gallery.photos(paths)]
    return _predicted(gallery, paths, field, known.kind, progress)


def _predicted(
    gallery: Gallery, paths: Sequence[Path], field: str, kind: Kind, progress: Progress
) -> list[Suggestion]:
    predict = gallery.library.label if kind == "label" else gallery.library.score
    found = predict(*paths, field=field, explain=True, progress=progress)
    named = list({*paths, *(voter.path for each in found for voter in each.voters if voter.path)})
    photos = dict(zip(named, gallery.photos(named), strict=True))
    return [
        Suggestion(
            photo=photos[each.path],
            value=getattr(each, kind),
            confidence=getattr(each, "confidence", None),
            uncertainty=getattr(each, "uncertainty", None),
            voters=[
                Voter(id=photos[v.path].id, value=v.value, weight=v.weight)
                for v in each.voters[:9]
                if v.path
            ],
        )
        for each in found
        if each.path
    ]
