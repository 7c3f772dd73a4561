"""Have Bambi build the model, from the user's own columns.

Bambi codes each formula's columns in its own way. They span the same space as ours, so its coefficients are
linear in the model's parameters, and its priors hand it those. It evaluates formulas as code, so only
checked names reach it, and the formula language's own functions compute every other variable.
"""

import keyword
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from bambi.transformations import transformations_namespace
from formulae.transforms import TRANSFORMS

from ...arrays import Floats
from ...designs import Design
from ...designs.frames import Frame
from ...designs.values import Basis, Factor, to_series
from ...errors import Error
from ...families.base.family import Array
from ...families.base.links import LINKS, NUMERIC, SYMBOLIC, unconstrained
from ...families.base.values import Values
from ...formula import Call, Expression, Name
from ...formula.terms import INTERCEPT, Terms
from ...model import names
from ...model.cells import distinct
from ...model.groups import Grouping
from ...model.names import without_slash
from ...model.specification import Specification
from ...model.structure import Structure
from ...model.term import Predictors
from ...numerics.special import Tensor
from ...terms.coefficients import Coefficients, coefficients_of
from ..numpy.evaluation import outcome_columns
from ..numpy.responses import simulate
from .likelihood import ROWS, as_observed_value, observe, observed_columns
from .variables import declare_parameters, summary_names

_SAFE_NAME = re.compile(r"[\w .-]+")
_EXACT = 1e-9


class BambiLimitError(Error):
    def __init__(self, reason: str) -> None:
        super().__init__(f"Bambi cannot express this model, since {reason}. Use model.pymc instead.")


def build_in_bambi(specification: Specification) -> bmb.Model:
    structure = specification.structure
    _refuse_what_bambi_lacks(structure)
    builder, writer = _Builder(specification), _FormulaWriter(structure)
    predicted = list(structure.matrices.predictors)
    response, *_ = structure.responses
    formulas = [
        f"{name if k else writer.response} ~ {writer.right(name)}" for k, name in enumerate(predicted)
    ]
    links = {name: structure.wiring.links[name] for name in predicted}
    family = _Family(
        structure.family.name,
        bmb.Likelihood(
            f"lmmformula {structure.family.name}",
            [*predicted, *structure.scalar_inputs],
            predicted[0],
            builder.likelihood,
        ),
        {name: builder.link(name, link) for name, link in links.items()},
    )
    family.structure = structure
    try:
        model = bmb.Model(
            bmb.Formula(*formulas),
            writer.table,
            family,
            {name: builder.constant(row.name) for name, row in structure.scalar_inputs.items()},
            auto_scale=False,
            center_predictors=False,
            extra_namespace=writer.functions,
        )
        # The summary's sigma, that of the typical person, has the name of Bambi's sigma in each row.
        taken = summary_names(specification)
        model.response_term.alias = without_slash(response.name)
        for name, component in model.conditional_parameters.items():
            component.alias = f"{name}_by_row" if name in taken else None
            builder.set_priors(name, component)
        model.build()
    except Error:
        raise
    except (ValueError, KeyError, TypeError, AssertionError) as error:
        raise BambiLimitError(f"it refuses the formula or the names: {str(error).rstrip('.')}") from error
    return model


def _refuse_what_bambi_lacks(structure: Structure) -> None:
    for _, call in structure.matrices.calls:
        raise BambiLimitError(f"it has no {call.function}() terms")
    formulas, outcome = structure.design.formulas, structure.outcome
    lacking = {
        "models of several responses": structure.parts,
        "correlated residuals": outcome.windows is not None,
        "mixtures": structure.family.name.startswith("mixture"),
        "options of gr() or mm()": any(bar.options for _, bar in structure.design.encoder.layout.bars()),
        "cmc = FALSE or empty cells": formulas.switched_off.get("cmc") or structure.aliased,
    }
    for feature in (feature for feature, is_used in lacking.items() if is_used):
        raise BambiLimitError(f"it has no {feature}")
    if structure.wiring.nonlinear:
        raise BambiLimitError("it has no non-linear formulas")
    if structure.observations.sets is not None:
        raise BambiLimitError("it has no sets of alternatives")
    if len(structure.observations.observed) < structure.matrices.rows:
        raise BambiLimitError("it has no missing responses")


