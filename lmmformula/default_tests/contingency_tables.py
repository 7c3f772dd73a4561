"""The Bayesian test of association in a two-way table of counts."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Floats
from ..bayes_factors.result import check_alternative
from ..errors import DataError, Error, PriorError, did_you_mean
from ..io.recording import recorded
from .array_inputs import as_counts, as_scale, refuse_table_options
from .contingency_result import ContingencyTest
from .count_models import TableModel

_PLANS = {
    "rows": "independent multinomial sampling, row totals fixed",
    "columns": "independent multinomial sampling, column totals fixed",
    "total": "joint multinomial sampling, grand total fixed",
    "none": "Poisson sampling, no total fixed",
    "both": "hypergeometric sampling, both margins fixed",
}
_MOST_WITH_BOTH_MARGINS = 1e7
_MOST_UNLABELLED_ROWS = 10
_MARGIN_LABELS = {"all", "total", "totals", "sum", "合計"}


@recorded(table_at=0)
def contingency(
    table: Any,
    *,
    sampling: str = "rows",
    prior: float = 1,
    alternative: str = "two-sided",
    data: Any = None,
    exclude: Mapping[str, str] | None = None,
) -> ContingencyTest:
    """Weigh the evidence that the rows and columns of a table of counts are associated.

    Parameters
    ----------
    table
        The counts, as an array, a frame or a file; a first column of text holds the rows' labels.
        With `data`, a formula as in R's ``xtabs``: ``"~ row + column"`` for a row per observation,
        or ``"count ~ row + column"``.
    sampling : {"rows", "columns", "total", "none", "both"}
        The totals that the design fixed. "both" is for 2 × 2 tables.
    prior
        The Dirichlet concentration, at least 1.
    alternative : {"two-sided", "greater", "less"}
        For a 2 × 2 table, "greater" says that the first row has the higher odds of the first column.
    exclude
        Maps a reason to a condition on the rows of `data` to leave out.

    References
    ----------
    Jamil, Ly, Morey, Love, Marsman and Wagenmakers (2017), Behavior Research Methods 49, 638-652.
    """
    check_alternative(alternative)
    if sampling not in _PLANS:
        raise Error(
            f"sampling must name what was fixed, one of {', '.join(map(repr, _PLANS))}, not {sampling!r}."
            + did_you_mean(str(sampling), _PLANS)
        )
    if as_scale(prior) < 1:
        raise PriorError(f"the prior concentration must be at least 1, not {prior!r}.")
    notes: list[str] = []
    if data is None:
        refuse_table_options(exclude=exclude)
    else:
        from .table_inputs import cross_tabulate

        table, notes = cross_tabulate(table, data, exclude)
    counts, rows, columns = _read_counts(table)
    has_effect = _check_plan(counts, sampling, alternative)
    model = TableModel(counts=counts, sampling=sampling, concentration=float(prior), alternative=alternative)
    fields = model.fields("log OR")
    if has_effect:
        effect = (
            f"the log odds ratio of {columns[0]} (against {columns[1]}), for {rows[0]} relative to {rows[1]}"
        )
    else:
        effect = "the set of log odds ratios between rows and columns"
        fields |= {
            "h1": "association",
            "h0": "independence",
        }
        fields |= dict.fromkeys(("find_quantiles", "find_estimate", "find_curves"))
    if alternative != "two-sided":
        fields["find_nearby"] = None  # each takes a double integral
    return ContingencyTest(
        **fields,
        model=model,
        has_default_prior=prior == 1,
        test="contingency table test",
        effect=effect,
        prior=f"Dirichlet with concentration {prior:g} on the cells",
        method="closed form" if alternative == "two-sided" else "quadrature",
        sample=f"{len(rows)} × {len(columns)} table, N = {int(counts.sum()):,}; {_PLANS[sampling]}",
        statistics={"counts": counts.astype(int), "rows": rows, "columns": columns, "sampling": sampling},
        notes=tuple(notes),
    )


def _check_plan(counts: Floats, sampling: str, alternative: str) -> bool:
    """Refuse what the plan cannot do, and tell whether the table has one odds ratio to estimate."""
    if sampling == "both" and (counts.shape != (2, 2) or counts.sum() > _MOST_WITH_BOTH_MARGINS):
        raise DataError(
            f"sampling='both' is for 2 × 2 tables of up to {_MOST_WITH_BOTH_MARGINS:,.0f} observations, but "
            f"this one is {counts.shape[0]} × {counts.shape[1]} with {counts.sum():,.0f}. Use another plan."
        )
    has_effect = counts.shape == (2, 2) and sampling != "both"
    if alternative != "two-sided" and not has_effect:
        raise Error("a one-sided test needs a 2 × 2 table in which at most one margin was fixed.")
    return has_effect


def _read_counts(table: Any) -> tuple[Floats, Sequence[str], Sequence[str]]:
    frame = None
    if isinstance(table, str | os.PathLike | Mapping) or hasattr(table, "columns"):
        table = frame = _label_rows(table)
    counts = as_counts(table, "each count")
    if counts.ndim != 2 or min(counts.shape) < 2:
        raise DataError(
            f"the table needs at least 2 rows and 2 columns of counts, but its shape is {counts.shape}."
        )
    if not counts.any():
        raise DataError("too few values: every count in the table is 0.")
    if frame is None:
        rows, columns = (range(1, size + 1) for size in counts.shape)
        return counts.copy(), [f"row {i}" for i in rows], [f"column {j}" for j in columns]
    row_labels, column_labels = ([str(label) for label in axis] for axis in frame.axes)
    for labels, lines in ((row_labels, counts), (column_labels, counts.T)):
        if labels[-1].strip().casefold() in _MARGIN_LABELS and np.array_equal(
            lines[-1], lines[:-1].sum(axis=0)
        ):
            raise DataError(
                f"'{labels[-1]}' holds the table's totals, which would be counted twice. Remove it."
            )
    return counts.copy(), row_labels, column_labels


def _label_rows(source: Any) -> Any:
    from pandas.api.types import is_numeric_dtype

    from ..io.sources import as_table

    if isinstance(source, str) and "~" in source and not os.path.exists(os.path.expanduser(source)):
        raise DataError("a formula needs data=.")
    frame = as_table(source)
    if frame.shape[1] and not is_numeric_dtype(frame.iloc[:, 0]):
        frame = frame.set_index(frame.columns[0])
    elif isinstance(source, str | os.PathLike):
        raise DataError(
            f"the first column, '{frame.columns[0]}', could hold counts or the rows' labels. Label the rows "
            "with text or, if each row is one observation, use a formula such as '~ group + answer'."
        )
    if text := [name for name, column in frame.items() if not is_numeric_dtype(column)]:
        raise DataError(
            f"column '{text[0]}' does not hold counts. If each row is one observation, pass the table as "
            "data= with a formula such as '~ group + answer'."
        )
    is_numbered = frame.index.name is None and is_numeric_dtype(frame.index)
    if frame.index.has_duplicates or (is_numbered and len(frame) > _MOST_UNLABELLED_ROWS):
        raise DataError(
            f"these {len(frame):,} rows look like observations, not counts. Pass them as data= with a "
            "formula such as '~ group + answer' or, if they are counts, give each row its own label."
        )
    return frame
