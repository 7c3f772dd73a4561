"""Give each parameter the narrowest of the user's priors that matches it, or its default."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from ..console import Printable
from ..errors import PriorError, did_you_mean, list_some
from .distribution import Distribution, truncated
from .syntax import JOINT_DISTRIBUTIONS, NamedDistribution, Prior


@dataclass(frozen=True)
class SampledParameter:
    """A number that needs a prior, or several that have a `joint` one."""

    name: str  # as brms names its draws; "Intercept" is the one at the mean of the predictors
    class_: str
    default: NamedDistribution | None
    start: float
    unit: float  # a large but plausible change
    dpar: str | None = None
    coef: str | None = None
    group: str | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    starts: tuple[float, ...] = ()  # others, from which to look for a better mode
    joint: str = ""  # the one distribution that it takes
    is_scale: bool = False  # an SD of normal effects, which the likelihood reads only through those
    domain: tuple[float, float] | None = None  # of a family's parameter, which is read through a link
    alias: str = ""  # its own name, where the summary has another quantity under `name`

    def selector(self) -> str:
        parts = {"class_": self.class_, "coef": self.coef, "group": self.group, "dpar": self.dpar}
        return ", ".join(f"{name}={value!r}" for name, value in parts.items() if value)


@dataclass(frozen=True)
class ResolvedPrior:
    parameter: SampledParameter
    distribution: Distribution
    is_default: bool


class PriorTable(Printable, Mapping[str, ResolvedPrior]):
    """Every prior of a model, by the name of its parameter."""

    def __init__(self, rows: Sequence[ResolvedPrior]) -> None:
        self._rows = {row.parameter.name: row for row in rows}
        if len(self._rows) < len(rows):
            names = pd.Index([row.parameter.name for row in rows])
            twice = names[names.duplicated()][0]
            raise PriorError(f"two parameters would both be named '{twice}'. Rename one of their columns.")

    def __getitem__(self, name: str) -> ResolvedPrior:
        return self._rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def to_frame(self) -> pd.DataFrame:
        """A row for each parameter, with brms's columns."""
        rows = [
            {
                "prior": str(row.distribution),
                "class": row.parameter.class_,
                **{name: getattr(row.parameter, name) or "" for name in ("coef", "group", "dpar")},
                "lb": _bound(row.distribution.lower),
                "ub": _bound(row.distribution.upper),
                "source": "default" if row.is_default else "user",
            }
            for row in self.values()
        ]
        return pd.DataFrame(rows, index=pd.Index(list(self), name="parameter"))

    def __repr__(self) -> str:
        return self.to_frame().rename_axis(None).to_string()

    def _repr_html_(self) -> str:
        return self.to_frame().to_html()


def _bound(value: float) -> str:
    return f"{value:.12g}" if math.isfinite(value) else ""


def _same_coefficient(given: str, actual: str | None) -> bool:
    """The order of an interaction's parts does not matter."""
    return sorted(given.replace(" ", "").split(":")) == sorted((actual or "").replace(" ", "").split(":"))


def matches(prior: Prior, parameter: SampledParameter) -> bool:
    return (
        prior.class_ == parameter.class_
        and prior.dpar == parameter.dpar
        and prior.group in (None, parameter.group)
        and (prior.coef is None or _same_coefficient(prior.coef, parameter.coef))
    )


def narrowest(priors: Sequence[Prior], parameter: SampledParameter) -> Prior | None:
    found = [prior for prior in priors if matches(prior, parameter)]
    if parameter.default and parameter.default.name == "constant":
        # It is pinned to identify the model's scale, so only a prior that names it may free it.
        found = [prior for prior in found if prior.coef is not None]
    return max(found, key=lambda prior: (prior.coef is not None, prior.group is not None), default=None)


def assign_priors(parameters: Sequence[SampledParameter], priors: Sequence[Prior]) -> PriorTable:
    targets = set()
    for prior in priors:
        if not any(matches(prior, parameter) for parameter in parameters):
            raise _unmatched(prior, parameters)
        target = (prior.class_, prior.dpar, prior.group, tuple(sorted((prior.coef or "").split(":"))))
        if target in targets:
            raise PriorError(f"{prior!r} is the second prior for the same parameters. Keep one.")
        targets.add(target)
    return PriorTable([assign(parameter, narrowest(priors, parameter)) for parameter in parameters])


def assign(parameter: SampledParameter, prior: Prior | None) -> ResolvedPrior:
    if prior is None:
        if parameter.default is None:
            raise PriorError(
                f"'{parameter.name}' belongs to a non-linear formula, so its scale cannot be read from the "
                f'data. Give it a prior, as in lmm.prior("normal(0, 1)", nlpar={parameter.dpar!r}).'
            )
        bounded = Distribution if parameter.joint else truncated
        return ResolvedPrior(parameter, bounded(parameter.default, *parameter.bounds), True)
    name = prior.distribution.name
    if parameter.joint and (name, prior.lb, prior.ub) != (parameter.joint, None, None):
        raise PriorError(
            f"{prior!r} cannot be used: class '{parameter.class_}' takes {parameter.joint}() without bounds."
        )
    if parameter.joint:
        return ResolvedPrior(parameter, Distribution(prior.distribution, *parameter.bounds), False)
    if name in JOINT_DISTRIBUTIONS:
        raise PriorError(f"{prior!r} cannot be used: {name}() is not a distribution of one number.")
    lower = parameter.bounds[0] if prior.lb is None else max(prior.lb, parameter.bounds[0])
    upper = parameter.bounds[1] if prior.ub is None else min(prior.ub, parameter.bounds[1])
    is_at_edge = prior.distribution.name == "constant" and prior.distribution.arguments[0] in parameter.bounds
    if is_at_edge and not parameter.is_scale:
        raise PriorError(f"{prior!r} cannot be used: it fixes '{parameter.name}' at the edge of its range.")
    try:
        return ResolvedPrior(parameter, truncated(prior.distribution, lower, upper), False)
    except PriorError as error:
        raise PriorError(f"{prior!r} cannot be used for '{parameter.name}': {error}") from None


def _unmatched(prior: Prior, parameters: Sequence[SampledParameter]) -> PriorError:
    hints = [
        did_you_mean(given, known)
        for field in ("class_", "coef", "group", "dpar")
        if (given := getattr(prior, field))
        and given not in (known := {getattr(parameter, field) or "" for parameter in parameters})
    ]
    options = list_some([f"\n    {parameter.selector()}" for parameter in parameters], 40).replace(
        ", \n", "\n"
    )
    return PriorError(f"{prior!r} matches no parameter.{''.join(hints)} This model has:{options}")


def with_defaults(given: Sequence[Prior], defaults: Sequence[Prior]) -> list[Prior]:
    """The user's priors, and each default that is not for exactly the same parameters."""

    def target(prior: Prior) -> tuple[str | None, ...]:
        return prior.class_, prior.dpar, prior.coef, prior.group, prior.resp

    taken = set(map(target, given))
    return [*given, *(prior for prior in defaults if target(prior) not in taken)]
