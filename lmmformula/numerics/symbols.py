"""Trace one row's density in scalar symbols, from which kernels and PyMC's likelihoods are both made."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from .special import Tensor

# A density with a kink has no curvature for the pilot to measure. It adds this factor times a term that
# rounds the kink off. The factor is zero, except in a twin of the kernel that only the pilot uses.
ROUNDING = pt.constant(0.0, dtype="float64", name="rounding")


@dataclass
class Symbols:
    """Hands out a symbol for each name that a density reads."""

    inputs: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)

    def input(self, name: str) -> Tensor:
        return self.inputs.setdefault(name, pt.dscalar(name))

    def data(self, name: str) -> Tensor:
        return self.columns.setdefault(name, pt.dscalar(name))

    def trace(self, density: Callable[["Symbols"], Tensor]) -> Tensor:
        """The density, after which only the symbols that it uses are kept."""
        logp = density(self)
        used = set(ancestors([logp]))
        self.inputs = {name: symbol for name, symbol in self.inputs.items() if symbol in used}
        self.columns = {name: symbol for name, symbol in self.columns.items() if symbol in used}
        return logp
