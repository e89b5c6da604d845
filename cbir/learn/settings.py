"""What can be chosen about a vote or a fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

from cbir.errors import ArgumentError

Kind = Literal["label", "score", "keywords"]
Kernel = Literal["plain", "inverse", "shifted", "gaussian"]
Method = Literal["mean", "weighted", "linear", "lwr"]
Basis = Literal["linear", "quadratic"]
Neighbours = int | Literal["all"]

MOST_FITTED = 2000  # neighbours in one fit, whose time grows as the cube of their number


@dataclass(frozen=True)
class Settings:
    space: str = "appearance"
    k: Neighbours = 9
    kernel: Kernel = "gaussian"
    width: float | None = None
    """The Gaussian's h, or the shifted kernel's d0. If None, it adapts to each image."""
    focus: float = 0.3
    """The adaptive width, as a share of the mean distance to the five nearest examples."""
    weights: Mapping[str, float] | None = None
    """What each of the space's feature groups is multiplied by."""
    method: Method = "lwr"
    basis: Basis = "linear"
    ridge: float = 0.01
    """The penalty on a fit's slope, as a share of the neighbours' mean squared distance."""
    extrapolate: bool = False
    """Whether a score may lie beyond the range of the given ones."""
    spread: bool = False
    """Whether labels travel along the neighbour graph, in place of `k` and the kernel."""
    names: bool = False
    """Whether the labels' names join the vote."""

    def __post_init__(self) -> None:
        if self.k != "all" and not (isinstance(self.k, Integral) and self.k >= 1):
            raise ArgumentError(f'k must be at least 1, or "all", not {self.k!r}')
        for name, choices in (("kernel", Kernel), ("method", Method), ("basis", Basis)):
            value = getattr(self, name)
            if value not in get_args(choices):
                allowed = ", ".join(get_args(choices))
                raise ArgumentError(f"the {name} must be one of {allowed}, not {value!r}")
        for name in ("width", "focus"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise ArgumentError(f"the {name} must be a number above 0, not {value}")
        if not 0 <= self.ridge < math.inf:
            raise ArgumentError(f"the ridge must be a number of at least 0, not {self.ridge}")

    @property
    def fits(self) -> bool:
        """Whether the method fits a slope, and so needs the distances between neighbours."""
        return self.method in ("linear", "lwr")

    def describe(self, kind: Kind) -> str:
        """Name the settings that matter for this kind of field."""
        parts = [f"{self.space} space", "spreading" if self.spread else f"k={self.k}"]
        if self.weights and len(set(self.weights.values())) > 1:
            weights = ", ".join(f"{group}={weight:g}" for group, weight in self.weights.items())
            parts[0] += f" ({weights})"
        has_kernel = not self.spread if kind == "label" else self.method in ("weighted", "lwr")
        if has_kernel:
            parts.append(f"{self.kernel} kernel")
            if self.kernel in ("shifted", "gaussian"):
                parts.append(f"width {self.width:g}" if self.width else f"focus {self.focus:g}")
        if kind == "score":
            parts.append(f"method {self.method}")
            if self.fits:
                parts += [f"{self.basis} basis", f"ridge {self.ridge:g}"]
            if self.extrapolate:
                parts.append("extrapolating")
        if self.names:
            parts.append("with the labels' names")
        return ", ".join(parts)


DEFAULTS: dict[Kind, Settings] = {"label": Settings(), "score": Settings(k=8)}
