"""What a library records of how each of its spaces is made. It is stored as JSON."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np

from cbir.spaces.details import DetailedPyramid
from cbir.spaces.geometry import Arrays, Geometry
from cbir.spaces.pyramid import Pyramid
from cbir.util.text import plural

_OLD_FINGERPRINT_DIGITS = 32


@dataclass(frozen=True)
class Recipe(ABC):
    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**data)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}

    @property
    def has_levels(self) -> bool:
        """Whether its coarse levels exist, so that it can be searched."""
        return True

    @abstractmethod
    def geometry(self, name: str, fitted: Arrays) -> Geometry:
        """Return the geometry of the space `name`, which must have its levels."""

    def layouts(self, name: str, fitted: Arrays) -> Sequence[np.dtype[np.void]]:
        """Return the record type of each level that exists."""
        return self.geometry(name, fitted).layouts


@dataclass(frozen=True)
class PixelRecipe(Recipe):
    pyramid: str
    details: Literal["begun", "built"] | None = None

    def geometry(self, name: str, fitted: Arrays) -> Pyramid:
        return (DetailedPyramid if self.details == "built" else Pyramid).parse(self.pyramid)

    def layouts(self, name: str, fitted: Arrays) -> Sequence[np.dtype[np.void]]:
        return (DetailedPyramid if self.details else Pyramid).parse(self.pyramid).layouts


@dataclass(frozen=True)
class ModelRecord:
    name: str
    """Its name on the hub, or its folder."""
    fingerprint: str
    """A hash of its weights."""
    precision: str

    @property
    def has_old_fingerprint(self) -> bool:
        """Whether the hash is of cbir 0.1's kind, which depended on transformers' version."""
        return len(self.fingerprint) == _OLD_FINGERPRINT_DIGITS

    def __str__(self) -> str:
        return f"{self.name} {self.fingerprint:.8} in {self.precision}"


@dataclass(frozen=True)
class FeatureRecipe(Recipe):
    groups: Mapping[str, int]
    """How many features each group has."""
    model: ModelRecord | None = None
    scaling: str | None = None
    """A hash of the fitted scaling. Distances compare only where it is the same."""
    scaled_on: int | None = None
    """How many pictures there were when the scaling was fitted."""
    axes_from: int | None = None
    """How many there were when the coarse levels were."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        model = ModelRecord(**data["model"]) if "model" in data else None
        return cls(**{**data, "model": model})

    @property
    def has_levels(self) -> bool:
        return self.axes_from is not None

    @property
    def full_layout(self) -> np.dtype[np.void]:
        from cbir.spaces.vectors import full_layout

        return full_layout(self.groups)

    def geometry(self, name: str, fitted: Arrays) -> Geometry:
        from cbir.spaces.vectors import VectorGeometry

        return VectorGeometry(name, self.groups, fitted, dict.fromkeys(self.groups, 1.0))

    def layouts(self, name: str, fitted: Arrays) -> Sequence[np.dtype[np.void]]:
        return super().layouts(name, fitted) if self.has_levels else [self.full_layout]

    def __str__(self) -> str:
        if self.model:
            return f"{self.model.name} in {self.model.precision}"
        return f"scaled on {plural(self.scaled_on or 0, 'picture')}"
