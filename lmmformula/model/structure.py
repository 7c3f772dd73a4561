"""Join a design to a family: which parameters are predicted, constant or fixed, and through which links."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..designs import Design, check_estimable
from ..designs.estimable import Aliased
from ..designs.records import HIDDEN, Matrices, Matrix
from ..designs.reused_ids import reused_ids
from ..errors import DataError, FormulaError, did_you_mean, list_some, warn
from ..families.base.family import Family, Outcome, Parameter
from ..families.base.links import LINKS
from ..families.base.scales import Scale
from ..families.base.values import SET, Values, Wiring
from ..formula import Formulas, names_in
from ..formula.participants import participants_of
from ..formula.terms import label
from ..notes import with_paper_form
from ..priors.defaults import Geometry, geometry
from ..priors.matching import SampledParameter, matches
from ..priors.syntax import Prior
from ..responses.choice_sets import set_codes
from ..responses.missing_values import observed_part, read_outcome
from ..responses.observations import Observations, Response, read_observations
from ..term_registry import kinds_of_term, modifiers, special_terms
from . import names
from .centring import centring_bases
from .groups import Grouping, gather_groupings
from .request import LinkChoice
from .term import Input, ReportedParameter, Term

# A constant is sampled on its own scale, and reaches the density through the link that suits its domain.
_LINK_OF_DOMAIN = {
    (-math.inf, math.inf): "identity",
    (0, math.inf): "log",
    (1, math.inf): "logm1",
    (0, 1): "logit",
}


@dataclass(frozen=True)
class Part:
    """One of several responses, with the model that it would have alone."""

    name: str
    structure: "Structure"
    names: Mapping[str, str]  # of its parameters in the whole model
    lines: tuple[str, ...]  # its formulas, as they were written

    @property
    def columns(self) -> tuple[str, ...]:
        """Of the data, that hold its answers."""
        formulas = self.structure.design.formulas
        answers = [*formulas.response, *formulas.response_terms.get("dec", {}).values()]
        return tuple(name for node in answers for name in names_in(node))

    def column(self, name: str) -> str:
        """The whole model's name for a column of its outcome."""
        return f"{name}[{self.name}]"

    def values(self, v: Values) -> Values:
        """The whole model's, as its own family reads them."""
        return Values(
            self.structure.wiring,
            v.xp,
            lambda name: v.linear(self.names.get(name) or names.qualified(self.name, name)),
            lambda name: v.column(self.column(name)),
        )


