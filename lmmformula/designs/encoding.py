"""The right of the formulas on one table. What is learnt from the fitted table is reused for new data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats
from ..errors import DataError, FormulaError, list_some, name_rows
from ..formula import Call, Expression, Name
from ..formula.grouping import GroupOptions
from ..formula.syntax import unbracket
from ..formula.terms import Bar, Term, Terms, label
from .cleaning import number_in
from .coding import Coded, build_matrix, r_blocks, refuse_shared_names
from .collation import collation_key
from .columns import refuse_undefined
from .contrasts import Coding
from .frames import Frame
from .group_options import Covariances, members_of, with_options
from .records import HIDDEN, GroupTerm, Matrices, Predictor, SpecialColumn
from .special_calls import is_special, kind_of
from .values import Factor, Mask, Numbers, Value, crossed, factor_of

_UNPRINTED = "\x1f"
_ANY_CALL = Call("", (), ())


@dataclass(frozen=True)
class Layout:
    """What the formulas ask of a table, once `.` is expanded."""

    terms: Mapping[str, Terms]  # by parameter
    covariates: tuple[Name, ...]
    contrasts: Mapping[str, Coding]  # by column
    covariances: Covariances = None
    measurement_errors: Mapping[str, Expression] = field(default_factory=dict)

    def bars(self) -> Iterator[tuple[str, Bar]]:
        """Visit each group term with its parameter."""
        return ((parameter, bar) for parameter, terms in self.terms.items() for bar in terms.bars)

    def variables(self, groups: bool = True) -> tuple[Expression, ...]:
        """List the variables that become columns of a matrix."""
        sides = [*self.terms.values(), *(bar.effects for _, bar in self.bars() if groups)]
        return tuple(dict.fromkeys(variable for side in sides for variable in side.variables))

    def numeric(self) -> tuple[Expression, ...]:
        """List the offsets and the covariates of non-linear formulas."""
        return (*(offset for terms in self.terms.values() for offset in terms.offsets), *self.covariates)

    def grouping(self) -> tuple[Expression, ...]:
        """List the variables after the bars."""
        strata = [bar.options.by for _, bar in self.bars() if bar.options and bar.options.by]
        return tuple(
            dict.fromkeys([*(variable for _, bar in self.bars() for variable in bar.grouping), *strata])
        )

    def weights(self) -> tuple[Expression, ...]:
        """List the weights of multiple membership."""
        return tuple(node for _, bar in self.bars() if bar.options for node in bar.options.weights)

    def evaluate(self, frame: Frame, groups: bool = True) -> list[tuple[Expression, Value]]:
        """Evaluate all that the right of the formulas reads, for every row."""
        return [
            *((node, frame.value(node)) for node in self.variables(groups)),
            *((node, Numbers(frame.numbers(node))) for node in (*self.numeric(), *self.weights() * groups)),
            *((node, frame.labels(node)) for node in (self.grouping() if groups else ())),
        ]


class Encoder:
    """Builds matrices from the chosen rows of a frame."""

    def __init__(self, layout: Layout, frame: Frame, keep: Mask | None = None) -> None:
        self.layout = layout
        self.frame = frame
        frame.codings, frame.measurement_errors = layout.contrasts, layout.measurement_errors
        self.keep = slice(None) if keep is None or keep.all() else keep
        self.rows = len(frame.table) if keep is None else int(keep.sum())
        self._variables: dict[Expression, Value] = {}
        self._coded: dict[Terms, Coded] = {}
        self._covariates: dict[str, Floats] = {}  # of special terms
        self._groups: dict[Term, Factor] = {}

    def matrices(self, groups: bool = True) -> Matrices:
        """Build everything on the right of the formulas."""
        predictors = {
            name: self.predictor(terms, self.code(terms)) for name, terms in self.layout.terms.items()
        }
        group_terms = tuple(self._group_term(name, bar) for name, bar in self.layout.bars() if groups)
        covariates = {
            node.name: np.array(self.frame.numbers(node)[self.keep]) for node in self.layout.covariates
        }
        special: list[SpecialColumn] = []
        for parameter, terms in self.layout.terms.items():
            for column, rest in self._special_columns(parameter, terms):
                special.append(column)
                covariates[column.rest] = rest
        calls = tuple(
            (name, x) for name, own in self.layout.terms.items() for x in own.variables if is_special(x)
        )
        return Matrices(
            self.rows, predictors, group_terms, covariates | self._covariates, tuple(special), calls
        )

    def _special_columns(self, parameter: str, terms: Terms) -> Iterator[tuple[SpecialColumn, Floats]]:
        """Each with the product of its ordinary variables."""
        values, coded = self.values(terms), self.code(terms)
        if not any(map(is_special, values)):
            return
        ones: dict[Expression, Value] = {
            x: Numbers(np.ones(self.rows)) for x in values if is_special(x) and kind_of(x).is_factor
        }
        rest = build_matrix(r_blocks(terms, values), {**values, **ones}, self.rows).matrix
        for term in terms.terms:
            calls = tuple(filter(is_special, term))
            for position in coded.terms[label(term)] if calls else ():
                name = coded.matrix.names[position]
                column = SpecialColumn(parameter, name, calls, f"{HIDDEN}rest of {parameter}: {name}")
                yield column, rest.values[rest.index, position]

    def predictor(self, terms: Terms, coded: Coded) -> Predictor:
        """Join a matrix and the formula's offsets."""
        offsets = [self.frame.numbers(offset)[self.keep] for offset in terms.offsets]
        offset = np.sum(offsets, axis=0) if offsets else None
        columns = {term: own for term, own in coded.terms.items() if own}
        return Predictor(coded.matrix, offset, coded.r_names[:1] == ("(Intercept)",), columns)

    def code(self, terms: Terms) -> Coded:
        """Build R's model matrix for some terms."""
        key = Terms(terms.intercept, terms.terms, has_cell_means=terms.has_cell_means)
        if key not in self._coded:
            values = self.values(terms)
            self._coded[key] = build_matrix(r_blocks(terms, values), values, self.rows)
            refuse_shared_names(self._coded[key])
        return self._coded[key]

    def values(self, terms: Terms) -> dict[Expression, Value]:
        """Give the variables of some terms, with the fitted levels and contrasts on each factor."""
        for node in terms.variables:
            if node not in self._variables:
                self._variables[node] = self._variable(node)
        return {node: self._variables[node] for node in terms.variables}

    def group(self, group: Term) -> Factor:
        """Number the levels of a grouping factor as brms does. New levels follow the fitted ones."""
        if group not in self._groups:
            options = next((bar.options for _, bar in self.layout.bars() if bar.group == group), None)
            is_multiple = options and options.members
            parts = [] if is_multiple else [self.frame.labels(node).take(self.keep) for node in group]
            cells = (
                members_of(self.frame, options, self.keep)[0]
                if options and is_multiple
                else crossed(parts, _UNPRINTED).used()
            )
            if len(group) > 1:
                # Cells are matched by their parts, since "a_b" with "c" prints like "a" with "b_c".
                order = sorted(cells.levels, key=lambda cell: collation_key(cell.replace(_UNPRINTED, "_")))
                cells = cells.with_levels(order)
            known = self.frame.remember((group, "group"), lambda: cells.levels)
            cells = cells.with_levels(list(dict.fromkeys(known + cells.levels)))
            self._groups[group] = Factor(cells.codes, _printed(cells.levels))
        return self._groups[group]

    def _group_term(self, parameter: str, bar: Bar) -> GroupTerm:
        group, matrix = self.group(bar.group), self.code(bar.effects).matrix
        correlated = bar.correlated and (len(matrix.names) > 1 or bar.tie is not None)
        name = label(bar.group).replace("`", "")
        term = GroupTerm(parameter, name, group.levels, group.codes, matrix, correlated, bar.tie)
        return (
            with_options(term, bar.options, self.frame, self.keep, self.layout.covariances)
            if bar.options
            else term
        )

    def _variable(self, node: Expression) -> Value:
        if is_special(node):
            value, covariates = kind_of(node).encode(self.frame, self.keep, node)
            self._covariates |= covariates
            return value
        value = self.frame.value(node).take(self.keep)
        is_logical = isinstance(value, Numbers) and value.logical
        if not isinstance(value, Factor) and not is_logical:
            return value
        assert isinstance(value, Factor | Numbers)
        factor = factor_of(value)
        levels = self.frame.remember(
            (node, "coded"), lambda: factor.levels if is_logical else factor.used().levels
        )
        if len(levels) < 2:
            raise DataError(
                f"'{node.text}' is constant: it has the one level '{levels[0]}' in the rows used, so it has "
                f"no effect to estimate. Remove it from the formula.\n{node.span.underline()}"
            )
        if factor.is_text and not (self.frame.chosen_coding(node) or self.frame.is_new):
            _refuse_numbers_as_text(node, levels)
        return replace(fitted_levels(node, factor, levels), contrast=self.frame.coding_of(node, factor))


