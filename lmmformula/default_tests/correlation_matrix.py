"""Correlations between the columns of a table."""

import os
import textwrap
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import apa
from ..bayes_factors.reportable import Reportable
from ..console import Printable, Prose
from ..errors import DataError, Error, list_some, warn
from .controls import Controls, read_controls
from .correlation_result import Correlation
from .table_inputs import is_formula, numbers, open_table, read_formula

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..report.tables import Table
    from ..report.write_up import WriteUp

_MOST_COLUMNS = 300
_MOST_CURVES = 28  # the pairs of eight columns
_STARS = (10, 30, 100)


@dataclass(frozen=True, eq=False, repr=False)
class CorrelationMatrix(Printable, Reportable):
    """A test of each pair of columns, on the rows that have both. `matrix["a", "b"]` gives one test."""

    values: pd.DataFrame
    tests: Mapping[tuple[str, str], Correlation]
    notes: tuple[str, ...]
    controls: tuple[str, ...] = ()

    @property
    def r(self) -> pd.DataFrame:
        """The sample coefficients: Pearson's r, or Kendall's tau."""
        return self._square(lambda test: test.coefficient, diagonal=1)

    @property
    def n(self) -> pd.DataFrame:
        """The number of complete pairs."""
        is_present = self.values.notna().astype(float)
        return (is_present.T @ is_present).astype(int)

    @property
    def log_bf10(self) -> pd.DataFrame:
        """The natural logs of the Bayes factors."""
        return self._square(lambda test: test.log_bf10)

    @property
    def bf10(self) -> pd.DataFrame:
        """The evidence for each correlation."""
        return self._square(lambda test: test.bf10)

    def to_frame(self) -> pd.DataFrame:
        """Give a row for each pair, with the unrestricted posterior median and 95% equal-tailed interval."""
        rows = [
            (
                *pair,
                test.statistics["n"],
                test.coefficient,
                test.log_bf10,
                test.bf10,
                *test.estimate,
            )
            for pair, test in self.tests.items()
        ]
        return pd.DataFrame(
            rows, columns=["x", "y", "n", "r", "log_bf10", "bf10", "median", "lower", "upper"]
        )

    def plot(self) -> "Figure":
        """Draw the scatter matrix, with each pair's posterior."""
        from ..plots.correlations import plot_scatter_matrix

        return plot_scatter_matrix(self)

    def text(self) -> str:
        """Report every pair in APA style."""
        first = self._first
        findings = "; ".join(
            f"{x} and {y}, {test.sample}, {test.names[0]} = {apa.format_bayes_factor(test.log_bf10)}, "
            f"{test.symbol} = {test.describe_estimate()}"
            for (x, y), test in self.tests.items()
        )
        held = f", controlling for {apa.join_words(self.controls)}" if self.controls else ""
        sentences = [
            f"Bayesian {first.test}s compared {first.hypotheses[0][:2]} ({first.h1}) with H₀ ({first.h0}) "
            f"for each pair's complete cases{held}.",
            f"The prior was {'the default, ' * first.has_default_prior}{first.prior}.",
            "With posterior medians and equal-tailed credible intervals, the results were as follows: "
            f"{findings}.",
        ]
        return Prose(" ".join([*sentences, *self.notes]))

    def to_dict(self) -> dict[str, Any]:
        """Give the result as strict JSON types."""
        settings = {name: getattr(self._first, name) for name in ("test", "alternative", "prior")}
        pairs = self.to_frame().to_dict("records")
        return apa.as_plain(settings | {"pairs": pairs, "notes": self.notes, "text": self.text()})

    def __getitem__(self, pair: tuple[str, str]) -> Correlation:
        if (test := self.tests.get(pair) or self.tests.get(pair[::-1])) is None:
            raise Error(f"there is no test of {pair}. The columns are {list_some(self.values.columns, 12)}.")
        return test

    def __repr__(self) -> str:
        first = self._first
        rows = [
            (
                f"{x} – {y}",
                test.statistics["n"],
                apa.format_number(test.coefficient, 3, bounded=True),
                test.log_bf10,
            )
            for (x, y), test in self.tests.items()
        ]
        table = pd.DataFrame(rows, columns=["", "n", first.sample.split()[0], first.names[0]]).set_index("")
        body = table.rename_axis(None).to_string(
            formatters={first.names[0]: apa.format_bayes_factor}, col_space=7
        )
        heading = [f"Bayesian {first.test}s, {' against '.join(first.hypotheses)}", f"Prior: {first.prior}"]
        return "\n".join([*heading, body, *(textwrap.fill(note, 100) for note in self.notes)])

    @property
    def _columns_read(self) -> Collection[str]:
        return list(self.values)

    def _apa_table(self) -> "Table":
        """Number the variables, and give their means, SDs and the lower triangle, with JASP's stars."""
        from ..report.tables import Table

        names, first = list(self.values), self._first
        table = pd.DataFrame({"Variable": [f"{k}. {name}" for k, name in enumerate(names, 1)]})
        table["n"], table["mean"], table["sd"] = (
            x.to_numpy() for x in (self.values.count(), self.values.mean(), self.values.std())
        )
        for k, x in enumerate(names[:-1]):
            below = (_starred(self.tests.get((x, y))) for y in names[k + 1 :])
            table[str(k + 1)] = [*[""] * k, "—", *below]
        held = f", controlling for {apa.join_words(self.controls)}" if self.controls else ""
        stars = " ".join(f"{'*' * k}{first.names[0]} > {limit}." for k, limit in enumerate(_STARS, 1))
        note = (
            f"{first.test.removesuffix(' test').capitalize()}s of each pair's complete cases{held}. {stars}"
        )
        return Table(table, "Means, standard deviations and correlations", note)

    def _write_up(self) -> "WriteUp":
        from ..report.evidence_tables import robustness_table
        from ..report.of_tests import describe_data, judge
        from ..report.tables import Table
        from ..report.write_up import Picture, Section, WriteUp

        first = self._first
        note = f"{' against '.join(first.hypotheses)}. The prior is {first.prior}. The median and the 95% "
        note += "equal-tailed credible interval are of the unrestricted coefficient."
        headings = {"x": "First", "y": "Second", "bf10": first.names[0], "r": first.sample.split()[0]}
        pairs = Table(
            self.to_frame(),
            "Correlations",
            note,
            headings,
            ("log_bf10",),
            bounded=("median", "lower", "upper"),
        )
        sections = [
            describe_data(self),
            Section("Results", tables={"matrix": self._apa_table(), "correlations": pairs}),
            Section("Figures", pictures=[Picture("The pairs and their posteriors", "", self.plot)]),
        ]
        if len(self.tests) <= _MOST_CURVES:
            ranges = robustness_table({" – ".join(pair): test for pair, test in self.tests.items()})
            sections.append(Section("Robustness", tables=ranges))
        verdict = judge(first.method, max(test.log_bf10_se for test in self.tests.values()))
        return WriteUp(f"Bayesian {first.test}s", [], verdict, sections)

    @property
    def _first(self) -> Correlation:
        return next(iter(self.tests.values()))

    def _square(self, pick: Callable[[Correlation], float], diagonal: float = np.nan) -> pd.DataFrame:
        names = self.values.columns
        square = np.where(np.eye(len(names)), diagonal, np.nan)
        for (x, y), test in self.tests.items():
            row, column = names.get_loc(x), names.get_loc(y)
            square[row, column] = square[column, row] = pick(test)
        return pd.DataFrame(square, index=names, columns=names)


