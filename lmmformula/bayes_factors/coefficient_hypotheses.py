"""Turn a term, or a sum of coefficients, into a hypothesis with its prior."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from ..arrays import Floats
from ..backends.compiled.memory_layout import Slots
from ..designs.special_calls import is_special, kind_of
from ..errors import Error, PriorError, list_some
from ..families.base.links import NUMERIC
from ..model import names
from ..model.varying_slopes import variables_of_term
from ..posterior.draws import Posterior
from ..priors.syntax import Prior
from .coefficient_space import DIFFERENCE_SCALE, CoefficientSpace, JointSpace, Space, space_of
from .default_priors import EffectPrior, Independent, Standardised, StandardisedCauchy, Unit
from .hypotheses import ContrastHypothesis, Hypothesis, Wording
from .induced_prior import Induced
from .prior_choice import AS_FITTED, PriorChoice, chosen_distribution, chosen_scale


def term_hypothesis(
    posterior: Posterior, parameter: str, label: str, choice: PriorChoice, centre: float
) -> ContrastHypothesis:
    """A term of a formula that several categories follow is tested in all of them at once."""
    structure, name = posterior.structure, names.qualified(parameter, label)
    predictors = structure.matrices.predictors
    copies = [x for x in predictors if parameter in (x, structure.formula_of(x))]
    parts = [space_of(posterior, x) for x in copies]
    first = parts[0]
    for node in variables_of_term(structure, copies[0], label):
        if is_special(node) and not kind_of(node).is_factor:
            raise Error(f"'{name}' is more than its coefficients. Give lmm.compare fits with and without it.")
    if aliased := structure.aliased.get(structure.formula_of(copies[0])):
        _refuse_beside_empty_cells(first, label, aliased.cause)
    if label not in first.terms:
        raise Error(f"'{name}' has only one level, so there is nothing to compare. Test its coefficient.")
    term, own = (
        first.terms[label],
        [k for k in predictors[copies[0]].terms[label] if not structure.aliased_columns(copies[0])[k]],
    )

    # Restate the effect like the printed coefficients: for `0 + a`, as differences from the first level.
    count = len(term.rows)
    absorbs, square = len(own) > count, term.rows[:, own[-count:]]
    restate = np.linalg.inv(square) if np.linalg.matrix_rank(square) == count else np.eye(count)
    rows = restate @ term.rows
    rows[:, own] = np.where(np.abs(rows[:, own]) > 1e-12, rows[:, own], 0)

    printed = [[part.printed[k] for k in own] for part in parts]
    effect = list_some(f"{x} - {row[0]}" if absorbs else x for row in printed for x in row[absorbs:])
    effect += _direction(first, label, own[-1])
    if np.delete(rows, own, axis=1).any():
        effect += ", averaged over the other factors and at the mean of the numeric predictors"
    wording = Wording(name, f"the effect {effect}", ((copies[0], label),))
    shape = np.kron(_exchangeable(len(parts)), restate @ term.shape).astype(float)
    what = term.what + ", for any two categories alike" * (len(parts) > 1)
    standardised = Standardised(copies[0], np.linalg.inv(term.shape) @ term.rows, (label,), term.scale)
    default = StandardisedCauchy(term.scale, shape, centre, Unit(structure, copies[0]), what, standardised)
    columns = (len(first.names) * np.arange(len(parts))[:, None] + own).ravel()
    space = first if len(parts) == 1 else JointSpace(tuple(parts))
    return _hypothesis(
        space, linalg.block_diag(*[rows] * len(parts)), 0.0, columns, not absorbs, default, choice, wording
    )


def _refuse_beside_empty_cells(space: CoefficientSpace, label: str, cause: str) -> None:
    """What is left of a highest term can be tested, but an average over the other factors' levels cannot."""
    variables = {
        x: set(variables_of_term(space.structure, space.parameter, x)) for x in space.term.predictor.terms
    }
    if label not in space.terms or any(variables[label] < others for others in variables.values()):
        raise Error(f"{cause}, so '{label}' has no one meaning. pairs() tests the cells that exist.")


