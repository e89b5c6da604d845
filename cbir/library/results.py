"""What `Library` returns from indexing and searching."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


class Box(NamedTuple):
    """A part of an upright photo, in its pixels, as Pillow's `crop` takes it."""

    left: int
    top: int
    right: int
    bottom: int

    def __str__(self) -> str:
        return ",".join(map(str, self))


class Match(NamedTuple):
    path: Path
    distance: float
    id: int
    """The file's id in this library."""
    change: str | None = None
    """How it differs from the query, in a search for copies or in any orientation."""
    box: Box | None = None
    """The part of it that the query shows, in a search for copies."""


class Matches(list[Match]):
    def _repr_html_(self) -> str:
        from cbir.library.notebook import as_html

        return as_html(((each.path, f"{each.distance:,.2f}") for each in self), len(self))


class Stage(NamedTuple):
    """One level of the funnel."""

    level: str
    candidates: int
    coordinates: int


@dataclass(frozen=True)
class Cost:
    """Coordinates compared, and how many a scan of every image would have compared."""

    coordinates: int
    full_scan: int
    stages: tuple[Stage, ...]


@dataclass(frozen=True)
class QueryResult:
    matches: list[Match]
    """Ordered by distance, then path."""
    cost: Cost

    def _repr_html_(self) -> str:
        return Matches(self.matches)._repr_html_()


@dataclass(frozen=True)
class Failure:
    path: Path
    reason: str


def distinct_failures(by_shard: Iterable[Iterable[Failure]]) -> list[Failure]:
    """Merge shards' failures. Every shard records the folders that could not be read."""
    return sorted({each for own in by_shard for each in own}, key=lambda each: bytes(each.path))


@dataclass
class IndexReport:
    """What one run of `index` found. The counts are of files, and leave links out."""

    added: int = 0
    updated: int = 0
    moved: int = 0
    missing: int = 0
    unchanged: int = 0
    failed: list[Failure] = field(default_factory=list)
    failed_before: int = 0
    """Files that failed in an earlier run and have not changed since."""
    raw_skipped: int = 0
    """Camera RAW files passed over for want of the `raw` extra."""
    unsupported: dict[str, int] = field(default_factory=dict)
    """How many images of types that cbir does not read were passed over, by suffix."""
    offline: list[Path] = field(default_factory=list)
    """Folders that seem to be unplugged. Their photos stay searchable."""
    replaced: list[Path] = field(default_factory=list)
    """Paths where a new picture took the place of an annotated one."""
    stale_spaces: dict[str, str] = field(default_factory=dict)
    """Spaces that could not be brought up to date, and why."""


@dataclass(frozen=True)
class Info:
    path: Path
    images: int
    pictures: int
    """Distinct pictures: identical images count once."""
    missing: int
    failures: int
    bytes: int
    pyramid: str
    spaces: dict[str, dict[str, Any]]
    """How each vector space is made: its groups, model, and how many photos set its scaling."""
    folders: list[Path]
    excludes: list[str]


@dataclass(frozen=True)
class Problem:
    """Something that `check` found wrong."""

    description: str
    repaired: bool = False


@dataclass(frozen=True)
class Forgotten:
    files: int
    annotations: int
