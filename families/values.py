"""What a family's functions read: each parameter on its natural scale, and the response's columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from lmmformula.formula import Expression, evaluate
from lmmformula.kernels.special import Tensor

from .links import LINKS, Namespace

COVARIATE = "covariate "  # prefixes a non-linear formula's columns, which may be named like a response's


@dataclass(frozen=True)
class Wiring:
    """How a family's parameters follow from the linear predictors."""

    links: Mapping[str, str]  # for each of the family's parameters
    predictors: frozenset[str]  # names that have a linear predictor, be it only a constant
    nonlinear: Mapping[str, Expression] = field(default_factory=dict)
    tied: Mapping[str, str] = field(default_factory=dict)
    at_bound: Mapping[str, float] = field(default_factory=dict)  # fixed where the link is infinite
    settings: Mapping[str, Any] = field(default_factory=dict)  # what the family learnt from the data


class Values:
    """`v.sigma` is a parameter, `v.y` a column of the outcome, and `v.curve` one of its settings.

    The values are symbols when a density is compiled, and arrays shaped (draw, row) otherwise. `v.xp`
    has the matching functions.
    """

    def __init__(
        self,
        wiring: Wiring,
        xp: Namespace,
        predictor: Callable[[str], Tensor],
        column: Callable[[str], Tensor],
    ) -> None:
        self.wiring, self.xp, self._predictor, self.column = wiring, xp, predictor, column

    def __getattr__(self, name: str) -> Tensor:
        if name.startswith("_"):
            raise AttributeError(name)
        self.__dict__[name] = self[name]
        return self.__dict__[name]

    def __getitem__(self, name: str) -> Tensor:
        name = self._untied(name)
        if name in self.wiring.at_bound:
            return self.wiring.at_bound[name]
        if name in self.wiring.links:
            return LINKS[self.wiring.links[name]].inverse(self.xp, self.linear(name))
        return self.wiring.settings[name] if name in self.wiring.settings else self.column(name)

    def has(self, name: str) -> bool:
        """Whether an optional parameter is anything other than a fixed zero."""
        return self.wiring.at_bound.get(self._untied(name)) != 0

    def linear(self, name: str) -> Tensor:
        """A parameter on the scale of its link."""
        name = self._untied(name)
        if name in self.wiring.nonlinear:
            return evaluate(self.wiring.nonlinear[name], self._in_formula, self.xp)
        return self._predictor(name)

    def log(self, name: str) -> Tensor:
        """The log of a parameter, exact where the parameter itself would round to zero."""
        return self._through_link(name, "log", self.xp.log)

    def log1m(self, name: str) -> Tensor:
        """The log of one minus a probability."""
        return self._through_link(name, "log1m", lambda p: self.xp.log1p(-p))

    def _through_link(self, name: str, form: str, plain: Callable[[Tensor], Tensor]) -> Tensor:
        name = self._untied(name)
        exact = None if name in self.wiring.at_bound else getattr(LINKS[self.wiring.links[name]], form)
        return exact(self.xp, self.linear(name)) if exact else plain(self[name])

    def _untied(self, name: str) -> str:
        while name in self.wiring.tied:
            name = self.wiring.tied[name]
        return name

    def _in_formula(self, name: str) -> Tensor:
        name = self._untied(name)
        if name in self.wiring.links:
            return self[name]
        if name in self.wiring.nonlinear or name in self.wiring.predictors:
            return self.linear(name)
        return self.column(COVARIATE + name)
