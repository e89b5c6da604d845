"""Turn the arguments that choose images into a `Filter`, or refuse them."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from cbir.errors import ArgumentError, ReadOnlyError
from cbir.learn.settings import Kind
from cbir.library.annotations.fields import field_name, find_field
from cbir.library.core.shard_set import ShardSet
from cbir.library.index.dates import read_dates
from cbir.store.annotations import StoredField
from cbir.store.filters import Filter, HasValue, in_folder
from cbir.store.shard_connections import ShardConnections
from cbir.util.paths import PathLike
from cbir.util.progress import Progress, silent
from cbir.util.text import contents

_DATE = re.compile(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?")
_TEST = re.compile(r"(.+?)\s*(?:(!=|<=|>=|==?|<|>)\s*(.*))?", re.DOTALL)
_DATE_FORMS = "Write 2019, 2019-06, 2019-06-30, or a range such as 2019-06..2020 or 2019.."
_TEST_FORMS = 'Write label=dog, keywords=beach, "rating>=4", rating=2..4, or label= for no value.'
Tests = str | Iterable[str]


class _Kept(NamedTuple):
    asked: object
    wanted: Filter


def choose(
    shards: ShardSet,
    within: PathLike | None,
    taken: str | int | None,
    where: Tests,
    progress: Progress = silent,
) -> Filter:
    """Return the filter that a verb's `within`, `taken` and `where` describe."""
    tests = [where] if isinstance(where, str) else list(map(str, where))
    # Callers repeat one filter, and settling it takes as long as a search.
    asked, kept = (taken, tests, shards.revisions()), shards.derived.get("filter")
    if not (isinstance(kept, _Kept) and kept.asked == asked):
        kept = shards.derived["filter"] = _Kept(asked, _settled(shards, taken, tests, progress))
    return kept.wanted._replace(folder=in_folder(within).folder)


def _settled(
    shards: ShardSet, taken: str | int | None, tests: list[str], progress: Progress
) -> Filter:
    wanted = Filter(taken=None if taken is None else _period(str(taken)))
    for text in tests:
        with shards.reading() as connections:
            wanted = _with_test(wanted, connections.fields(), text.strip())
    if wanted.taken or wanted.cameras:
        try:
            read_dates(shards, progress)
        except ReadOnlyError as error:
            advice = "Run `cbir index` once, where it can be written to."
            raise ReadOnlyError(f"this library has no dates or cameras yet. {advice}") from error
    return wanted


def _period(text: str) -> tuple[str, str]:
    first, dots, last = (part.strip() for part in text.partition(".."))
    if not (first or last):
        raise ArgumentError(f'"{text}" is not a date. {_DATE_FORMS}')
    start = _date(first) if first else ""
    end = _date(last) if last else "9999" if dots else start
    if start > end + "~":
        raise ArgumentError(f'"{text}" ends before it starts. {_DATE_FORMS}')
    return start, end


def _date(text: str) -> str:
    with suppress(ValueError):
        if match := _DATE.fullmatch(text):
            year, month, day = (int(part or 1) for part in match.groups())
            return date(year, month, day).isoformat()[: 1 + 3 * (match.lastindex or 1)]
    raise ArgumentError(f'"{text}" is not a date. {_DATE_FORMS}')


def _with_test(wanted: Filter, fields: Mapping[str, StoredField], text: str) -> Filter:
    if not (match := _TEST.fullmatch(text)):
        raise ArgumentError(f'"{text}" is not a test. {_TEST_FORMS}')
    name, sign, value = field_name(match[1]), match[2] or "!=", match[3] or ""
    if name == "keyword" and name not in fields:
        name = "keywords"
    is_camera = name == "camera" and name not in fields
    if name not in fields and not is_camera:
        known = ", ".join([*fields, "camera"])
        raise ArgumentError(f'there is no field "{name}". Choose from: {known}. {_TEST_FORMS}')
    is_score = not is_camera and fields[name].kind == "score"
    if sign[0] in "<>" and not (is_score and value):
        raise ArgumentError(
            f'"{text}": {sign} needs a field of scores, and a number. {_TEST_FORMS}'
        )
    negated = (sign == "!=") == bool(value)
    if is_camera:
        return wanted._replace(cameras=(*wanted.cameras, (value, negated)))
    test = HasValue(name, negated=negated)
    if value and is_score:
        low, high = _range(text, sign, value)
        test = test._replace(low=low, high=high)
    elif value:
        test = test._replace(label=value, among_keywords=fields[name].kind == "keywords")
    return wanted._replace(values=(*wanted.values, test))


def _range(text: str, sign: str, value: str) -> tuple[float | None, float | None]:
    with suppress(ValueError):
        ends = [float(end) if end.strip() else None for end in value.split("..")]
        low, high = ends * 2 if len(ends) == 1 else ends
        is_number = all(math.isfinite(end) for end in ends if end is not None)
        if is_number and sign[0] not in "<>":
            return low, high
        if is_number and low is not None and len(ends) == 1:
            if len(sign) == 1:
                low = math.nextafter(low, math.inf if sign == ">" else -math.inf)
            return (low, None) if sign[0] == ">" else (None, low)
    raise ArgumentError(f'"{text}": "{value}" is not a number. {_TEST_FORMS}')


def value_test(
    connections: ShardConnections,
    field: str | None,
    label: str | None,
    low: float | None,
    high: float | None,
    without: bool,
) -> tuple[HasValue, ...]:
    """Return the test that these ask for, if any. Without a `field`, it is of the default one."""
    kind = _kind_of_test(label, low, high)
    if field is None and kind is None and not without:
        return ()
    stored = find_field(connections.fields(), field, kind if field is None else None)
    if kind == "label" and stored.kind == "keywords":
        return (HasValue(stored.name, label, negated=without, among_keywords=True),)
    if kind not in (None, stored.kind):
        raise ArgumentError(
            f'the field "{stored.name}" holds {contents(stored.kind)}, '
            f"so it cannot be filtered by {kind}"
        )
    return (HasValue(stored.name, label, low, high, negated=without),)


def _kind_of_test(label: str | None, low: float | None, high: float | None) -> Kind | None:
    ends = [end for end in (low, high) if end is not None]
    if any(map(math.isnan, ends)):
        raise ArgumentError("the ends of a range of scores must be numbers, not NaN")
    if label is None:
        return "score" if ends else None
    if ends:
        raise ArgumentError("filter by a label or by a range of scores; no field holds both")
    return "label"
