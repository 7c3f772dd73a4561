"""Give each unknown the narrowest of the user's priors that matches it, or its default."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from ..errors import PriorError, did_you_mean, list_some
from .distribution import Distribution, truncated
from .shared_scale import SharedScale
from .syntax import NamedDistribution, Prior


@dataclass(frozen=True)
class SampledParameter:
    """A number that needs a prior, or all the correlations of one grouping factor."""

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

    def selector(self) -> str:
        parts = {"class_": self.class_, "coef": self.coef, "group": self.group, "dpar": self.dpar}
        return ", ".join(f"{name}={value!r}" for name, value in parts.items() if value)


@dataclass(frozen=True)
class ResolvedPrior:
    parameter: SampledParameter
    distribution: Distribution
    is_default: bool


class PriorTable(Mapping[str, ResolvedPrior]):
    """Every prior of a model, by the name of its parameter."""

    def __init__(self, rows: Sequence[ResolvedPrior], shared_scales: tuple[SharedScale, ...] = ()) -> None:
        self.shared_scales = shared_scales  # only the models of a default Bayes factor have any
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


def matches(prior: Prior, unknown: SampledParameter) -> bool:
    return (
        prior.class_ == unknown.class_
        and prior.dpar == unknown.dpar
        and prior.group in (None, unknown.group)
        and (prior.coef is None or _same_coefficient(prior.coef, unknown.coef))
    )


def narrowest(priors: Sequence[Prior], unknown: SampledParameter) -> Prior | None:
    found = [prior for prior in priors if matches(prior, unknown)]
    if unknown.default and unknown.default.name == "constant":
        # It is pinned to identify the model's scale, so only a prior that names it may free it.
        found = [prior for prior in found if prior.coef is not None]
    return max(found, key=lambda prior: (prior.coef is not None, prior.group is not None), default=None)


def assign_priors(unknowns: Sequence[SampledParameter], priors: Sequence[Prior]) -> PriorTable:
    targets = set()
    for prior in priors:
        if not any(matches(prior, unknown) for unknown in unknowns):
            raise _unmatched(prior, unknowns)
        target = (prior.class_, prior.dpar, prior.group, tuple(sorted((prior.coef or "").split(":"))))
        if target in targets:
            raise PriorError(f"{prior!r} is the second prior for the same parameters. Keep one.")
        targets.add(target)
    return PriorTable([assign(unknown, narrowest(priors, unknown)) for unknown in unknowns])


def assign(unknown: SampledParameter, prior: Prior | None) -> ResolvedPrior:
    if prior is None:
        if unknown.default is None:
            raise PriorError(
                f"'{unknown.name}' belongs to a non-linear formula, so its scale cannot be read from the "
                f'data. Give it a prior, as in lmm.prior("normal(0, 1)", nlpar={unknown.dpar!r}).'
            )
        return ResolvedPrior(unknown, truncated(unknown.default, *unknown.bounds), True)
    if (prior.distribution.name == "lkj") != (unknown.class_ == "cor"):
        raise PriorError(f"{prior!r} cannot be used: class 'cor' takes lkj(eta), and no other class does.")
    if unknown.class_ == "cor" and (prior.lb, prior.ub) != (None, None):
        raise PriorError(f"{prior!r} cannot be used: a correlation matrix takes no bounds.")
    lower = unknown.bounds[0] if prior.lb is None else max(prior.lb, unknown.bounds[0])
    upper = unknown.bounds[1] if prior.ub is None else min(prior.ub, unknown.bounds[1])
    is_at_edge = prior.distribution.name == "constant" and prior.distribution.arguments[0] in unknown.bounds
    if is_at_edge and unknown.class_ != "sd":
        raise PriorError(f"{prior!r} cannot be used: it fixes '{unknown.name}' at the edge of its range.")
    try:
        return ResolvedPrior(unknown, truncated(prior.distribution, lower, upper), False)
    except PriorError as error:
        raise PriorError(f"{prior!r} cannot be used for '{unknown.name}': {error}") from None


def _unmatched(prior: Prior, unknowns: Sequence[SampledParameter]) -> PriorError:
    hints = [
        did_you_mean(given, known)
        for field in ("class_", "coef", "group", "dpar")
        if (given := getattr(prior, field))
        and given not in (known := {getattr(unknown, field) or "" for unknown in unknowns})
    ]
    options = list_some([f"\n    {unknown.selector()}" for unknown in unknowns], 40).replace(", \n", "\n")
    return PriorError(f"{prior!r} matches no parameter.{''.join(hints)} This model has:{options}")
