"""Work out what a user's `what` and `prior` ask to be tested."""

import math
from numbers import Real

import numpy as np
from scipy import linalg

from ..engine.layout import Floats
from ..errors import Error, FormulaError, PriorError, did_you_mean, list_some, warn
from ..formula import Expression, evaluate, names_in, parse_expression
from ..model import names
from ..model.cells import distinct
from ..model.declaration import mean_row, partial_correlation_prior
from ..posterior.record import Posterior
from ..priors.defaults import geometry
from ..priors.distribution import Distribution, truncated
from ..priors.spelling import Prior, Spelling, parse_distribution
from .coefficient_space import DIFFERENCE_SCALE, SLOPE_SCALE, CoefficientSpace
from .effect_priors import EffectPrior, Independent, Induced, StandardisedCauchy, Unit
from .questions import ContrastQuestion, Question, ScalarQuestion, Wording

type PriorChoice = float | str | Prior | None
AS_FITTED = "as fitted"  # a `PriorChoice` that keeps even the fit's default priors


def space_of(posterior: Posterior, parameter: str) -> CoefficientSpace:
    return posterior.cache.setdefault(
        ("space", parameter), CoefficientSpace(posterior.specification, parameter)
    )


def term_labels(posterior: Posterior) -> dict[str, tuple[str, str]]:
    """Every population term by the name that tests it, with its parameter and its label in the formula."""
    predictors = posterior.specification.structure.matrices.predictors
    return {
        names.qualified(name, label): (name, label) for name, x in predictors.items() for label in x.terms
    }


def ask(posterior: Posterior, what: str, prior: PriorChoice, centre: float) -> Question:
    """`centre` is the null value, on which a default prior is centred."""
    if not isinstance(what, str):
        raise Error(f'name what to test as text, such as "angle" or "b_x - b_z", not {what!r}.')
    structure, text = posterior.specification.structure, what.strip()
    for parameter in structure.matrices.predictors:
        prefix = names.qualified(parameter, "")
        rest = text.removeprefix(prefix) if text.startswith(prefix) else ""
        if rest and (label := structure.design.find_term(structure.formula_of(parameter), rest)):
            return _term_question(posterior, parameter, label, prior, centre)
    if text in posterior.draws and not text.startswith(("b_", "bsp_")):
        return _scalar_question(posterior, text, prior)
    if (name := draw_name(posterior, text)) is not None:
        return expression_question(posterior, {name: 1.0}, 0.0, name, prior, centre)
    expression = parse_expression(text)
    form = linear_form(posterior, expression)
    if form is None:
        raise expression.error(
            "only sums and multiples of coefficients can be tested here; see hypothesis()."
        )
    return expression_question(posterior, *form, text, prior, centre)


def draw_name(posterior: Posterior, name: str) -> str | None:
    """A coefficient may be named without its "b_", and an interaction in any order."""
    for known in (f"b_{name}", f"bsp_{name}", name):
        if known in posterior.draws:
            return known
    parts = sorted(name.removeprefix("b_").split(":"))
    return next(
        (x for x in posterior.draws if x.startswith("b_") and sorted(x[2:].split(":")) == parts), None
    )


def parameters_in(posterior: Posterior, expression: Expression) -> dict[str, str]:
    """Each name that an expression uses, with the name of its draws."""
    found = {}
    for name in names_in(expression, coefficients=True):
        if (known := draw_name(posterior, name)) is None:
            options = [*term_labels(posterior), *posterior.draws]
            hint = did_you_mean(name, options) or f" It has {list_some(options, 12)}."
            place = next((node for node in expression.walk() if node.text == name), expression)
            raise place.error(f"the fit has no term or parameter '{name}'.{hint}")
        found[name] = known
    if not found:
        raise expression.error("this names none of the fit's parameters.")
    return found


