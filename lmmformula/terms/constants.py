"""A family's parameters that have no formula, such as one sigma for all rows."""

from collections.abc import Iterator, Sequence

from ..families.base.links import LINKS, NUMERIC
from ..model.term import Declaration, ReportedParameter, Term
from ..priors.defaults import COEFFICIENT_WIDTH, wide_prior
from ..priors.matching import SampledParameter
from ..priors.syntax import Prior, parse_distribution


class Constants(Term):
    def parameters(self) -> Iterator[ReportedParameter]:
        for x in self.structure.constants:
            yield ReportedParameter(
                x.name, x.name, "Further Distributional Parameters", x.name, x.domain, input=x.name
            )

    def describe(self) -> dict[str, str]:
        return {x.name: self.structure.family.word_for(x.name) for x in self.structure.constants}

    def sampled(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        for parameter in self.structure.constants:
            scale, link = (
                self.structure.scales[parameter.name],
                LINKS[self.structure.wiring.links[parameter.name]],
            )
            start, further = (float(link.inverse(NUMERIC, scale.centre + step)) for step in (0, scale.unit))
            yield SampledParameter(
                parameter.name,
                parameter.name,
                parse_distribution(scale.prior)
                if scale.prior
                else wide_prior(start, COEFFICIENT_WIDTH * scale.unit),
                start,
                further - start,
                bounds=(parameter.domain[0], min(parameter.domain[1], scale.upper)),
                starts=tuple(float(link.inverse(NUMERIC, x)) for x in scale.starts),
                domain=parameter.domain,
            )

    def declare(self, declared: Declaration) -> None:
        declared.scalars |= {x.name: declared.scalar(x.name) for x in self.structure.constants}


TERM = Constants