class _FormulaWriter:
    """Bambi's formulas, with the table and the functions that they read."""

    def __init__(self, structure: Structure) -> None:
        self.structure, self.design = structure, structure.design
        self.functions: dict[str, Callable[..., Any]] = {}
        self._spelt: dict[Expression, str] = {}
        table = self.design.table.reset_index(drop=True)
        table.columns = self.design.encoder.frame.columns.names
        labelled = table.select_dtypes(["category", "str"]).astype("category")
        self.table = table.assign(**{name: x.cat.remove_unused_categories() for name, x in labelled.items()})
        (first, *_) = self.design.formulas.response
        is_column = isinstance(first, Name) and _SAFE_NAME.fullmatch(first.name)
        name = str(first.name) if isinstance(first, Name) and is_column else "response"
        while not is_column and name in table:
            name += "_"
        if not (name in table and pd.api.types.is_numeric_dtype(table[name])):
            self.table[name] = structure.observations.columns[observed_columns(structure.observations)[0]]
        self.response = self._column(name)

    def right(self, parameter: str) -> str:
        terms = self.design.encoder.layout.terms[self.structure.formula_of(parameter)]
        parts = [self._terms(terms), *(f"offset({self._variable(x.arguments[0])})" for x in terms.offsets)]
        parts += [
            f"({self._terms(bar.effects)} | {':'.join(map(self._variable, bar.group))})" for bar in terms.bars
        ]
        return " + ".join(parts)

    def _terms(self, terms: Terms) -> str:
        parts = [":".join(map(self._variable, term)) for term in terms.terms if term != (INTERCEPT,)]
        has_intercept = terms.intercept or (INTERCEPT,) in terms.terms
        return " + ".join(parts if has_intercept and parts else [str(int(has_intercept)), *parts])

    def _column(self, name: str) -> str:
        if not _SAFE_NAME.fullmatch(name):
            raise BambiLimitError(f"its formulas cannot safely hold the column name {name!r}")
        return name if name.isidentifier() and name.isascii() and not keyword.iskeyword(name) else f"`{name}`"

    def _variable(self, node: Expression) -> str:
        read = list(dict.fromkeys(x.name for x in self.design.encoder.frame.columns.names_read(node)))
        if isinstance(node, Name) and read:
            return self._column(node.name)
        if node not in self._spelt:
            is_plain = (
                isinstance(node, Call) and len(node.arguments) == 1 and isinstance(node.arguments[0], Name)
            )
            name = re.sub(
                r"[^A-Za-z0-9]+", "_", node.function if isinstance(node, Call) and is_plain else f"f {node}"
            ).strip("_")
            while name in self.functions or name in self.table or name in _RESERVED:
                name += "_"
            self.functions[name] = _evaluator(self.design, node, read)
            self._spelt[node] = f"{name}({', '.join(map(self._column, read))})"
        return self._spelt[node]


_RESERVED = {*TRANSFORMS, *transformations_namespace, *keyword.kwlist}


def _evaluator(design: Design, node: Expression, read: Sequence[str]) -> Callable[..., Any]:
    def evaluate(*columns: Any) -> Any:
        table = pd.DataFrame(
            {name: pd.Series(x).reset_index(drop=True) for name, x in zip(read, columns, strict=True)}
        )
        value = Frame(table, design.encoder.frame.memory).value(node)
        if isinstance(value, Basis):
            return value.rows[value.codes]
        return to_series(value.used(), table.index, None) if isinstance(value, Factor) else value.values

    return evaluate


class _Prior(bmb.Prior):
    """Hands Bambi a function of the model's own parameters, and prints their priors."""

    def __str__(self) -> str:
        return str(self.name)

    __repr__ = __str__