def linear_form(posterior: Posterior, expression: Expression) -> tuple[dict[str, float], float] | None:
    """An expression's weight on each parameter and its constant, or None if it is not linear."""
    used = parameters_in(posterior, expression)
    known = list(dict.fromkeys(used.values()))
    sizes = np.array([np.abs(posterior.draws[name]).mean() or 1.0 for name in known])
    probes = (
        np.random.default_rng(0).normal(size=(8, len(known))) * 10.0 ** np.arange(-1, 3).repeat(2)[:, None]
    )
    points = np.vstack([np.zeros(len(known)), np.eye(len(known)), probes]) * sizes
    with np.errstate(all="ignore"):
        values = evaluate(expression, {name: points[:, known.index(x)] for name, x in used.items()}) * 1.0
        weights = (values[1 : len(known) + 1] - values[0]) / sizes
        is_linear = np.abs(points @ weights + values[0] - values) <= 1e-9 * np.abs(values).max()
    return (dict(zip(known, weights, strict=True)), float(values[0])) if is_linear.all() else None


def expression_question(
    posterior: Posterior,
    weights: dict[str, float],
    constant: float,
    text: str,
    prior: PriorChoice,
    centre: float,
) -> ContrastQuestion:
    for parameter, predictor in posterior.specification.structure.matrices.predictors.items():
        columns = [names.coefficient_name(parameter, name) for name in predictor.matrix.names]
        if weights.keys() <= set(columns):
            row = np.array([weights.get(name, 0.0) for name in columns])
            return contrast_question(posterior, parameter, row, text, prior, centre, constant)
    raise FormulaError(
        f"'{text}' cannot be tested: an expression may combine the coefficients of one formula only."
    )


def contrast_question(
    posterior: Posterior,
    parameter: str,
    weights: Floats,
    text: str,
    prior: PriorChoice,
    centre: float,
    constant: float = 0.0,
) -> ContrastQuestion:
    """For one weighted sum of a formula's printed coefficients."""
    space = space_of(posterior, parameter)
    row = space.from_printed(weights)
    # The default is as wide as the terms' JZS priors imply, with the t-test's prior for the mean.
    functions = [(np.linalg.inv(term.shape * term.scale) @ term.rows) for term in space.terms.values()]
    functions += [mean_row(space.structure, parameter)[0][None] / DIFFERENCE_SCALE] * space.spans_intercept
    shares = np.linalg.lstsq(np.vstack(functions).T, row, rcond=1e-14)[0]
    width = float(np.linalg.norm(shares))
    is_level = space.spans_intercept and abs(shares[-1]) > 1e-6 * width
    width = abs(float(shares[-1])) if is_level else width
    multiple = width / DIFFERENCE_SCALE
    what = "it" if math.isclose(multiple, 1) else f"it divided by {multiple:.3g}"
    default = StandardisedCauchy(
        DIFFERENCE_SCALE, np.array([[multiple]]), centre, Unit(space.structure, parameter), what
    )
    wording = Wording(text, f"the value of {text} on the scale of the coefficients")
    for label, term in space.terms.items():
        if not is_level and np.linalg.matrix_rank(np.vstack([term.rows, row]), rtol=1e-9) == len(term.rows):
            wording = Wording(text, wording.effect, _missing_slopes(posterior, parameter, label))
    return _question(space, row[None], constant, np.flatnonzero(weights), False, default, prior, wording)


def _term_question(
    posterior: Posterior, parameter: str, label: str, prior: PriorChoice, centre: float
) -> ContrastQuestion:
    space, name = space_of(posterior, parameter), names.qualified(parameter, label)
    if label not in space.terms:
        raise Error(f"'{name}' has only one level, so there is nothing to compare. Test its coefficient.")
    term, own = space.terms[label], list(space.structure.matrices.predictors[parameter].terms[label])
    # Restate the effect like the printed coefficients: for `0 + a`, as differences from the first level.
    absorbs = len(own) > len(term.rows)
    square = term.rows[:, own[-len(term.rows) :]]
    restate = (
        np.linalg.inv(square) if np.linalg.matrix_rank(square) == len(term.rows) else np.eye(len(term.rows))
    )
    rows = restate @ term.rows
    rows[:, own] = np.where(np.abs(rows[:, own]) > 1e-12, rows[:, own], 0)
    printed = [names.coefficient_name(parameter, space.names[k]) for k in own]
    effect = list_some(f"{x} - {printed[0]}" for x in printed[1:]) if absorbs else list_some(printed)
    if np.delete(rows, own, axis=1).any():
        effect += ", averaged over the other factors and at the mean of the numeric predictors"
    default = StandardisedCauchy(
        term.scale, restate @ term.shape, centre, Unit(space.structure, parameter), term.what
    )
    wording = Wording(name, f"the effect {effect}", _missing_slopes(posterior, parameter, label))
    return _question(space, rows, 0.0, np.array(own), not absorbs, default, prior, wording)


