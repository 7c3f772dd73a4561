"""The record that describes a family."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lmmformula.designs import Design
from lmmformula.designs.records import ResponseSide
from lmmformula.numerics.special import Tensor

from .links import PROBABILITY_LINKS
from .scales import Scale
from .values import Values
from .words import USUAL_WORDS, spell_family

type Array = NDArray[Any]


@dataclass(frozen=True)
class Parameter:
    name: str
    links: tuple[str, ...] = ("identity",)  # the default first
    domain: tuple[float, float] = (-math.inf, math.inf)
    default: float | None = None  # its fixed value unless a formula or a value is given or `implied`
    follows: str | None = None  # without a formula of its own, it gets a copy of this parameter's
    # Without a formula, a value or a prior: a copy of the "first formula", with correlated group effects,
    # or an intercept that varies between "participants".
    implied: Literal["first formula", "participants"] | None = None
    is_relative: bool = False  # only its ratios between rows are identified, so it is 1 at a reference
    is_unsigned: bool = False  # its negative fits as well, so its first free coefficient is positive


def positive_parameter(name: str, default: float | None = None) -> Parameter:
    return Parameter(name, ("log", "identity", "softplus"), (0.0, math.inf), default)


def spread_parameter(name: str) -> Parameter:
    """For what shapes a skewed family's tail. Held constant, it would leave the mean to follow the peak."""
    return replace(positive_parameter(name), implied="first formula")


def probability_parameter(name: str, default: float | None = None) -> Parameter:
    return Parameter(name, (*PROBABILITY_LINKS, "identity"), (0.0, 1.0), default)


@dataclass(frozen=True)
class Outcome:
    """A response that has passed its family's checks."""

    columns: Mapping[str, Array]  # numbers for each row: "y", and whatever else the density reads
    settings: Mapping[str, Any] = field(default_factory=dict)  # they may change the compiled density
    labels: tuple[str, ...] = ()  # of the categories that the columns number from 0
    notes: tuple[str, ...] = ()  # printed in the summary
    thresholds: int = 0  # ordered intercepts, which the density reads as v.linear("Intercept[k]")
    # The columns that a prediction needs, such as the number of trials, from the response of new data.
    encode: Callable[[ResponseSide], Mapping[str, Array]] = lambda _: {}
    # Row numbers shaped (set, slot), from `sets.read_sets`. The density then describes one set.
    sets: Array | None = None
    # By parameter: columns that the data cannot identify, whose effects are 0 unless given a prior.
    pinned: Mapping[str, frozenset[str]] = field(default_factory=dict)
    learnt: Mapping[str, float] = field(default_factory=dict)  # the family's options that the data have set
    thresholds_rise: bool = True
    threshold_groups: Mapping[str, int] = field(default_factory=dict)  # by level of thres(gr = ): how many
    # Row numbers shaped (observation, slot), whose residuals the density reads together.
    windows: Array | None = None
    serial_correlations: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # with their bounds
    correlation_matrix: tuple[str, tuple[str, ...]] | None = None  # of residuals: its class and its labels
    shares: tuple[str, ...] = ()  # of a mixture's components, unless they are predicted
    rising_intercepts: tuple[str, ...] = ()  # the parameters whose order tells those components apart

    @property
    def is_ordinal(self) -> bool:
        return self.thresholds > 0


@dataclass(frozen=True)
class Family:
    """A response distribution. The symbolic functions describe one row; the others work on arrays."""

    name: str
    parameters: tuple[Parameter, ...]
    read: Callable[[Design], Outcome]
    scales: Callable[[Outcome, Mapping[str, str]], Mapping[str, Scale]]  # given each parameter's link
    logp: Callable[[Values], Tensor]  # symbolic
    simulate: Callable[[np.random.Generator, Values], Mapping[str, Any]]  # new outcome columns
    mean: Callable[[Values], Array] = lambda v: v.mu
    terms: tuple[str, ...] = ()  # the response terms that `read` handles
    options: tuple[str, ...] = ()  # numbers that a line such as "guess_limit = 2" gives to `read`
    # Symbolic: log P(Y <= x) and log P(Y > x). A family that has them takes cens() and trunc().
    tails: Callable[[Values, Tensor], tuple[Tensor, Tensor]] | None = None
    discrete: bool = False
    # Symbolic or not: what a standardised effect on mu is measured in, when mu has the identity link.
    effect_unit: Callable[[Values], Tensor] | None = None
    derived: Mapping[str, Callable[[Values], Array]] = field(default_factory=dict)  # added to the summary
    # If a function of y is normal(mu, sigma): that function's values and log slopes, to pool rows.
    to_normal: Callable[[Array], tuple[Array, Array | float]] | None = None
    curves: tuple[str, ...] = ()  # if any, `link` chooses the setting `curve` and mu has the identity link
    specialise: Callable[[Outcome], "Family"] | None = None  # where the parameters depend on the data
    meaning: str = ""  # of mu, in words
    words: Mapping[str, str] = field(
        default_factory=dict
    )  # for other parameters and `derived`, without "the"
    title: str = ""  # in a paper, if that is not its name spelt out
    target_accept: float = 0.8
    has_one_mode: bool = False  # its likelihood is log-concave or as good, so no search for modes is needed
    is_smooth_in_time: bool = False  # `y` is a time, and a cell's trials can be summed by quadrature
    is_circular: bool = False  # `mu` is an angle

    @property
    def printed_name(self) -> str:
        return self.title or spell_family(self.name)

    def word_for(self, name: str) -> str:
        """What a paper calls a parameter or a derived quantity, without an article."""
        if name == "mu":
            return self.meaning.removeprefix("the ") or "location"
        return self.words.get(name) or USUAL_WORDS.get(name) or f"parameter {name}"