class _Builder:
    """The callbacks with which Bambi builds. The first that it calls declares the parameters."""

    def __init__(self, specification: Specification) -> None:
        self.specification, self.structure = specification, specification.structure
        self._model: Any = None
        self._linear: dict[str, Tensor] = {}

    def __deepcopy__(self, _: Any) -> Self:
        return self  # Bambi copies its priors

    @property
    def predictors(self) -> Predictors:
        if self._model is not pm.modelcontext(None):
            self._model, self._predictors = pm.modelcontext(None), declare_parameters(self.specification)
        return self._predictors

    def constant(self, name: str) -> bmb.Prior:
        def variable(label: str) -> Tensor:
            value = self.predictors.scalars[name]
            return value if label in self._model else pm.Deterministic(label, value.copy())

        return _Prior(self._described([self.structure.parameters[name].input]), dist=variable)

    def link(self, parameter: str, name: str) -> bmb.Link:
        def in_pymc(linear: Tensor) -> Tensor:
            # The densities start from the linear predictor, which keeps the digits that a tail rounds away.
            self._linear[parameter] = linear = pt.broadcast_to(linear, (self.structure.matrices.rows,))
            return LINKS[name].inverse(SYMBOLIC, linear)

        # Under one of its own names, Bambi would use its own functions.
        return bmb.Link(f"{name} ", LINKS[name].forward, lambda x: LINKS[name].inverse(NUMERIC, x), in_pymc)

    def likelihood(self, name: str, observed: Any, dims: Any, **parameters: Tensor) -> None:
        links, given = self.structure.wiring.links, dict[str, Tensor]()
        for key, value in parameters.items():
            if key in self._linear:
                given[key] = value if links[key] == "identity" else self._linear[key]
            elif key in links:
                given[key] = unconstrained(SYMBOLIC, value, self.structure.scalar_inputs[key].bounds)
            else:
                given[key] = value
        observe(self.structure, self.predictors, given)

    def set_priors(self, parameter: str, component: Any) -> None:
        own, matrices = coefficients_of(self.structure, parameter), self.structure.matrices
        common = [x for x in (component.intercept_term, *component.common_terms.values()) if x]
        matrix = own.predictor.matrix
        for term, weights in _restated(common, [x.data for x in common], matrix.values[matrix.index]):
            used = [name for name, x in zip(own.sampled_names, weights.T, strict=True) if name and x.any()]
            term.prior = _Prior(self._described(used), dist=partial(self._coefficients, own, weights))
        for grouping in self.structure.groupings:
            terms = [
                x
                for x in component.group_specific_terms.values()
                if _is_same_partition(np.ravel(x.group_index), grouping.codes)
            ]
            columns = np.zeros((matrices.rows, len(grouping.effects)))
            for k, effect in ((k, x) for k, x in enumerate(grouping.effects) if x.parameter == parameter):
                matrix = matrices.group_terms[effect.term].matrix
                columns[:, k] = matrix.values[matrix.index, effect.column]
            for term, weights in _restated(terms, [x.predictor for x in terms], columns):
                used = [
                    names.sd_name(grouping.name, x.name)
                    for x, w in zip(grouping.effects, weights.T, strict=True)
                    if w.any()
                ]
                used += [names.correlation_name(grouping.name)] * bool(grouping.correlated_pairs)
                term.prior = _Prior(
                    f"normal effects with {self._described(used)}",
                    dist=partial(self._effects, grouping, term, weights),
                    noncentered=False,
                    sigma=bmb.Prior(
                        "declared with the effects", dist=lambda *_, **__: None
                    ),  # Bambi insists on one
                )

    def _described(self, parameters: Sequence[str]) -> str:
        priors = self.specification.priors
        return "; ".join(f"{priors[name].distribution} on {name}" for name in parameters) or "0"

    def _coefficients(self, own: Coefficients, weights: Floats, name: str, dims: Any = None) -> Tensor:
        values = self.predictors.backend.stack(
            [
                _weighted(row, [self.predictors.scalars.get(x, 0.0) for x in own.column_names])
                for row in weights
            ]
        )
        return pm.Deterministic(name, values if dims else values[0], dims=dims)

    def _effects(
        self, grouping: Grouping, term: Any, weights: Floats, name: str, dims: Any, sigma: None
    ) -> Tensor:
        levels = np.zeros(len(term.groups), np.intp)  # Bambi also has the combinations that never occur
        levels[np.ravel(term.group_index)] = grouping.codes
        effects = self.predictors.effects[grouping.name][levels]
        values = [
            _weighted(row, [effects[:, k] for k in range(len(row))]) + pt.zeros(len(levels))
            for row in weights
        ]
        return pm.Deterministic(name, pt.stack(values, axis=1) if len(dims) > 1 else values[0], dims=dims)