def _question(
    space: CoefficientSpace,
    rows: Floats,
    constant: float,
    own: Floats,
    is_like_own: bool,
    default: StandardisedCauchy,
    choice: PriorChoice,
    wording: Wording,
) -> ContrastQuestion:
    """`own` are the columns that the user named; `is_like_own` says that the effect averages just those."""
    contrasts, offsets = rows[:, space.free], rows @ space.fixed + constant
    units = np.array([row.unknown.unit for row in space.priors])
    if np.linalg.matrix_rank(contrasts * units) < len(rows) if len(units) else True:
        raise Error(f"'{wording.symbol}' is fixed, wholly or in part, so there is nothing to test.")
    owns = [row for row, column in zip(space.priors, space.free, strict=True) if column in own]
    involved = [row for row, used in zip(space.priors, contrasts.any(axis=0), strict=True) if used]
    has_own_prior = choice is None and not any(row.is_default for row in owns)

    prior: EffectPrior
    if choice == AS_FITTED or (
        has_own_prior and not (is_like_own and any(row.is_default for row in involved))
    ):
        spreads = np.array([np.ptp(row.distribution.quartiles) for row in space.priors])
        solved = _pivots(contrasts * spreads)
        kept = [k for k in range(len(space.free)) if k not in solved]
        priors = tuple(row.distribution for row in space.priors)
        is_plain = (
            len(involved) == len(rows)
            and np.allclose(contrasts[:, solved], np.eye(len(rows)))
            and not offsets.any()
        )
        prior = (
            Independent(tuple(priors[k] for k in solved))
            if is_plain
            else Induced(contrasts, offsets, priors, tuple(solved))
        )
        nuisance = tuple(space.priors[k] for k in kept)
        return ContrastQuestion(
            space, contrasts, offsets, prior, np.eye(len(priors))[kept], nuisance, wording, True
        )
    if has_own_prior:
        prior = Independent(tuple(row.distribution for row in owns))
    elif choice is None or isinstance(choice, Real):
        prior = default if choice is None else default.rescaled(_positive(choice))
    else:
        prior = Independent((_distribution(choice, (-math.inf, math.inf)),) * len(rows))
    functions, wide = space.wide_coordinates
    replaced = _pivots(contrasts @ np.linalg.inv(functions) * [row.unknown.unit for row in wide])
    kept = [k for k in range(len(wide)) if k not in replaced]
    return ContrastQuestion(
        space, contrasts, offsets, prior, functions[kept], tuple(wide[k] for k in kept), wording, False
    )


def _pivots(matrix: Floats) -> list[int]:
    """The columns that best determine the rows."""
    return sorted(linalg.qr(matrix, mode="r", pivoting=True)[1][: len(matrix)].tolist())


def _positive(scale: object) -> float:
    if not isinstance(scale, Real) or not 0 < float(scale) < math.inf:
        raise PriorError(f"a prior's scale must be a positive number, not {scale!r}.")
    return float(scale)


def _distribution(choice: PriorChoice, bounds: tuple[float, float]) -> Distribution:
    if isinstance(choice, Prior):
        spelling = choice.distribution
        bounds = (
            max(bounds[0], -math.inf if choice.lb is None else choice.lb),
            min(bounds[1], math.inf if choice.ub is None else choice.ub),
        )
    else:
        spelling = parse_distribution(choice)  # type: ignore[arg-type]
    if spelling.name == "constant":
        raise PriorError("a test's prior cannot be a constant. Give a fixed value as null=.")
    return truncated(spelling, *bounds)


