"""One response of a fit with several, as the posterior of the model that it would have alone."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..backends.numpy.evaluation import Evaluation
from ..backends.numpy.parameters import Parameters
from ..errors import Error, did_you_mean, list_some
from ..formula.several_responses import response_name
from ..model.response_scale import response_scale_draws
from ..model.specification import Specification, resolve_priors
from ..model.structure import Part, Structure
from ..terms.imputed import Imputed
from .draws import Posterior


def one_response(posterior: Posterior, resp: str | None) -> Posterior:
    """The fit itself if it has one response."""
    parts = posterior.structure.parts
    known = list(parts) or [response_name(posterior.structure.design.formulas.response[0].text)]
    if resp is None and parts:
        raise Error(
            f"this fit has the responses {list_some(parts, 20)}. Choose one, as in resp={known[0]!r}."
        )
    if resp is not None and (name := response_name(str(resp))) not in known:
        raise Error(
            f"this fit has no response {resp!r}.{did_you_mean(name, known) or f' It has {list_some(known)}.'}"
        )
    if not parts:
        return posterior
    if ("response", name) not in posterior.cache:
        posterior.cache["response", name] = _view(posterior, parts[name])
    return posterior.cache["response", name]


def each_response(posterior: Posterior) -> Iterator[tuple[str | None, Posterior]]:
    """With the value of `resp=` that chooses it."""
    responses: list[str | None] = [*posterior.structure.parts] or [None]
    return ((name, one_response(posterior, name)) for name in responses)


def _view(posterior: Posterior, part: Part) -> Posterior:
    own, shape = own_parameters(posterior.parameters, part), posterior.statistics["diverging"].shape
    return replace(
        posterior,
        specification=Specification(
            posterior.specification.request, part.structure, resolve_priors(part.structure, ())
        ),
        draws={name: x.reshape(shape) for name, x in own.scalars.items()},
        effects={name: x.reshape(*shape, *x.shape[1:]) for name, x in own.effects.items()},
        cache={"cores": posterior.cache.get("cores")},
        whole=(posterior, part),
    )


def own_parameters(parameters: Parameters, part: Part) -> Parameters:
    """A response's share of the whole model's values, under the names of its own."""
    whole, own = parameters.structure, part.structure
    paired = dict(_paired_names(whole, part))
    scalars, effects = {name: parameters.scalars[joint] for name, joint in paired.items()}, {}
    holders = {row.name: x.scaled_effects for x in whole.terms if x.scaled_effects for row in x.parameters()}
    for term in own.terms:
        if term.scaled_effects:
            first = next(iter(term.parameters())).name
            effects[term.scaled_effects] = parameters.effects[holders[paired[first]]]
    for grouping in own.groupings:
        joint_grouping = next(x for x in whole.groupings if x.name == grouping.name)
        places = {(x.parameter, x.coefficient, x.stratum): k for k, x in enumerate(joint_grouping.effects)}
        chosen = [places[part.names[x.parameter], x.coefficient, x.stratum] for x in grouping.effects]
        effects[grouping.name] = parameters.effects[grouping.name][:, chosen]
        scalars |= grouping.spreads(parameters.covariance_root(joint_grouping)[:, chosen])
    for term in (term for term in own.terms if isinstance(term, Imputed)):
        imputing = next(x for x in whole.terms if isinstance(x, Imputed))
        constants, residuals = term.standing_for(imputing.completed(Evaluation(parameters).values()))
        scalars |= {name: np.full(parameters.count, x) for name, x in constants.items()}
        effects |= residuals
    scalars = {name: scalars[name] for name in own.parameters if name in scalars}
    return Parameters(own, parameters.count, scalars | response_scale_draws(own, scalars), effects)


def _paired_names(whole: Structure, part: Part) -> Iterator[tuple[str, str]]:
    """The rows of one formula and class stand in the same order in both parameter tables."""
    joint = defaultdict(list)
    for row in whole.parameters.values():
        joint[row.formula, row.class_].append(row.name)
    for row in part.structure.parameters.values():
        if row.formula in part.names and row.class_ != "sd":
            yield row.name, joint[part.names[row.formula], row.class_].pop(0)
        elif row.name in part.names or row.class_ in ("meanme", "sdme"):
            yield row.name, part.names.get(row.name, row.name)
