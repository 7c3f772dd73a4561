"""Turn an SD, a correlation, a threshold or a family's constant into a hypothesis with its prior."""

from dataclasses import dataclass

import numpy as np

from ..backends.compiled.builder import REAL_LINE, Bounds
from ..errors import Error, PriorError
from ..model import names
from ..model.groups import Effect, Grouping
from ..model.specification import Specification
from ..posterior.conditional_coefficients import loadings
from ..posterior.conditional_effects import own_weights
from ..posterior.draws import Posterior
from ..priors.defaults import geometry
from ..priors.distribution import Distribution, truncated
from ..priors.joint import partial_correlation_prior
from ..priors.syntax import NamedDistribution, Prior
from .coefficient_hypotheses import involved_terms
from .coefficient_space import DIFFERENCE_SCALE, SLOPE_SCALE, space_of
from .default_priors import EffectPrior, Independent, Standardised, StandardisedCauchy, Unit
from .hypotheses import ScalarHypothesis, Wording
from .prior_choice import AS_FITTED, PriorChoice, chosen_distribution, chosen_scale


@dataclass(frozen=True)
class _Scalar:
    effect: str
    bounds: Bounds
    fitted: Distribution | None  # its prior in the fit, if that is independent of the other parameters'
    own: Distribution | None  # a prior that suits a test: the user's, or a default that is not wide
    default: EffectPrior | None = None


class CentredError(Error):
    """The fit's priors are on centred group effects, of which the tested quantity is not one."""

    def __init__(self, name: str, group: str) -> None:
        remedy = f'lmm.prior("lkj(1)", "cor", group={group!r})'
        super().__init__(
            f"'{name}' has no prior of its own while the slopes are centred. Give the model {remedy}."
        )
        self.group = group


def scalar_hypothesis(
    posterior: Posterior, name: str, choice: PriorChoice, centre: float
) -> ScalarHypothesis:
    specification = posterior.specification
    scalar = _group_scalar(posterior, name) or _threshold(specification, name, centre)
    scalar = scalar or _constant(specification, name)
    if scalar.fitted and scalar.fitted.fixed is not None:
        raise Error(f"'{name}' is fixed, so there is nothing to test.")
    prior: EffectPrior
    if choice == AS_FITTED:
        if not scalar.fitted:
            raise Error(f"the fit gives '{name}' no prior of its own.")
        prior = Independent((scalar.fitted,))
    elif choice is None and scalar.own:
        prior = Independent((scalar.own,))
    elif isinstance(choice, str | Prior):
        prior = Independent((chosen_distribution(choice, scalar.bounds),))
    elif scalar.default:
        prior = scalar.default if choice is None else scalar.default.rescaled(chosen_scale(choice))
    else:
        raise PriorError(
            f"'{name}' has no default prior that suits a test. Give one in its own units, as in "
            'prior="normal(1, 0.5)", with its value under the null hypothesis as null=.'
        )
    bounds = prior.bounds[0] if isinstance(prior, Independent) else scalar.bounds
    return ScalarHypothesis(
        specification.structure, name, bounds, prior, scalar.fitted, Wording(name, scalar.effect)
    )


def _standardised(
    posterior: Posterior, grouping: Grouping, effect: Effect, reach: float
) -> Standardised | None:
    """The population's effect about which this one varies, if it has one."""
    space, position = space_of(posterior, effect.parameter), grouping.effects.index(effect)
    shares = loadings(space.structure, grouping)
    columns = [k for k, name in enumerate(space.printed) if name in shares and shares[name][position]]
    if len(columns) != 1 or columns[0] not in space.free:
        return None
    own = own_weights(space.structure, effect.parameter, columns, grouping).get(columns[0])
    weights = np.eye(len(space.names))[columns[0]] if own is None else own.mean(axis=0)
    weights = weights / shares[space.printed[columns[0]]][position]
    rows, terms = space.term.centred_weights(weights)[None] / reach, involved_terms(space, weights)
    return Standardised(effect.parameter, rows, terms, SLOPE_SCALE, grouping)


