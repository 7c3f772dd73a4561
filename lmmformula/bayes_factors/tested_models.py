"""The fits on which a test rests where the user's own would not do."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from ..errors import AnalysisWarning, Error, warn
from ..model.request import Request
from ..model.specification import specify
from ..model.varying_slopes import NamedTerm, describe_missing, name_missing, needed_formula
from ..notes import with_paper_form
from ..posterior.draws import Posterior, sample_posterior
from ..priors.matching import matches
from ..priors.syntax import prior
from .coefficient_space import space_of
from .default_priors import Standardised


def refitted(posterior: Posterior, request: Request, why: str) -> Posterior:
    """Another model of the same rows, sampled as the fit was."""
    key = ("refitted", repr(request.formula), repr(request.prior))
    if key not in posterior.cache:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AnalysisWarning)  # the data were judged when they were fitted
            model = specify(request, posterior.structure.design.source)
            posterior.cache[key] = sample_posterior(
                model, posterior.requested, cores=posterior.cache.get("cores")
            )
    if not (verdict := posterior.cache[key].convergence).converged:
        raise Error(f"the test needs {why}, which has not converged. {' '.join(verdict.problems)}")
    return posterior.cache[key]


def with_needed_slopes(
    posterior: Posterior, terms: Sequence[NamedTerm], *, adds: bool
) -> tuple[Posterior, tuple[str, ...]]:
    """The fit in which these terms can be tested, and a sentence if that is not the one that was written."""
    formula, slopes = needed_formula(posterior.specification, terms)
    if not slopes:
        return posterior, ()
    if not adds:
        warn(note := f"A missing group term overstates the evidence. {describe_missing(slopes)}.")
        return posterior, (note,)
    tested = "; ".join(formula)
    fit = refitted(
        posterior, replace(posterior.specification.request, formula=formula), f"the model {tested}"
    )
    note = f"{describe_missing(slopes)}, so the model that was tested is {tested}."
    return fit, (with_paper_form(note, f"Where a test needed it, we added {name_missing(slopes)}."),)


def with_wide_priors(posterior: Posterior, effect: Standardised) -> Posterior:
    """The fit without the user's priors on an effect, whose posterior SD is then its sampling SD."""
    space, request = space_of(posterior, effect.parameter), posterior.specification.request
    involved = [
        row
        for row, is_read in zip(space.priors, effect.rows[:, space.free].any(axis=0), strict=True)
        if is_read
    ]
    priors = tuple(
        x
        for x in request.prior
        if not any(matches(x, row.parameter) and not row.is_default for row in involved)
    )
    if priors == request.prior:
        return posterior
    return refitted(posterior, replace(request, prior=priors), "the model with default priors, for its unit")


def uncentred(posterior: Posterior, group: str) -> Posterior:
    """The fit with its priors on the group effects as they are written, whose SDs can then be tested."""
    request = posterior.specification.request
    priors = (*request.prior, prior("lkj(1)", "cor", group=group))
    return refitted(posterior, replace(request, prior=priors), f"the model with uncentred effects of {group}")
