"""Priors that name a response, as `resp=` does, in the names of the model's own parameters."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..errors import PriorError, did_you_mean, list_some
from ..formula import Formulas
from ..formula.several_responses import joint_name, response_name
from ..term_registry import CLASSES_OF_FORMULAS, SHARED_CLASSES
from .syntax import Prior


def without_resp(priors: Iterable[Prior], formulas: Formulas) -> Iterator[Prior]:
    if formulas.responses:
        known = {name: name for name in formulas.responses}
    else:  # the further ones impute predictors, and the first keeps its plain names
        known = {response_name(formulas.response[0].text): ""} | {
            response_name(x): x for x in formulas.further_responses
        }
    for prior in priors:
        if prior.resp is None:
            yield prior
        elif (name := response_name(prior.resp)) in known:
            yield for_response(replace(prior, resp=None), known[name])
        else:
            hint = did_you_mean(name, known) or f" It has {list_some(known)}."
            raise PriorError(f"{prior!r} cannot be used: the model has no response '{prior.resp}'.{hint}")


def for_response(prior: Prior, response: str) -> Prior:
    if not response or prior.class_ in SHARED_CLASSES:
        return prior
    if prior.class_ in CLASSES_OF_FORMULAS:
        return replace(prior, dpar=joint_name(prior.dpar or "mu", response))
    return replace(prior, class_=joint_name(prior.class_, response))


def owner_of(prior: Prior, responses: Iterable[str]) -> str | None:
    name = (prior.dpar or "") if prior.class_ in CLASSES_OF_FORMULAS else prior.class_
    return next((x for x in responses if name == x or name.endswith(f"_{x}")), None)


def is_for_every_response(prior: Prior, responses: Iterable[str]) -> bool:
    return prior.class_ not in (*SHARED_CLASSES, "nu") and owner_of(prior, responses) is None


def own_priors(priors: Sequence[Prior], response: str) -> tuple[Prior, ...]:
    """Those of one response, as its own model names them."""
    own = [prior for prior in priors if owner_of(prior, [response])]
    return tuple(
        replace(x, dpar=None if x.dpar == response else str(x.dpar).removesuffix(f"_{response}"))
        if x.class_ in CLASSES_OF_FORMULAS
        else replace(x, class_=x.class_.removesuffix(f"_{response}"))
        for x in own
    )