def _scalar_question(posterior: Posterior, name: str, choice: PriorChoice) -> ScalarQuestion:
    structure, priors = posterior.specification.structure, posterior.specification.priors
    default: StandardisedCauchy | None = None
    fitted = priors[name].distribution if name in priors else None
    bounds = priors[name].unknown.bounds if name in priors else (-1.0, 1.0)
    effect, is_own = f"the parameter {name}", name in priors and not priors[name].is_default
    for grouping in structure.groupings:
        for varying in grouping.effects:
            if name == names.sd_name(grouping.name, varying.name):
                effect = f"the SD of {varying.name} over {grouping.name}; at zero its correlations go too"
                reach = geometry(structure.matrices.group_terms[varying.term].matrix).reach[varying.column]
                if varying.parameter in structure.scales:
                    unit = Unit(structure, varying.parameter)
                    default = StandardisedCauchy(
                        SLOPE_SCALE, np.array([[reach]]), 0.0, unit, f"the positive SD divided by {reach:.3g}"
                    )
        for a, b in ((grouping.effects[i], grouping.effects[k]) for i, k in grouping.correlated_pairs):
            if name == names.correlation_name(grouping.name, a.name, b.name):
                effect, is_own = f"the correlation of {a.name} and {b.name} over {grouping.name}", True
                eta = priors[names.correlation_name(grouping.name)].distribution.spelling.arguments[0]
                fitted = partial_correlation_prior(eta, sum(x.circle == a.circle for x in grouping.effects))
                if isinstance(choice, Real):
                    choice = str(Spelling("lkj", (1 / _positive(choice),)))  # JASP's stretched beta width
    if fitted is None or fitted.fixed is not None:
        raise Error(f"'{name}' is fixed or derived, so it cannot be tested. Test the coefficient behind it.")

    prior: EffectPrior
    if choice == AS_FITTED or (choice is None and (is_own or bounds == (0.0, 1.0))):
        prior = Independent((fitted,))
    elif choice is not None and not isinstance(choice, Real):
        prior = Independent((_distribution(choice, bounds),))
    elif default:
        prior = default if choice is None else default.rescaled(_positive(choice))
    else:
        raise PriorError(
            f"'{name}' has only a wide default prior. Give the test one, as in prior=\"normal(1, 0.5)\"."
        )
    if isinstance(prior, Independent):
        bounds = (prior.distributions[0].lower, prior.distributions[0].upper)
    return ScalarQuestion(structure, name, bounds, prior, fitted, Wording(name, effect))


def _missing_slopes(posterior: Posterior, parameter: str, label: str) -> tuple[str, ...]:
    """Warn of each grouping factor within which the term varies, with trials to spare, but has no slope."""
    structure = posterior.specification.structure
    matrices, notes = structure.matrices, []
    matrix, columns = matrices.predictors[parameter].matrix, list(matrices.predictors[parameter].terms[label])
    pattern = distinct(matrix.values[:, columns].T, len(matrix.values))[0][matrix.index]
    trials = structure.outcome.columns.get("trials", np.ones(matrices.rows)).sum()
    levels = structure.design.variables(structure.formula_of(parameter))
    reads = structure.design.term_variables(structure.formula_of(parameter)).get(label, ())
    parts = [
        distinct([structure.design.table[name].to_numpy()], matrices.rows)[0]
        for name in reads
        if name in levels
    ]
    for grouping in structure.groupings:
        count = len(grouping.levels)
        is_within = all(
            len(distinct([grouping.codes, x], matrices.rows)[1]) > count for x in [pattern, *parts]
        )
        cells = len(distinct([grouping.codes, pattern], matrices.rows)[1])
        if not is_within or trials <= min(cells, count * (len(columns) + 1)):
            continue
        varying = [
            x.matrix for x in matrices.group_terms if (x.group, x.parameter) == (grouping.name, parameter)
        ]
        first = distinct([pattern, *(x.index for x in varying)], matrices.rows)[1]
        slopes = np.hstack([np.ones((len(first), 1)), *(x.values[x.index[first]] for x in varying)])
        slopes, wanted = (
            slopes / np.linalg.norm(slopes, axis=0).clip(1e-300),
            matrix.values[matrix.index[first]][:, columns],
        )
        left = wanted - slopes @ np.linalg.lstsq(slopes, wanted)[0]
        if np.any(np.abs(left) > 1e-6 * np.abs(wanted).max(axis=0)):
            notes.append(
                f"'{names.qualified(parameter, label)}' varies within '{grouping.name}' but has no varying slope "
                f"there, which overstates the evidence for it. Add it, as in ({label} | {grouping.name})."
            )
            warn(notes[-1])
    return tuple(notes)
