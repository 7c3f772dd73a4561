"""Work out what a user's `what` asks to be tested."""

from ..errors import Error, FormulaError, did_you_mean
from ..formula import parse_expression
from ..formula.formulas import RESPONSE_TERMS
from ..model import names
from ..posterior.conditional_coefficients import DrawScope
from ..posterior.draws import Posterior
from ..term_registry import special_term
from .coefficient_hypotheses import expression_hypothesis, term_hypothesis
from .hypotheses import Hypothesis
from .linear_forms import linear_form
from .prior_choice import PriorChoice as PriorChoice
from .scalar_hypotheses import scalar_hypothesis


def term_labels(posterior: Posterior) -> dict[str, tuple[str, str]]:
    """Every population term by the name that tests it, with its parameter and its label in the formula.

    Where each category has a copy of the first formula, its terms come first, and stand for all the copies.
    """
    structure = posterior.structure
    predictors = structure.matrices.predictors
    formulas = {structure.formula_of(name): x for name, x in predictors.items()} | dict(predictors)
    found = [(name, label) for name, x in formulas.items() for label in x.terms]
    found += [  # they have no columns
        (name, str(call))
        for name, call in structure.matrices.calls
        if special_term(call.function).moves_thresholds and call.function not in RESPONSE_TERMS
    ]
    return {names.qualified(*term): term for term in found}


def parse_hypothesis(posterior: Posterior, what: str, prior: PriorChoice, centre: float) -> Hypothesis:
    """`centre` is the null value, on which a default prior is centred."""
    if not isinstance(what, str) or not what.strip():
        raise Error(f'name what to test as text, such as "angle" or "b_x - b_z", not {what!r}.')
    structure, text, terms = posterior.structure, what.strip(), term_labels(posterior)
    for parameter in dict.fromkeys(parameter for parameter, _ in terms.values()):
        prefix = names.qualified(parameter, "")
        rest = text.removeprefix(prefix) if text.startswith(prefix) else ""
        if rest and (label := structure.design.find_term(structure.formula_of(parameter), rest)):
            return term_hypothesis(posterior, parameter, label, prior, centre)

    name = _single_name(posterior, text)
    if name is None:
        expression = parse_expression(text)
        try:
            form = linear_form(posterior, expression)
        except FormulaError:
            if hint := did_you_mean(text, terms):
                raise expression.error(f"the fit has no term or parameter '{text}'.{hint}") from None
            raise
        if form is None:
            raise expression.error(
                "only sums and multiples of coefficients can be tested here; see hypothesis()."
            )
        return expression_hypothesis(posterior, form.weights, form.constant, text, prior, centre)
    if structure.class_of(name) == "b":
        return expression_hypothesis(posterior, {name: 1.0}, 0.0, name, prior, centre)
    return scalar_hypothesis(posterior, name, prior, centre)


def _single_name(posterior: Posterior, text: str) -> str | None:
    """The summary's name for `text`, unless that is an expression. A correlation has either order."""
    group, *effects = text.split("__")
    for name in (text, "__".join([group, *effects[::-1]])):
        if name in posterior.draws:
            return name
    try:
        return DrawScope(posterior).full_name(text)
    except FormulaError:
        return None