def _exchangeable(count: int) -> Floats:
    """A root of the correlations of differences from one reference, among values that are all alike."""
    return np.linalg.cholesky((np.eye(count) + 1) / 2)


def _direction(space: CoefficientSpace, label: str, column: int) -> str:
    """For a factor of two levels, which is subtracted."""
    design, formula = space.structure.design, space.structure.formula_of(space.parameter)
    read = design.term_variables(formula).get(label, ())
    if len(read) != 1 or len(design.variables(formula).get(read[0]) or ()) != 2:
        return ""
    matrix = space.structure.matrices.predictors[space.parameter].matrix
    values = matrix.values[matrix.index, column]
    high, low = design.table[read[0]].iloc[[values.argmax(), values.argmin()]]
    gap = float(np.ptp(values))
    return f" ({read[0]} {high} minus {low}{'' if math.isclose(gap, 1) else f', divided by {gap:.3g}'})"


def expression_hypothesis(
    posterior: Posterior,
    weights: Mapping[str, float],
    constant: float,
    text: str,
    choice: PriorChoice,
    centre: float,
) -> ContrastHypothesis:
    """For a weighted sum of printed coefficients, of one formula or several."""
    spaces = [space_of(posterior, x) for x in posterior.structure.matrices.predictors]
    if others := [name for name in weights if not any(name in space.printed for space in spaces)]:
        raise Error(
            f"'{text}' cannot be tested: only coefficients can be combined, not {list_some(others)}. "
            "hypothesis() weighs an order, such as a > b, among any parameters."
        )
    parts = [space for space in spaces if any(weights.get(name) for name in space.printed)]
    if not parts:
        raise Error(f"'{text}' does not depend on any coefficient, so there is nothing to test.")
    rows = [np.array([weights.get(name, 0.0) for name in part.printed]) for part in parts]
    if len(parts) == 1:
        return contrast_hypothesis(posterior, parts[0].parameter, rows[0], text, choice, centre, constant)

    default, structure = None, parts[0].structure
    if len({structure.formula_of(part.parameter) for part in parts}) == 1:
        shares = np.array([_shares(part, row) for part, row in zip(parts, rows, strict=True)])
        largest = int(np.linalg.norm(shares, axis=1).argmax())
        default = _default_for(parts[largest], rows[largest], _exchangeable(len(parts)).T @ shares, centre)
    row = np.concatenate([part.term.centred_weights(row) for part, row in zip(parts, rows, strict=True)])
    own, wording = np.flatnonzero(np.concatenate(rows)), _value_of(text, parts, rows)
    return _hypothesis(JointSpace(tuple(parts)), row[None], constant, own, False, default, choice, wording)


def contrast_hypothesis(
    posterior: Posterior,
    parameter: str,
    weights: Floats,
    text: str,
    choice: PriorChoice,
    centre: float,
    constant: float = 0.0,
) -> ContrastHypothesis:
    """For one weighted sum of a formula's printed coefficients."""
    space = space_of(posterior, parameter)
    row, wording = space.term.centred_weights(weights), _value_of(text, [space], [weights])
    default = _default_for(space, weights, _shares(space, weights)[None], centre)
    return _hypothesis(space, row[None], constant, np.flatnonzero(weights), False, default, choice, wording)