def _weighted(weights: Floats, values: Sequence[Tensor]) -> Tensor:
    """Only what has a weight enters the graph."""
    return sum((weight * value for weight, value in zip(weights, values, strict=True) if weight), 0.0)


def _is_same_partition(first: Array, second: Array) -> bool:
    return len({len(distinct(x, len(first))[1]) for x in ([first], [second], [first, second])}) == 1


def _restated(terms: Sequence[Any], theirs: Sequence[Any], ours: Floats) -> Iterator[tuple[Any, Floats]]:
    """Each of Bambi's terms, with its coefficients as weights on ours."""
    parts = [np.asarray(x, float).reshape(len(ours), -1) for x in theirs]
    columns = np.hstack([np.empty((len(ours), 0)), *parts])
    sizes, own_sizes = (np.linalg.norm(x, axis=0).clip(1e-300) for x in (columns, ours))
    weights = np.linalg.lstsq(columns / sizes, ours / own_sizes)[0]
    if np.abs(columns / sizes @ weights - ours / own_sizes).max(initial=0) > _EXACT:
        raise BambiLimitError("it gives one of the terms other columns than R does")
    weights = np.where(np.abs(weights) > _EXACT, weights, 0.0) * own_sizes / sizes[:, None]
    weights = np.where(np.abs(weights - weights.round()) < _EXACT * np.abs(weights), weights.round(), weights)
    return zip(terms, np.split(weights, np.cumsum([x.shape[1] for x in parts]))[:-1], strict=True)


class _Family(bmb.Family):
    structure: Structure

    def posterior_predictive(
        self, model: Any, posterior: Any, random_seed: Any, **keywords: Any
    ) -> xr.DataArray:
        structure, data, shape = (
            self.structure,
            keywords.get("data"),
            (posterior.sizes["chain"], posterior.sizes["draw"]),
        )
        size = (math.prod(shape), posterior.sizes[ROWS])

        def linear(name: str) -> Floats:
            if name in structure.fixed:
                return np.full(size, structure.fixed[name])
            values = posterior[model.parameters[name].alias or name].to_numpy().reshape(size[0], -1)
            return np.broadcast_to(LINKS[structure.wiring.links.get(name, "identity")].forward(values), size)

        columns = outcome_columns(structure, data)
        with np.errstate(divide="ignore"):
            drawn = simulate(
                structure,
                np.random.default_rng(random_seed),
                Values(structure.wiring, NUMERIC, linear, columns.__getitem__),
            )
        values = as_observed_value(drawn).reshape(*shape, size[1], -1)
        dims = ["chain", "draw", ROWS, f"{model.response_term.alias}__column"]
        found = xr.DataArray(values, {name: posterior[name] for name in dims[:3]}, dims)
        return found.squeeze(dims[3]) if values.shape[3] == 1 else found

    def log_likelihood(self, model: Any, posterior: Any, data: Any, **keywords: Any) -> xr.DataArray:
        if data is not None:
            raise Error("the log likelihood is available for the fitted rows only. Leave out data=.")
        draws, name = xr.DataTree.from_dict({"posterior": posterior}), model.response_term.alias
        return pm.compute_log_likelihood(
            draws, var_names=[name], model=model.backend.model, extend_inferencedata=False, progressbar=False
        )[name]
