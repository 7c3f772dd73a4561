"""What completed tables can be analysed for: a record that travels with them, and its check.

Imputed values follow only the relations that their model had. An analysis is supported if its columns are
weighted sums of that model's, however the two are spelt.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..designs.frames import Frame
from ..designs.values import Codes, Factor, Mask
from ..errors import DataError, list_some
from ..formula import Name, parse_expression
from ..formula.terms import Term, label
from .analysis import Analysis, Side, linear_terms
from .derived import Derived
from .linear import intercepts
from .relations import is_monotone
from .term_matrices import TermMatrix, call, is_same_grouping, levels_of, residuals

RECORD = "lmmformula imputation"  # the key among a table's attrs
_MOST_UNEXPLAINED = 0.02  # of a column's variance, to allow for rounding and nearly straight curves
_MOST_BIAS = 0.02  # relative, from leaving out a term that holds no imputed value itself

type Spelt = list[list[str]]  # terms, by the texts of their variables


@dataclass(frozen=True)
class Record:
    """Kept as JSON text, which pandas copies cheaply and can write to a Parquet file."""

    columns: list[str]  # all that the table had
    linear: dict[str, list[str]]  # the functions of each column by which it predicted the others
    derived: dict[str, list[str]]  # with the columns that each is computed from
    outcomes: list[str]  # the columns whose regressions had the further terms
    in_formula: list[str] | None  # a formula's predictors, which had no effect beyond its terms
    terms: dict[str, Spelt]  # by parameter
    groups: dict[str, list[tuple[list[str], Spelt]]]  # by parameter: each grouping factor, with its slopes
    options: str  # the call's other arguments, for a remedy


def describe(
    table: pd.DataFrame,
    derived: Derived,
    sides: Mapping[str, Side],
    outcomes: Collection[Any],
    in_formula: Collection[Any] | None,
    options: Mapping[str, Any],
) -> str:
    def spelt(terms: Sequence[Term]) -> Spelt:
        return [list(map(str, term)) for term in terms]

    basic = [x for name, x in derived.variables.items() if name not in derived.relations]
    basic += derived.fixed_predictors() if in_formula is None else []
    record = Record(
        list(map(str, table.columns)),
        {str(x.name): [node.function for (node,) in linear_terms(x)] for x in basic},
        {str(name): list(map(str, derived.origins(name))) for name in derived.relations},
        list(map(str, outcomes)),
        None if in_formula is None else list(map(str, in_formula)),
        {name: spelt(side.terms) for name, side in sides.items()},
        {
            name: [(spelt([group])[0], spelt(slopes)) for group, slopes in side.slopes.items()]
            for name, side in sides.items()
        },
        "".join(f", {name}={value!r}" for name, value in options.items()),
    )
    return json.dumps(asdict(record))


def refuse_unsupported(
    formula: str | Sequence[str], tables: Sequence[pd.DataFrame], kept: Mask, imputed: Mapping[Any, Mask]
) -> None:
    """`imputed` gives the rows in which each of the fit's columns differs between the tables."""
    for text, table in {table.attrs.get(RECORD): table for table in tables}.items():
        if text is None:
            continue
        record, analysis = Record(**json.loads(text)), Analysis(formula, table)
        varying = {name: rows[kept] for name in analysis.columns if (rows := imputed[name])[kept].any()}
        is_new = any(str(name) not in record.columns for name in analysis.columns)
        # In a table that was reshaped, or whose columns were renamed, the record describes nothing.
        if not varying or (is_new and not set(record.columns) <= set(map(str, table.columns))):
            continue
        if grouped := [x for group in analysis.groups for x in analysis.read_by(group) if x in varying]:
            raise DataError(
                f"the group '{grouped[0]}' holds imputed values. "
                "Fill it in, or remove those rows, before imputing."
            )
        analysis.refuse_other_parameters(list(varying))
        if problem := next(_Check(record, analysis, table[kept], varying).problems(), None):
            added = [repr(name) for name in analysis.columns if str(name) not in record.columns]
            raise DataError(
                f"{problem}, so the imputed values of {list_some(map(repr, varying))} would bias the fit. "
                + (f"Add {list_some(added)} to the incomplete data, and impute" if added else "Impute")
                + f" again with lmm.impute(data, formula={formula!r}{record.options})."
            )