@dataclass(frozen=True)
class Structure:
    """A model without its priors."""

    design: Design
    family: Family
    outcome: Outcome
    observations: Observations
    wiring: Wiring
    constants: tuple[Parameter, ...]  # estimated, with no formula
    fixed: Mapping[str, float]  # on the scale of the link
    scales: Mapping[str, Scale]
    # By group term: the written effects are this matrix times those that have the priors and are sampled.
    bases: Mapping[int, Floats] = field(default_factory=dict)
    centred_like: "Structure | None" = None  # gives the predictors' means, where the intercept has its prior
    users_intercepts: frozenset[str] = frozenset()  # the formulas whose intercept has the user's prior
    aliased: Mapping[str, Aliased] = field(default_factory=dict)  # by formula; their coefficients are zero
    parts: Mapping[str, Part] = field(default_factory=dict)  # if there are several responses

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """By the parameter of each response's first formula."""
        return {name: part.structure.outcome for name, part in self.parts.items()} or {"mu": self.outcome}

    @cached_property
    def row_weights(self) -> Floats:
        """The weights of the observations, unless those are series of rows, which have none."""
        return self.observations.weights if self.outcome.windows is None else np.ones(self.matrices.rows)

    def aliased_columns(self, parameter: str) -> np.ndarray:
        """Whether each column is left out, because of empty cells."""
        own = self.aliased.get(self.formula_of(parameter))
        return np.isin(self.matrices.predictors[parameter].matrix.names, list(own.columns) if own else [])

    @cached_property
    def matrices(self) -> Matrices:
        return self.spread(self.design.matrices)

    @cached_property
    def groupings(self) -> tuple[Grouping, ...]:
        return gather_groupings(self.matrices)

    @cached_property
    def participants(self) -> Grouping | None:
        """The grouping factor that stands for people."""
        group = participants_of(self.design.formulas)
        spelt = {
            label(bar.group).replace("`", "")
            for _, bar in self.design.encoder.layout.bars()
            if set(bar.group) == set(group or ())
        }
        return next((grouping for grouping in self.groupings if grouping.name in spelt), None)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(
            term for kind in kinds_of_term(self.design.formulas.functions) for term in kind.find(self)
        )

    @cached_property
    def parameters(self) -> dict[str, ReportedParameter]:
        """The parameter table. The summary's other rows are derived from these."""
        return {row.name: row for term in self.terms for row in term.parameters()}

    def class_of(self, name: str) -> str:
        """brms's class of one of the summary's rows, or "" if it is derived."""
        return self.parameters[name].class_ if name in self.parameters else ""

    def is_coefficient(self, name: str) -> bool:
        return name in self.parameters and self.parameters[name].is_coefficient

    @cached_property
    def inputs(self) -> dict[str, Input]:
        return {name: compute for term in self.terms for name, compute in term.inputs.items()}

    @cached_property
    def scalar_inputs(self) -> dict[str, ReportedParameter]:
        return {row.input: row for row in self.parameters.values() if row.input}

    @cached_property
    def responses(self) -> tuple[Response, ...]:
        """The first formula's, and those that terms bring."""
        first = Response(
            "_".join(self.parts) or self.design.outcome.columns[0].text, self.family, self.observations
        )
        return first, *(response for term in self.terms for response in term.responses())

    @cached_property
    def geometries(self) -> dict[str, Geometry]:
        if self.centred_like:
            return self.centred_like.geometries
        matrices = {
            name: replace(x.matrix, values=x.matrix.values * ~self.aliased_columns(name))
            if self.aliased
            else x.matrix
            for name, x in self.matrices.predictors.items()
        }
        return {name: geometry(matrix, centred=self.is_centred(name)) for name, matrix in matrices.items()}

    def in_basis(self, term: int, matrix: Matrix) -> Matrix:
        """A matrix for a group term's written effects, as one for its sampled effects."""
        return replace(matrix, values=matrix.values @ self.bases[term]) if term in self.bases else matrix

    def basis_of(self, grouping: Grouping) -> Floats:
        """Turns all the sampled effects of a grouping factor into the written ones."""
        basis = np.eye(len(grouping.effects))
        for term in self.bases:
            if at := [k for k, effect in enumerate(grouping.effects) if effect.term == term]:
                basis[np.ix_(at, at)] = self.bases[term]
        return basis

    def is_centred(self, parameter: str) -> bool:
        """As in brms, a non-linear parameter's intercept is an ordinary coefficient."""
        is_ordinary = parameter in self.wiring.links and parameter not in self.outcome.pinned
        return self.matrices.predictors[parameter].has_intercept and is_ordinary

    def formula_of(self, parameter: str) -> str:
        """The name under which the design knows this parameter's formula."""
        follows = {p.name: p.follows for p in self.family.parameters}.get(parameter)
        return follows if follows and parameter not in self.design.formulas.parameters else parameter

    def spread(self, matrices: Matrices) -> Matrices:
        """Copy a formula to the parameters that follow it, as each category follows the first formula."""
        copies = {p.name: self.formula_of(p.name) for p in self.family.parameters if p.follows}
        for first in self.outcomes:
            matrices = self._with_ties(matrices, first)
        if not copies:
            return matrices
        followed = {p.follows for p in self.family.parameters}
        sources = copies | {name: name for name in matrices.predictors if name not in followed}
        terms = [
            replace(term, parameter=name)
            for name, source in sources.items()
            for term in matrices.group_terms
            if term.parameter == source
        ]
        predictors = {name: matrices.predictors[x] for name, x in sources.items() if x in matrices.predictors}
        special = tuple(
            replace(column, parameter=name)
            for name, source in sources.items()
            for column in matrices.special
            if column.parameter == source
        )
        calls = tuple(
            (name, call) for name, source in sources.items() for own, call in matrices.calls if own == source
        )
        return replace(
            matrices, predictors=predictors, group_terms=tuple(terms), special=special, calls=calls
        )

    def _with_ties(self, matrices: Matrices, first: str) -> Matrices:
        """Correlate each group term of the first formula with its implied copies."""
        implied = {p.name for p in self.family.parameters if p.implied == "first formula"}
        implied &= set(self.parts[first].names.values()) if self.parts else implied
        if not (tied := implied & set(self.design.formulas.implied)) or first not in matrices.predictors:
            return matrices
        terms = [
            replace(term, correlated=True, tie=term.tie or f"{HIDDEN}{first}{term.matrix.names}")
            if term.parameter in (first, *tied) and (term.correlated or len(term.matrix.names) == 1)
            else term
            for term in matrices.group_terms
        ]
        return replace(matrices, group_terms=tuple(terms))