def _group_scalar(posterior: Posterior, name: str) -> _Scalar | None:
    structure, priors = posterior.structure, posterior.specification.priors
    for grouping in structure.groupings:
        is_moved = (structure.basis_of(grouping) != np.eye(len(grouping.effects))).any(axis=1)
        moved = [effect for effect, is_it in zip(grouping.effects, is_moved, strict=True) if is_it]
        for effect in grouping.effects:
            if name == names.sd_name(grouping.name, effect.name):
                if effect in moved:
                    raise CentredError(name, grouping.name)
                row, unit = priors[name], Unit(structure, effect.parameter)
                reach = float(
                    geometry(structure.matrices.group_terms[effect.term].matrix).reach[effect.column]
                )
                what = "the positive SD" + f" divided by {reach:.3g}" * (f"{reach:.3g}" != "1")
                about = _standardised(posterior, grouping, effect, reach)
                default = StandardisedCauchy(SLOPE_SCALE, np.array([[reach]]), 0.0, unit, what, about)
                wording = f"the SD of {effect.name} over {grouping.name}"
                if sum(x.covariance_block == effect.covariance_block for x in grouping.effects) > 1:
                    wording += ", whose correlations go with it at zero"
                own = None if row.is_default else row.distribution
                return _Scalar(
                    wording, row.parameter.bounds, row.distribution, own, default if unit.exists else None
                )
        for a, b in ((grouping.effects[i], grouping.effects[k]) for i, k in grouping.correlated_pairs):
            if name == names.correlation_name(grouping.name, a.name, b.name):
                if a in moved or b in moved:
                    raise CentredError(name, grouping.name)
                eta = priors[names.correlation_name(grouping.name)].distribution.spelling.arguments[0]
                fitted = partial_correlation_prior(
                    eta, sum(x.covariance_block == a.covariance_block for x in grouping.effects)
                )
                uniform = Independent((truncated(NamedDistribution("lkj", (1.0,))),))
                wording = f"the correlation of {a.name} and {b.name} over {grouping.name}"
                return _Scalar(wording, (-1.0, 1.0), fitted, fitted, uniform)
    return None


def _threshold(specification: Specification, name: str, centre: float) -> _Scalar | None:
    structure = specification.structure
    if structure.class_of(name) != "Intercept":
        return None
    plain = structure.parameters[name].label
    row = specification.priors[plain]
    default = StandardisedCauchy(
        DIFFERENCE_SCALE, np.eye(1), centre, Unit(structure, structure.parameters[name].formula), "it"
    )
    effect = f"the threshold {plain} (in both models the steps between thresholds have wide half-t priors)"
    return _Scalar(effect, REAL_LINE, None, None if row.is_default else row.distribution, default)


def _constant(specification: Specification, name: str) -> _Scalar:
    if f"partial_{name}" in specification.priors:
        raise Error(
            f"only the first response's or time's correlations can be tested. Put one of '{name}' first."
        )
    if name not in specification.priors:
        raise Error(
            f"'{name}' is derived from other parameters. Test the coefficient behind it, "
            f'or state its value, as in hypothesis("{name} = 0.5").'
        )
    row = specification.priors[name]
    if row.parameter.joint:
        raise Error(f"'{name}' is one share of a whole, and has no test. Test its term, or compare fits.")
    is_fit_for_tests = not row.is_default or row.parameter.bounds in ((0.0, 1.0), (-1.0, 1.0))
    own = row.distribution if is_fit_for_tests else None
    default = None
    if row.parameter.class_ == "b":  # one threshold's own effect of a predictor
        structure, formula = specification.structure, specification.structure.parameters[name].formula
        reach = np.array([[row.parameter.unit / structure.scales[formula].unit]])
        default = StandardisedCauchy(
            SLOPE_SCALE, reach, 0.0, Unit(structure, formula), "its effect per SD of the predictor"
        )
    return _Scalar(f"the parameter {name}", row.parameter.bounds, row.distribution, own, default)