def _refuse_numbers_as_text(node: Expression, levels: tuple[str, ...]) -> None:
    """A few repeated numbers may be text on purpose or by accident, and the two models differ."""
    while isinstance(node := unbracket(node), Call) and node.function == "I":
        node = node.arguments[0]
    if isinstance(node, Name) and not np.isnan([number_in(level) for level in levels]).any():
        raise DataError(
            f"'{node.name}' holds numbers stored as text ({list_some(levels)}), which may be amounts or "
            f"labels. Write as.numeric({node}) for a slope, or factor({node}) for {len(levels)} levels; or "
            f"make the column numeric or a Categorical.\n{node.span.underline()}"
        )


def fitted_levels(node: Expression, factor: Factor, levels: tuple[str, ...]) -> Factor:
    """Give a factor the levels that were fitted, and refuse any other."""
    result = factor.with_levels(levels)
    if (is_unknown := result.missing & ~factor.missing).any():
        unknown = list_some([repr(level) for level in factor.take(is_unknown).used().levels])
        raise DataError(
            f"the new data give '{node.text}' levels that were not fitted: {unknown}. "
            f"The fitted levels are {list_some([repr(level) for level in levels], 12)}."
        )
    return result


def refuse_incomplete(frame: Frame, node: Expression, value: Value, *, finite: bool = True) -> None:
    """Refuse new data with a missing or infinite value, since every row must get an answer."""
    refuse_undefined(frame, node, value, np.ones(len(frame.table), dtype=bool), finite=finite)
    if value.missing.any():
        rows = name_rows(frame.table.index, value.missing)
        raise DataError(f"the new data lack '{node.text}' in {rows}. Fill in or remove those rows.")