def joint_hypothesis(each: Sequence[Hypothesis], choice: PriorChoice) -> ContrastHypothesis:
    """That all of several effects are zero. Their default priors become one multivariate Cauchy."""
    effects = [x for x in each if isinstance(x, ContrastHypothesis)]
    if (
        not each
        or len(effects) < len(each)
        or len({tuple(p.parameter for p in x.space.parts) for x in effects}) > 1
    ):
        raise Error(
            "the terms that are tested at once must be population terms or coefficients of one formula."
        )
    space, symbol = effects[0].space, " and ".join(x.wording.symbol for x in effects)
    rows = np.zeros((sum(len(x.contrasts) for x in effects), len(space.fixed)))
    rows[:, space.free] = np.vstack([x.contrasts for x in effects])
    if np.linalg.matrix_rank(rows / np.linalg.norm(rows, axis=0).clip(1e-300)) < len(rows) or any(
        x.offsets.any() for x in effects
    ):
        raise Error(
            f"{symbol} overlap, or hold constants, so they cannot be tested at once. Name each term once."
        )
    defaults, default = [x.prior for x in effects if isinstance(x.prior, StandardisedCauchy)], None
    if 0 < len(defaults) < len(effects):
        raise PriorError(f"only some of {symbol} have your own priors. Give one for all, as prior=.")
    if defaults:
        widths = [x.scale * (1.0 if x.unit.reads else x.unit(NUMERIC, None)) for x in defaults]
        shape = linalg.block_diag(
            *(x.shape * width / widths[0] for x, width in zip(defaults, widths, strict=True))
        )
        what = "their effects, each in the scale and unit of its own test"
        default = replace(defaults[0], shape=shape, what=what, effect=None)
    terms = tuple(term for x in effects for term in x.wording.terms)
    wording = Wording(symbol, f"the effects of {symbol} together", terms)
    # The prior's scale, if one was chosen, is in each term's already.
    named = [k for parameter, term in terms for k in _columns_of(space, parameter, term)]
    own = np.array(named) if len(named) == len(rows) else np.array(_pivots(rows))
    return _hypothesis(space, rows, 0.0, own, True, default, None if defaults else choice, wording)


def _columns_of(space: Space, parameter: str, term: str) -> list[int]:
    own = space.structure.matrices.predictors[parameter].terms.get(term, ())
    return [k + len(part.names) * number for number, part in enumerate(space.parts) for k in own]


def _value_of(text: str, spaces: Sequence[CoefficientSpace], weights: Sequence[Floats]) -> Wording:
    terms = [
        (x.parameter, term) for x, own in zip(spaces, weights, strict=True) for term in involved_terms(x, own)
    ]
    return Wording(text, f"the value of {text} on the scale of the coefficients", tuple(terms))


def involved_terms(space: CoefficientSpace, weights: Floats) -> tuple[str, ...]:
    """The terms that enter a sum of printed coefficients, with "" for the grand mean."""
    shares = np.abs(_shares(space, weights))
    labels = [label for label, term in space.terms.items() for _ in term.rows] + [""] * space.spans_intercept
    return tuple(
        dict.fromkeys(x for x, share in zip(labels, shares, strict=True) if share > 1e-6 * shares.max())
    )


def _shares(space: CoefficientSpace, weights: Floats) -> Floats:
    """A sum's weights on the terms' standardised effects, and last on the standardised grand mean."""
    functions = [np.linalg.inv(term.shape * term.scale) @ term.rows for term in space.terms.values()]
    functions += [space.term.mean_row()[0][None] / DIFFERENCE_SCALE]
    stacked = np.vstack(functions if space.spans_intercept else functions[:-1])
    return np.linalg.lstsq(stacked.T, space.term.centred_weights(weights), rcond=1e-14)[0]


def _default_for(
    space: CoefficientSpace, weights: Floats, shares: Floats, centre: float
) -> StandardisedCauchy:
    """As wide as the terms' JZS priors imply, or the one-sample t-test's prior for the level of a cell."""
    width, level = float(np.linalg.norm(shares)), float(np.linalg.norm(shares[:, -1]))
    multiple = (level if space.spans_intercept and level > 1e-6 * width else width) / DIFFERENCE_SCALE
    if space.structure.aliased_columns(space.parameter).any():
        multiple = 1.0  # the terms are only as they were coded, so a difference gets the t-test's prior
    what = "it" if math.isclose(multiple, 1) else f"it divided by {multiple:.3g}"
    unit = Unit(space.structure, space.parameter)
    row = space.term.centred_weights(weights)[None] / multiple
    standardised = Standardised(space.parameter, row, involved_terms(space, weights), DIFFERENCE_SCALE)
    return StandardisedCauchy(DIFFERENCE_SCALE, np.array([[multiple]]), centre, unit, what, standardised)


