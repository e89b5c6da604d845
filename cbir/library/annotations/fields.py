"""Find the field that a user means."""

from collections.abc import Mapping

from cbir.errors import ArgumentError
from cbir.learn.settings import Kind
from cbir.store.annotations import StoredField
from cbir.util.text import contents


def field_name(name: str) -> str:
    if not name.strip():
        raise ArgumentError("a field needs a name")
    return " ".join(name.split()).lower()


def how_to_begin(kind: Kind | None) -> str:
    if kind == "keywords":
        return "Give some with `cbir annotate add`, `annotate read-xmp` or `annotate import`."
    if kind == "score":  # folders can give only labels
        return "Give some with `cbir annotate set` or `annotate import`."
    return "Give some with `cbir annotate set`, `annotate folders` or `annotate import`."


def find_field(
    fields: Mapping[str, StoredField], name: str | None, kind: Kind | None = None
) -> StoredField:
    """Return the field called `name`, which must be of this `kind` if one is given.

    Without a name, take the field called `label` or `score`, or the only one that would do.
    """
    fitting = [field for field in fields.values() if kind in (None, field.kind)]
    choices = ", ".join(field.name for field in fitting)
    if name is None:
        usual = [field for field in fitting if field.name == (kind or "label")]
        if not fitting:
            lacking = f"the library has no {contents(kind or 'annotation')} yet"
            raise ArgumentError(f"{lacking}. {how_to_begin(kind)}")
        if not usual and len(fitting) > 1:
            raise ArgumentError(f"choose a field with --field: {choices}")
        return usual[0] if usual else fitting[0]
    field = fields.get(field_name(name))
    if field is None:
        advice = f"Choose from: {choices}." if fitting else how_to_begin(kind)
        raise ArgumentError(f'there is no field "{name}". {advice}')
    if field not in fitting:
        verb = "score" if field.kind == "score" else "label"
        raise ArgumentError(
            f'the field "{field.name}" holds {contents(field.kind)}. '
            f"Use `cbir {verb}`, or choose another with --field."
        )
    return field
