"""The log likelihood of each observation under each draw."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..backends.compiled.assembly import kernels_of
from ..backends.numpy.evaluation import CHUNK, Evaluation
from ..families.base.family import Array
from ..families.base.values import ABSENT
from ..responses.observations import Observations
from ..sampling.nuts import available_cores
from ..sampling.settings import single_threaded
from .draws import Posterior


def pointwise_log_likelihood(posterior: Posterior, size: int = CHUNK) -> Iterator[Floats]:
    """Give arrays shaped (draw, observation), of about `size` numbers each, in the data's order.

    An observation is a row with a response, or a set of alternatives: those of `Observations.observed`.
    Its value allows for censoring and truncation, and is multiplied by its weight. The formulas of
    imputed predictors do not count.
    """
    score, starts = _scorer(posterior, size)
    return map(score, starts)


def reduce_pointwise[T](posterior: Posterior, reduce: Callable[[Floats], T], size: int = CHUNK) -> list[T]:
    """Apply `reduce` to each array of `pointwise_log_likelihood`, on the fit's cores."""
    score, starts = _scorer(posterior, size)
    first = reduce(score(starts[0]))  # alone, since it may compile
    with single_threaded(), ThreadPoolExecutor(posterior.cache.get("cores") or available_cores()) as pool:
        return [first, *pool.map(lambda start: reduce(score(start)), starts[1:])]


def _scorer(posterior: Posterior, size: int) -> tuple[Callable[[int], Floats], range]:
    """A function that scores the chunk of observations from a start, and the starts."""
    if posterior.specification.completed:
        posterior.specification.require_own_density("a pointwise likelihood, and so loo or waic,")
    structure, evaluation = posterior.structure, Evaluation(posterior.parameters)
    observations = structure.observations
    kernels = kernels_of(posterior.specification, observations, additions=False)
    members = [np.isin(np.arange(len(observations.weights)), part.rows) for _, part in kernels]
    step = max(1, size // (posterior.count * max(1, structure.wiring.slots)))

    def score(start: int) -> Floats:
        chosen = observations.observed[start : start + step]
        rows, local = chosen, observations
        if observations.sets is not None:
            rows, local = _own_rows(observations, chosen)
        v, weights = evaluation.values(rows), observations.weights[chosen]
        # Each observation's draws lie together in memory, here as in the predictors and in what reads this.
        total = np.zeros((len(chosen), posterior.count))
        for (kernel, _), is_member in zip(kernels, members, strict=True):
            if len(at := np.flatnonzero(is_member[chosen] & (weights > 0))):
                read = {name: local.gather(name, v.linear, at) for name in kernel.inputs}
                read |= {name: local.gather(name, v.column, at) for name in kernel.data}
                found = kernel({name: np.atleast_2d(x).T for name, x in read.items()})
                total[slice(None) if len(at) == len(chosen) else at] += found
        total *= weights[:, None]
        return total.T

    return score, range(0, len(observations.observed), step)


def _own_rows(observations: Observations, chosen: Array) -> tuple[Array, Observations]:
    """The rows of some sets, and those sets as positions among these rows."""
    assert observations.sets is not None
    sets = observations.sets[chosen]
    rows = np.sort(sets[sets != ABSENT])
    return rows, replace(observations, sets=np.where(sets == ABSENT, ABSENT, np.searchsorted(rows, sets)))


def with_observations(posterior: Posterior, **changes: Any) -> Posterior:
    structure = posterior.structure
    structure = replace(structure, observations=replace(structure.observations, **changes))
    return replace(posterior, specification=replace(posterior.specification, structure=structure))


def scoring_only(posterior: Posterior, chosen: Array) -> Posterior:
    """The same draws, whose pointwise likelihood covers only the `chosen` observations."""
    parts = posterior.structure.observations.contributions
    return with_observations(
        posterior, contributions=tuple(replace(x, rows=np.intersect1d(x.rows, chosen)) for x in parts)
    )