def _hypothesis(
    space: Space,
    rows: Floats,
    constant: float,
    own: Slots,
    is_like_own: bool,
    default: StandardisedCauchy | None,
    choice: PriorChoice,
    wording: Wording,
) -> ContrastHypothesis:
    """`own` are the columns that the user named; `is_like_own` says that the effect averages just those."""
    contrasts, offsets = rows[:, space.free], rows @ space.fixed + constant
    owns = [row for row, column in zip(space.priors, space.free, strict=True) if column in own]
    units = np.array([row.parameter.unit for row in space.priors])
    if len(owns) < len(rows) or np.linalg.matrix_rank(contrasts * units) < len(rows):
        raise Error(f"'{wording.symbol}' is fixed, wholly or in part, so there is nothing to test.")
    involved = [row for row, used in zip(space.priors, contrasts.any(axis=0), strict=True) if used]
    ordered = {f"Intercept_{name}" for name in space.structure.outcome.rising_intercepts}
    if any(row.parameter.name in ordered for row in involved):
        raise Error(
            f"'{wording.symbol}' involves an intercept whose order identifies the mixture. Compare fits "
            "instead."
        )
    has_own_prior = choice is None and not any(row.is_default for row in owns)
    is_partly_default = is_like_own and any(row.is_default for row in involved)
    if choice == AS_FITTED or (has_own_prior and not is_partly_default):
        return _as_fitted(space, contrasts, offsets, wording)

    prior: EffectPrior
    if has_own_prior:
        prior = Independent(tuple(row.distribution for row in owns))
    elif isinstance(choice, str | Prior):
        prior = Independent((chosen_distribution(choice),) * len(rows))
    elif default and default.unit.exists:
        prior = default if choice is None else default.rescaled(chosen_scale(choice))
    else:
        raise PriorError(
            f"'{wording.symbol}' has no natural unit in which to scale a default prior. "
            'Give one in its own units, as in prior="normal(0, 1)".'
        )
    functions, wide = space.wide_coordinates
    sizes = contrasts @ np.linalg.inv(functions) * [row.parameter.unit for row in wide]
    # The test's prior takes the place of those on the named coefficients, never of an interaction's.
    replaced = _pivots(sizes * [1e4 if row in owns else 1.0 for row in wide])
    kept = [k for k in range(len(wide)) if k not in replaced]
    nuisance = tuple(wide[k] for k in kept)
    return ContrastHypothesis(space, contrasts, offsets, prior, functions[kept], nuisance, wording, False)


def _as_fitted(space: Space, contrasts: Floats, offsets: Floats, wording: Wording) -> ContrastHypothesis:
    """The alternative is the fitted model itself."""
    priors = tuple(row.distribution for row in space.priors)
    solved = _pivots(contrasts * [np.ptp(prior.quartiles) for prior in priors])
    kept = [k for k in range(len(priors)) if k not in solved]
    prior: EffectPrior = Induced(contrasts, offsets, priors, tuple(solved))
    if np.allclose(contrasts[:, solved], np.eye(len(solved))) and not (
        offsets.any() or contrasts[:, kept].any()
    ):
        prior = Independent(tuple(priors[k] for k in solved))
    nuisance = tuple(space.priors[k] for k in kept)
    return ContrastHypothesis(
        space, contrasts, offsets, prior, np.eye(len(priors))[kept], nuisance, wording, True
    )


def _pivots(matrix: Floats) -> list[int]:
    """The columns that best determine the rows."""
    return sorted(linalg.qr(matrix, mode="r", pivoting=True)[1][: len(matrix)].tolist())