def _starred(test: Correlation | None) -> str:
    if test is None:
        return ""
    return apa.format_number(test.coefficient, bounded=True) + "*" * sum(
        test.bf10 > limit for limit in _STARS
    )


def correlate_table(
    x: Any,
    y: Any,
    data: Any,
    exclude: Mapping[str, str] | None,
    control: Sequence[str],
    test_pair: Callable[..., Correlation],
) -> Correlation | CorrelationMatrix:
    """Test the pair or the columns that `x` and `y` name, or all the numeric columns of the table `x`."""
    table, notes = open_table(_as_frame(x) if data is None else data, exclude)
    controls = read_controls(table, control) if len(control) else None
    held, test_pair = controls.names if controls else (), partial(test_pair, controls=controls)
    if data is None:
        names = [name for name in map(str, table.select_dtypes(["number", "bool"])) if name not in held]
        if left_out := [name for name in map(str, table) if name not in (*names, *held)]:
            notes.append(f"Columns that do not hold only numbers were left out: {list_some(left_out)}.")
        return _correlate_all(table, names, notes, test_pair, controls)
    if y is None and np.ndim(x) == 1:
        return _correlate_all(table, [str(name) for name in x], notes, test_pair, controls)
    if y is None and is_formula(x, table):
        simple = read_formula(x, table.columns, groups="For repeated measures, use lmm.fit.")
        x, y = (simple.predictors[0], simple.response) if len(simple.predictors) == 1 else (x, None)
    if y is None:
        raise Error(
            'name two columns, as in correlation("a", "b", data=table), or a list of them for a matrix.'
        )
    result = test_pair(numbers(table, x).to_numpy(), numbers(table, y).to_numpy(), (str(x), str(y)))
    return replace(result, notes=(*notes, *result.notes))


def _as_frame(x: Any) -> Any:
    if isinstance(x, str | os.PathLike | Mapping) or hasattr(x, "columns"):
        return x
    if np.ndim(x) != 2:
        raise DataError("a correlation needs y as well, or a table with a column for each variable.")
    return pd.DataFrame(x).infer_objects()


def _correlate_all(
    table: pd.DataFrame,
    names: list[str],
    notes: list[str],
    test_pair: Callable[..., Correlation],
    controls: Controls | None,
) -> CorrelationMatrix:
    if not 2 <= len(set(names)) <= _MOST_COLUMNS:
        raise DataError(
            f"a matrix needs 2 to {_MOST_COLUMNS} numeric columns, but there are {len(set(names))}."
        )
    values = {name: numbers(table, name).to_numpy() for name in names}
    tests, refusals = {}, []
    for x, y in combinations(values, 2):
        try:
            tests[x, y] = test_pair(values[x], values[y], (x, y))
        except DataError as error:
            refusals.append(error)
    if not tests:
        raise refusals[0]
    if refusals:  # one constant column should not cost the rest of the matrix
        causes = list_some(list(dict.fromkeys(str(error).rstrip(".") for error in refusals)), 3)
        notes.append(f"{len(refusals)} of {len(refusals) + len(tests)} pairs could not be tested: {causes}.")
        warn(notes[-1])
    if not controls:
        return CorrelationMatrix(pd.DataFrame(values), tests, tuple(notes))
    has_controls = ~np.isnan(controls.columns).any(axis=1)
    return CorrelationMatrix(pd.DataFrame(values)[has_controls], tests, tuple(notes), controls.names)
