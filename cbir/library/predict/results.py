"""What labelling, scoring, tuning and auditing return."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cbir.learn.settings import Kind, Settings
from cbir.library.notebook import as_html
from cbir.library.results import Failure


class Voter(NamedTuple):
    path: Path | None
    """None for a prototype."""
    value: str | float
    distance: float
    weight: float


@dataclass(frozen=True)
class Labelled:
    path: Path | None
    """None for an image that was not given as a file."""
    label: str | None
    """None where the vote abstained."""
    confidence: float
    """The estimated chance that the likeliest label is right."""
    voters: tuple[Voter, ...] = ()
    share: float = 0
    """That label's share of the vote."""


@dataclass(frozen=True)
class Scored:
    path: Path | None
    score: float
    uncertainty: float | None
    """The RMS error of the same method on the nearest examples, each left out in turn."""
    voters: tuple[Voter, ...] = ()


class Predictions[Prediction: Labelled | Scored](list[Prediction]):
    """A list of predictions that also says how they were made."""

    def __init__(
        self,
        items: Iterable[Prediction],
        field: str,
        settings: Settings,
        tuned: bool,
        failed: list[Failure],
    ) -> None:
        super().__init__(items)
        self.field = field
        self.settings = settings
        self.tuned = tuned
        self.failed = failed

    def _repr_html_(self) -> str:
        return as_html(((each.path, _caption(each)) for each in self), len(self))


def _caption(made: Labelled | Scored) -> str:
    if isinstance(made, Scored):
        return f"{made.score:,.2f}"
    return f"{made.label or 'unsure'} ({made.confidence:.0%})"


@dataclass(frozen=True)
class Tuning:
    field: str
    kind: Kind
    settings: Settings
    examples: int
    error: float
    """The error rate, or mean absolute error, on examples that the choice did not see."""
    standard_error: float
    baseline: float
    """The error of always answering with the commonest label, or the median score."""
    by_space: dict[str, float]
    """Each space's best leave-one-out error. The choice saw these, so they flatter it."""


@dataclass(frozen=True)
class Finding:
    finding: str
    """`suspect`, `outlier`, `blank`, `tiny` or `next`."""
    path: Path
    given: str | float | None
    suggested: str | float | None
    strength: float
    """Findings of one kind compare by this. docs/learning.md gives each kind's measure."""
    voters: tuple[Voter, ...] = ()
    """The neighbours behind a suspect's suggestion."""
