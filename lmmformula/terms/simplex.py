"""Shares that add up to one: gamma variables over their sum, which has the Dirichlet distribution."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..errors import Error, PriorError, list_some
from ..families.base.links import Namespace
from ..model.term import Declaration, Term
from ..numerics.special import Tensor
from ..priors.distribution import Distribution, part_of
from ..priors.matching import ResolvedPrior, SampledParameter
from ..priors.syntax import NamedDistribution


class Simplexes(Term):
    """A density must divide each share by their sum, since a sampler gives it the gamma variables."""

    @property
    def simplexes(self) -> Sequence[Sequence[str]]:
        """The names of each one's shares."""
        raise NotImplementedError

    @staticmethod
    def whole(
        shares: Sequence[str], class_: str, dpar: str | None = None, coef: str | None = None
    ) -> SampledParameter:
        """By default all simplexes are equally likely."""
        default = NamedDistribution("dirichlet", (1.0,))
        return SampledParameter(
            shares[0], class_, default, 1.0, 1.0, dpar, coef, bounds=(0.0, math.inf), joint="dirichlet"
        )

    def split_prior(self, prior: ResolvedPrior) -> Iterator[ResolvedPrior]:
        whole = prior.distribution.spelling
        shares = next(shares for shares in self.simplexes if shares[0] == prior.parameter.name)
        if len(whole.arguments) not in (1, len(shares)):
            raise PriorError(
                f"{whole} has {len(whole.arguments)} values, but the simplex "
                f"'{prior.parameter.coef or prior.parameter.class_}' has {len(shares)} steps. Give one value "
                "for each step, or one for all."
            )
        for name, weight in zip(shares, np.broadcast_to(whole.arguments, len(shares)).tolist(), strict=True):
            share = replace(
                prior.parameter, name=name, start=weight, unit=weight**0.5, alias=f"unscaled_{name}"
            )
            gamma = Distribution(NamedDistribution("gamma", (weight, 1.0)), 0.0, math.inf)
            yield ResolvedPrior(share, part_of(gamma, whole), prior.is_default)

    def declare(self, declared: Declaration) -> None:
        declared.scalars |= {name: declared.scalar(name) for shares in self.simplexes for name in shares}

    def report(self, xp: Namespace, declared: Declaration) -> Mapping[str, Tensor]:
        steps = declared.scalars
        return {x: steps[x] / sum(steps[y] for y in shares) for shares in self.simplexes for x in shares}

    def check_values(self, scalars: Mapping[str, Floats]) -> None:
        for shares in self.simplexes:
            if not np.allclose(sum(scalars[name] for name in shares), 1):
                raise Error(f"the shares {list_some(shares)} must add up to 1.")
