"""Routes that give labels, scores and keywords. Each answers with the change that undoes it."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from cbir import ArgumentError
from cbir.learn.settings import Kind
from cbir.library.annotations.editing import Held
from cbir.library.annotations.fields import field_name
from cbir.library.annotations.spelling import case_clashes
from cbir.web.state import Gallery, Id, TheGallery

router = APIRouter(tags=["Label"])
Values = dict[Id, Held]


class Change(BaseModel):
    field: str
    kind: Kind = "label"
    """What the field holds, if it is new."""
    values: Values
    mode: Literal["set", "add", "remove"] = "set"
    """Keywords can be added to those that an image has, or removed from them."""
    expected: Values = {}
    """What the sender last saw. An image that is not in here is overwritten, whatever it holds."""
    confirmed: dict[Id, str | float | None] = {}
    """Values that are right, so that no audit suspects them. Null takes a confirmation back."""


class Saved(Change):
    """The change that undoes the one that was saved."""

    case_clashes: dict[str, str] = {}
    """Each new label that differs from another only by case, and that other."""


class Renaming(BaseModel):
    field: str
    label: str
    to: str | None
    """If the field has this label already, the two are merged. Null removes the label."""


@router.put("/annotations")
def annotate(gallery: TheGallery, change: Change) -> Saved:
    """Set values by image id, or clear them with null. Sending back the answer undoes it.

    If an image no longer holds its `expected` value, nothing is saved: the answer is 409, with
    those images' `current` values. An undo expects what it undoes, so it erases nothing later.
    """
    annotations = gallery.library.annotations
    if change.mode != "set":
        change = _with_whole_lists(gallery, change)
    labels = set(annotations.labels(change.field))
    before = annotations.update(change.field, change.values, change.kind, change.expected)
    undo = Saved(field=change.field, kind=change.kind, values=before, expected=change.values)
    if change.confirmed:
        undo.confirmed = annotations.update_confirmed(change.field, change.confirmed)
    undo.case_clashes = case_clashes(labels, annotations.labels(change.field))
    return undo


@router.post("/labels")
def rename(gallery: TheGallery, asked: Renaming) -> Saved:
    """Rename, merge or remove a label or a keyword. PUT the answer to /annotations to undo it."""
    annotations, field = gallery.library.annotations, field_name(asked.field)
    if not (before := annotations.holders(field, asked.label)):
        raise ArgumentError(f'no photo has "{asked.label}" in the field "{field}"')
    clashes = {}
    if asked.to is not None:
        clashes = annotations.rename(asked.label, asked.to, field=field).case_clashes
    else:
        left = {
            number: [word for word in held if word != asked.label] if type(held) is tuple else None
            for number, held in before.items()
        }
        annotations.update(field, left, expected=before)
    after = {image.id: image.annotations.get(field) for image in gallery.library.images.get(before)}
    return Saved(field=field, values=before, expected=after, case_clashes=clashes)


def _with_whole_lists(gallery: Gallery, change: Change) -> Change:
    """Turn adding or removing keywords into setting them."""
    held: Values = {}
    wanted: Values = {}
    for image in gallery.library.images.get(change.values):
        own, named = image.annotations.get(field_name(change.field), ()), change.values[image.id]
        if not (isinstance(own, tuple) and isinstance(named, list)):
            raise ArgumentError(f"to {change.mode}, give lists for a field of keywords")
        held[image.id] = list(own)
        wanted[image.id] = sorted({*own, *named} if change.mode == "add" else {*own} - {*named})
    return Change(field=change.field, kind="keywords", values=wanted, expected=held)