def build_structure(design: Design, family: Family, link: LinkChoice, priors: Sequence[Prior]) -> Structure:
    formulas = design.formulas
    for modify in modifiers(term for term in formulas.response_terms if term not in family.terms):
        family = modify(design, family)
    outcome = _with_set_column(read_outcome(design, family), design)
    family = family.specialise(outcome) if family.specialise else family
    for kind in special_terms(formulas.functions):
        family, outcome = kind.extend(design, family, outcome)
    observations = read_observations(design, family, outcome)
    _check_names(formulas, family)
    links, settings = _choose_links(family, link)

    values = {
        p.name: p.default for p in family.parameters if p.name not in formulas.parameters and not p.implied
    }
    for target in formulas.tied.values():
        values.pop(target, None)  # "lapse = guess" frees a guess that would otherwise be zero
    natural = {name: value for name, value in values.items() if value is not None}
    natural |= {name: value for name, value in formulas.fixed.items() if name not in family.options}
    decided = {*formulas.parameters, *natural}
    constants = tuple(p for p in family.parameters if p.name not in decided and not p.follows)
    for parameter in family.parameters:
        if parameter in constants or parameter.name in natural:
            links[parameter.name] = _LINK_OF_DOMAIN[parameter.domain]
    with np.errstate(divide="ignore"):
        linked = {
            n: float(LINKS[links.get(n, "identity")].forward(np.float64(x))) for n, x in natural.items()
        }
    fixed = {name: value for name, value in linked.items() if math.isfinite(value)}
    at_bound = {name: value for name, value in natural.items() if name not in fixed}

    predictors = {*design.matrices.predictors, *links, *fixed}
    wiring = Wiring(
        links,
        frozenset(predictors),
        formulas.nonlinear,
        formulas.tied,
        at_bound,
        {**outcome.settings, **settings},
        0 if observations.sets is None else observations.sets.shape[1],
    )
    scales = family.scales(replace(observed_part(design, outcome), settings=wiring.settings), links)

    def has_prior(parameter: str, column: str) -> bool:
        coefficient = SampledParameter("", "b", None, 0.0, 1.0, names.dpar_of(parameter), column)
        return any(matches(prior, coefficient) for prior in priors)

    aliased = check_estimable(design, has_prior)
    notes = [
        with_paper_form(
            f"{x.cause[0].upper()}{x.cause[1:]}, so {list_some(sorted(x.columns))} cannot be estimated and "
            "is 0. means() and pairs() cover the cells that exist.",
            f"{x.cause[0].upper()}{x.cause[1:]}, so coefficients that cannot be estimated were fixed at 0.",
        )
        for x in aliased.values()
    ]
    outcome = replace(outcome, notes=(*outcome.notes, *notes))
    structure = Structure(
        design, family, outcome, observations, wiring, constants, fixed, scales, aliased=aliased
    )
    _check_identified(structure)
    for advice in reused_ids(design, with_slopes=False):
        warn(advice)
    return replace(structure, bases=centring_bases(design, structure.matrices, priors))


def _with_set_column(outcome: Outcome, design: Design) -> Outcome:
    if outcome.sets is None:
        return outcome
    return replace(
        outcome,
        columns={**outcome.columns, SET: set_codes(design.outcome)},
        encode=lambda response: {**outcome.encode(response), SET: set_codes(response)},
    )


def _check_names(formulas: Formulas, family: Family) -> None:
    parameters = {parameter.name: parameter for parameter in family.parameters}
    read = {name for right in formulas.nonlinear.values() for name in names_in(right)}
    known = {*parameters, *(set(family.options) & set(formulas.fixed)), *(read & set(formulas.parameters))}
    for name in (*formulas.parameters, *formulas.tied.values()):
        if name not in known and name != "mu":
            others = ", ".join(other for other in parameters if other != "mu") or "none"
            hint = did_you_mean(name, parameters) or f" Beside the first formula's, it has: {others}."
            raise formulas.error(name, f"the {family.name} family has no parameter '{name}'.{hint}")
    for name, value in formulas.fixed.items():
        if name in parameters and value != parameters[name].default:
            low, high = parameters[name].domain
            if not low < value < high:
                raise formulas.error(
                    name, f"'{name}' must lie between {low:g} and {high:g}, not at {value:g}."
                )
    for name, target in formulas.tied.items():
        if {name, target} <= set(parameters) and parameters[name].domain != parameters[target].domain:
            raise formulas.error(
                name, f"'{name}' and '{target}' have different ranges, so they cannot be tied."
            )


def _choose_links(family: Family, link: LinkChoice) -> tuple[dict[str, str], dict[str, str]]:
    chosen = dict(link) if isinstance(link, Mapping) else {} if link is None else {"mu": link}
    offered = {parameter.name: parameter.links for parameter in family.parameters}
    offered |= {p.follows: p.links for p in family.parameters if p.follows and p.follows not in offered}
    offered |= {"mu": family.curves} if family.curves else {}
    for name, choice in chosen.items():
        if name not in offered:
            raise FormulaError(
                f"the {family.name} family has no parameter '{name}'.{did_you_mean(name, offered)}"
            )
        if choice not in offered[name]:
            raise FormulaError(
                f"'{name}' of the {family.name} family has no link {choice!r}."
                f"{did_you_mean(str(choice), offered[name])} Its links are {', '.join(offered[name])}."
            )
    links = {
        p.name: chosen.get(p.name, chosen.get(p.follows or "", offered[p.name][0])) for p in family.parameters
    }
    return (links | {"mu": "identity"}, {"curve": links["mu"]}) if family.curves else (links, {})


def _check_identified(structure: Structure) -> None:
    design, matrices = structure.design, structure.matrices
    # Known standard errors separate the two variances, as in a meta-analysis.
    has_residual = any(p.name == "sigma" for p in structure.constants) and "se" not in design.outcome.terms
    for term in matrices.group_terms:
        is_intercept = term.parameter == "mu" and "Intercept" in term.matrix.names
        if has_residual and is_intercept and term.is_plain and len(term.levels) == matrices.rows:
            raise DataError(
                f"'{term.group}' has a different level in each of the {matrices.rows} rows, so its SD "
                "cannot be told from sigma: only the sum of the two variances is identified. "
                f"Drop (... | {term.group}), or fit the single trials."
            )