def refuse_repeated_effects(layout: Layout, matrices: Matrices) -> None:
    """Refuse an effect that varies twice by one group, and a label that ties different groups."""
    seen: set[tuple[str, str, frozenset[str]]] = set()
    ties: dict[str, str] = {}
    first_options: dict[str, GroupOptions | None] = {}
    for (parameter, bar), term in zip(layout.bars(), matrices.group_terms, strict=True):
        if bar.tie and ties.setdefault(bar.tie, term.group) != term.group:
            raise bar.written.error(
                f"the label '{bar.tie}' ties effects of '{ties[bar.tie]}' and of '{term.group}', but only "
                "effects of one grouping factor can correlate. Give each its own label."
            )
        options = bar.options and replace(bar.options, call=_ANY_CALL)
        if first_options.setdefault(term.group, options) != options:
            raise bar.written.error(f"every group term of '{term.group}' needs the same by, cov and weights.")
        for name in dict.fromkeys(term.matrix.names):
            effect = (parameter, term.group, frozenset(name.split(":")))
            if effect in seen:
                raise _repeated(bar, name, term.group)
            seen.add(effect)


def _repeated(bar: Bar, name: str, group: str) -> FormulaError:
    remedy = "Join the terms, or remove one."
    if name == "Intercept" and bar.effects.terms:
        remedy = f"Join the terms, or write {replace(bar, effects=replace(bar.effects, intercept=False))}."
    return bar.written.error(f"'{name}' varies by '{group}' in two group terms. {remedy}")


def _printed(cells: tuple[str, ...]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for cell in cells:
        name = cell.replace(_UNPRINTED, "_")
        while name in names:
            name += "'"
        names[name] = None
    return tuple(names)