class _Check:
    def __init__(
        self, record: Record, analysis: Analysis, table: pd.DataFrame, imputed: Mapping[Any, Mask]
    ) -> None:
        self.record, self.analysis, self.imputed, self.frame = record, analysis, imputed, Frame(table)
        self._used = {*record.linear, *record.derived, *(record.in_formula or ())}
        self._used |= {text for own in record.groups.values() for texts, _ in own for text in texts}
        # Without its sources in the table, a derived column can only be taken on trust.
        self._trusted = [
            name
            for name, sources in record.derived.items()
            if not all(x in self.frame.columns for x in sources)
        ]

    def problems(self) -> Iterator[str]:
        analysis = self.analysis
        for name in analysis.responses:
            if name not in self.imputed and not self._is_function_of(name, self._used):
                yield f"the imputation left out the response '{name}'"
        is_outcome = any(self._is_function_of(name, self.record.outcomes) for name in analysis.responses)
        yield from self._lacking("mu", analysis.mean, is_outcome)
        if analysis.sigma:
            yield from (
                f"{x} in the formula of sigma" for x in self._lacking("sigma", analysis.sigma, is_outcome)
            )

    def _lacking(self, parameter: str, side: Side, is_outcome: bool) -> Iterator[str]:
        """Unless the response `is_outcome`, its regression had only linear terms and varying intercepts."""
        record, is_mean = self.record, parameter == "mu"
        groups = [
            (levels_of(self.frame, group), self._parsed(slopes) if is_outcome else [])
            for texts, slopes in record.groups.get(parameter, [])
            for group in self._parsed([texts])
        ]
        allowed = self._parsed(record.terms.get(parameter, [])) if is_outcome else []
        if is_mean:
            by_terms = record.in_formula if is_outcome and record.in_formula else []
            allowed += self._linear([name for name in record.linear if name not in by_terms])
        span = self._matrix(allowed)
        if is_mean and record.in_formula is None:
            span = np.hstack([span, *(intercepts(codes).means(span)[codes] for codes, _ in groups)])
        for term, columns in self._outside([x for x in side.terms if not self._is_grouping(x, groups)], span):
            if left_out := [x for x in self.analysis.read_by(term) if str(x) not in self._used]:
                yield f"the imputation left out '{left_out[0]}'"
            elif not is_mean or self._matters(term, columns):
                yield f"the imputation did not allow for the term '{label(term)}'"
        for group, slopes in side.slopes.items():
            codes = levels_of(self.frame, group)
            matches = [own for levels, own in groups if is_same_grouping(levels, codes)]
            if not matches and codes.max() + 1 < len(codes):
                yield f"the imputation did not allow for differences between the levels of '{label(group)}'"
            for term, columns in self._outside(slopes, self._matrix([x for own in matches for x in own])):
                if not is_mean or self._matters(term, columns, codes):
                    yield f"the imputation did not let '{label(term)}' vary by '{label(group)}'"

    def _matrix(self, terms: Sequence[Term]) -> Floats:
        return TermMatrix(terms, self.frame)(self.frame)[0]

    def _parsed(self, terms: Spelt) -> list[Term]:
        """Those of some recorded terms whose columns are still in the table."""
        parsed = [tuple(map(parse_expression, term)) for term in terms]
        columns = self.frame.columns
        return [
            x for x in parsed if all(name.name in columns for node in x for name in columns.names_read(node))
        ]

    def _linear(self, names: Collection[str]) -> list[Term]:
        functions = {name: self.record.linear.get(name, ["I"]) for name in (*names, *self._trusted)}
        return [(call(f, Name(x)),) for x, own in functions.items() if x in self.frame.columns for f in own]

    def _is_grouping(self, term: Term, groups: Sequence[tuple[Codes, Any]]) -> bool:
        """Fixed effects of participants, for which their varying intercepts stood."""
        values = [self.frame.value(node) for node in term]
        return len(term) == 1 and any(
            isinstance(values[0], Factor) and is_same_grouping(codes, values[0].used().codes)
            for codes, _ in groups
        )

    def _numbers(self, name: Any) -> Floats:
        value = self.frame.single(Name(str(name)))
        return value.codes.astype(float) if isinstance(value, Factor) else value.values

    def _is_function_of(self, name: Any, names: Collection[str]) -> bool:
        """Whether a column is among `names`, or was computed from them after the imputation."""
        if str(name) in names or set(self.record.derived.get(str(name), [""])) & set(names):
            return True
        values, present = self._numbers(name), [x for x in names if x in self.frame.columns]
        span = self._matrix([(Name(x),) for x in present if x not in self.record.derived])
        if residuals(span, values[:, None]).var() <= _MOST_UNEXPLAINED * values.var():
            return True
        sources = map(self._numbers, present)
        return any(is_monotone(x, values) and len(np.unique(x)) >= len(np.unique(values)) for x in sources)

    def _outside(self, terms: Sequence[Term], span: Floats) -> Iterator[tuple[Term, Floats]]:
        """The terms that add a direction which `span` lacks, each with the columns that it adds."""
        matrix = TermMatrix(terms, self.frame)
        x = matrix(self.frame)[0]
        for term in matrix.terms.terms:
            if not (positions := matrix.columns.get(label(term))):
                continue
            axes, sizes, _ = np.linalg.svd(
                residuals(x[:, : positions[0]], x[:, positions]), full_matrices=False
            )
            added = axes[:, sizes > 1e-6 * np.sqrt(len(x))]
            if added.size and np.linalg.norm(residuals(span, added), 2) ** 2 > _MOST_UNEXPLAINED:
                yield term, added

    def _matters(self, term: Term, columns: Floats, codes: Codes | None = None) -> bool:
        """Whether it biases the fit that the imputation lacked a term, or its slopes in the groups `codes`.

        If neither it nor the response is imputed, the bias is about the share of rows with imputed values
        times the share of the response's residual variance that the term explains.
        """
        analysis = self.analysis
        if any(name in self.imputed for name in (*analysis.responses, *analysis.read_by(term))):
            return True
        y = self._numbers(analysis.responses[0])[:, None]
        x = self._matrix(self._linear(list(map(str, analysis.predictors))))
        left, columns = residuals(x, y), residuals(x, columns) if codes is None else columns
        group = intercepts(np.zeros(len(y), np.intp) if codes is None else codes)
        left, columns = (own - group.means(own)[group.codes] for own in (left, columns))
        explained = np.sum(group.products(left * columns) ** 2 / group.products(columns**2).clip(1e-12))
        freedom = group.count * columns.shape[1]
        by_chance = (freedom + 3 * np.sqrt(2 * freedom)) / (len(y) - group.count)
        share = np.logical_or.reduce(list(self.imputed.values())).mean()
        return bool(share * (explained / np.sum(left**2) - by_chance) > _MOST_BIAS)
