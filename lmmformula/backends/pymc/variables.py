"""The backend whose numbers are PyMC's variables, named as in the summary."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...arrays import Floats
from ...families.base.family import Array
from ...families.base.links import NUMERIC, SYMBOLIC, unconstrained
from ...model.backend import NormalEffects, Number
from ...model.declaration import declare, reported
from ...model.names import without_slash
from ...model.specification import Specification
from ...model.term import Declaration, Predictors
from ...numerics.special import Tensor
from ...priors.distribution import Distribution, truncated
from ...priors.joint import draw_in_order, log_chance_of_order
from ...priors.matching import ResolvedPrior
from ..numpy.backend import NumpyBackend

_DISTRIBUTIONS: dict[str, Callable[..., Any]] = {
    "normal": pm.Normal.dist,
    "student_t": lambda nu, mu, sigma: pm.StudentT.dist(nu, mu=mu, sigma=sigma),
    "cauchy": pm.Cauchy.dist,
    "logistic": pm.Logistic.dist,
    "double_exponential": pm.Laplace.dist,
    "lognormal": pm.LogNormal.dist,
    "exponential": pm.Exponential.dist,
    "gamma": pm.Gamma.dist,
    "chi_square": lambda nu: pm.Gamma.dist(nu / 2, 0.5),
    "inv_gamma": pm.InverseGamma.dist,
    "weibull": pm.Weibull.dist,
    "beta": pm.Beta.dist,
    "uniform": pm.Uniform.dist,
}
_HALVED: dict[str, Callable[..., Any]] = {
    "normal": pm.HalfNormal.dist,
    "student_t": lambda nu, sigma: pm.HalfStudentT.dist(nu, sigma=sigma),
    "cauchy": pm.HalfCauchy.dist,
}


def _whole(prior: Distribution) -> Any:
    return _DISTRIBUTIONS[prior.spelling.name](*np.array(prior.spelling.arguments))


def _log_density(prior: Distribution, value: Tensor) -> Tensor:
    if prior.spelling.name == "lkj":  # of one correlation
        return pm.logp(pm.Beta.dist(*np.repeat(prior.spelling.arguments, 2)), (value + 1) / 2) - math.log(2)
    logp = pm.logp(_whole(prior), value) - math.log(
        truncated(prior.spelling).mass_between(prior.lower, prior.upper)
    )
    return pt.switch((value >= prior.lower) & (value <= prior.upper), logp, -np.inf)


def _variable(name: str, prior: Distribution) -> Tensor:
    kind, arguments, model = prior.spelling.name, np.array(prior.spelling.arguments), pm.modelcontext(None)
    if kind != "lkj" and (prior.lower, prior.upper) == (
        (whole := truncated(prior.spelling)).lower,
        whole.upper,
    ):
        return model.register_rv(_whole(prior), name)
    if kind in _HALVED and (arguments[-2], prior.lower, prior.upper) == (0, 0, math.inf):
        return model.register_rv(_HALVED[kind](*arguments[:-2], arguments[-1]), name)
    # pm.Truncated loses digits in far tails, and gives up drawing from them.
    ends = [np.float64(x) if math.isfinite(x) else None for x in (prior.lower, prior.upper)]
    return pm.CustomDist(
        name,
        logp=lambda value: _log_density(prior, value),
        random=lambda rng, size: prior.quantile(rng.random(size)),
        support_point=lambda rv, size: pt.full_like(rv, prior.quartiles[1]),
        default_transform=pm.distributions.transforms.Interval(*ends),
        class_name=f"Truncated_{kind}",
    )


def _dims(name: str, *lengths: int) -> list[str]:
    """Bambi drops the draws of a variable whose dimensions have no names."""
    coords = {f"{name}__axis_{k + 1}": range(length) for k, length in enumerate(lengths)}
    pm.modelcontext(None).add_coords(coords)
    return list(coords)


class PymcBackend:
    """It adds to the PyMC model in whose context it is used."""

    def scalar(self, prior: ResolvedPrior) -> Tensor:
        parameter, distribution = prior.parameter, prior.distribution
        if distribution.fixed is not None:
            return pt.constant(distribution.fixed, dtype="float64")
        return _variable(without_slash(parameter.alias or parameter.name), distribution)

    def ordered(self, name: str, priors: Sequence[ResolvedPrior]) -> Tensor:
        distributions = [row.distribution for row in priors]
        starts = np.array([row.parameter.start for row in priors])

        def logp(value: Tensor, _: Tensor) -> Tensor:
            total = sum(_log_density(prior, value[..., k]) for k, prior in enumerate(distributions))
            is_rising = pt.all(value[..., 1:] > value[..., :-1], axis=-1)
            return pt.switch(is_rising, total - log_chance_of_order(distributions), -np.inf)

        return pm.CustomDist(
            name,
            starts,
            logp=logp,
            random=lambda _, rng, size: draw_in_order(distributions, rng, 1)[:, 0],
            support_point=lambda rv, size, starts: starts,
            signature="(k)->(k)",
            default_transform=pm.distributions.transforms.ordered,
            class_name="Ordered",
            dims=_dims(name, len(priors)),
        )

    def effects(self, prior: NormalEffects) -> tuple[Tensor, Tensor]:
        """Shaped (level, effect), and non-centred."""
        name, width = without_slash(prior.name).removesuffix("()"), len(prior.sds)
        dims = (f"{name}__level", f"{name}__coefficient")
        pm.modelcontext(None).add_coords({dims[0]: prior.levels, dims[1]: prior.labels})
        factor = pt.constant(np.eye(width))
        for number, (members, eta) in enumerate(prior.correlated, 1):
            transform = pm.distributions.transforms.CholeskyCorrTransform(len(members))
            transform.name = "cholesky"  # PyMC loses a variable whose transform's name has an underscore
            label = f"L_{name}" + f"_{number}" * (number > 1)
            own = pm.LKJCorr(
                label,
                n=len(members),
                eta=np.float64(eta),
                default_transform=transform,
                dims=_dims(label, len(members), len(members)),
            )
            factor = own if len(members) == width else factor[np.ix_(members, members)].set(own)
        root = self.stack(prior.sds)[:, None] * factor
        root = root if np.array_equal(prior.basis, np.eye(width)) else prior.basis @ root
        axes = dims if width == len(prior.labels) else (dims[0], *_dims(f"z_{name}", width))
        standard = pm.Normal(f"z_{name}", dims=axes) if width else pt.zeros((len(prior.levels), 0))
        standard = standard if prior.mixing is None else prior.mixing @ standard
        return pm.Deterministic(f"r_{name}", standard @ root.T, dims=dims), root

    def stack(self, numbers: Sequence[Number]) -> Tensor:
        return pt.stack([pt.as_tensor(x, dtype="float64") for x in numbers]) if numbers else pt.zeros(0)

    def dot(self, matrix: Floats, vector: Tensor, rows: Array | None = None) -> Tensor:
        product = (matrix * vector).sum(axis=1)
        return product if rows is None else product[rows]

    def add(
        self, base: Tensor, offset: Floats | None, varying: Sequence[tuple[Tensor, Array, Floats]]
    ) -> Tensor:
        total = base if offset is None else base + offset
        for effects, codes, weights in varying:
            total += sum(effects[:, k][codes] * x for k, x in enumerate(weights.T) if x.any())
        return total

    def on_link(self, number: Tensor, domain: tuple[float, float]) -> Tensor:
        return unconstrained(SYMBOLIC, number, domain)


def declare_parameters(specification: Specification) -> Predictors:
    """Add the priors, and a variable for every row of the summary."""
    structure, backend, model = specification.structure, PymcBackend(), pm.modelcontext(None)
    declared = declare(specification, backend)
    scalars = reported(structure, SYMBOLIC, declared)
    for name in summary_names(specification):
        if without_slash(name) not in model:
            scalars[name] = pm.Deterministic(without_slash(name), pt.as_tensor(scalars[name]).copy())
    return Predictors(backend, structure.matrices, scalars, declared.effects)


def summary_names(specification: Specification) -> list[str]:
    """Only numbers show which derived rows exist."""
    return list(reported(specification.structure, NUMERIC, at_medians(specification)))


def at_medians(specification: Specification) -> Declaration:
    return declare(specification, _AtMedians(1, np.random.default_rng(0)))


class _AtMedians(NumpyBackend):
    def scalar(self, prior: ResolvedPrior) -> Floats:
        fixed = prior.distribution.fixed
        return np.full(1, prior.distribution.quartiles[1] if fixed is None else fixed)

    def ordered(self, name: str, priors: Sequence[ResolvedPrior]) -> Floats:
        return np.array([[row.parameter.start] for row in priors])
