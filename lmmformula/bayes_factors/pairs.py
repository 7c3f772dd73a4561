"""Contrasts among marginal means, each with its Bayes factor."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import Error, list_some
from ..notes import with_paper_form, without_advice
from ..posterior.draws import Posterior
from ..posterior.intervals import describe_draws
from ..posterior.marginal_means import Margins, check_size, labelled
from ..posterior.noted import noted
from .prior_choice import TestOptions

MAX_TESTS = 300
_ROUNDING = 1e-9
_READING = "BF10 above 1 favours a value other than zero. Each null model restricts only its own row."

type Contrasts = Mapping[str, Sequence[float]] | None


def contrast_table(
    posterior: Posterior,
    margins: Margins,
    compared: int,
    contrasts: Contrasts,
    *,
    level: float,
    summary: bool,
    tests: TestOptions | None,
) -> pd.DataFrame:
    """Contrast the cells of the grid's last `compared` factors, within each cell of the others."""
    cells = margins.grid.cells.to_frame(index=False)
    within = (
        cells.iloc[:, : cells.shape[1] - compared].drop_duplicates() if cells.shape[1] > compared else None
    )
    strata = 1 if within is None else len(within)
    levels = cells.iloc[: len(cells) // strata, -compared:]
    labels, coefficients = contrast_weights(levels, contrasts, strata, posterior.count)
    index = pd.Index(labels * strata, name="contrast")
    if within is not None:
        index = pd.MultiIndex.from_arrays(
            [*(column.repeat(len(labels)) for _, column in within.items()), index]
        )

    is_possible = ((coefficients != 0) @ ~margins.grid.is_present.reshape(strata, -1).T).T.ravel() == 0
    if not is_possible.any():
        raise Error("every contrast needs a combination of levels that no row of the data has.")
    index = index[is_possible]

    def contrast(by_cell: Floats) -> Floats:
        """Of an array whose first axis is the cells."""
        by_stratum = coefficients @ by_cell.reshape(strata, len(levels), -1)
        return by_stratum.reshape(len(is_possible), *by_cell.shape[1:])[is_possible]

    draws = labelled(contrast(margins.draws.swapaxes(0, 1)).swapaxes(0, 1), index, margins.target)
    if not summary:
        return draws
    table = describe_draws(draws.to_numpy(), level, draws.columns)
    subject = "Differences in" if contrasts is None else "Contrasts of"
    notes = [with_paper_form(note, "") for note in margins.notes(subject)]
    if tests:
        is_difference = (np.count_nonzero(coefficients, axis=1) == 2) & (coefficients.sum(axis=1) == 0)
        table, reasons = _with_tests(
            posterior, margins, table, contrast, np.tile(is_difference, strata)[is_possible], tests
        )
        notes += reasons
    return noted(table, *notes, level=level)


def slope_table(posterior: Posterior, margins: Margins, level: float, tests: TestOptions) -> pd.DataFrame:
    """Each cell's slope, with its Bayes factor against a slope of zero."""
    is_present = margins.grid.is_present
    draws = labelled(margins.draws[:, is_present], margins.grid.cells[is_present], margins.target)
    table = describe_draws(draws.to_numpy(), level, draws.columns)
    table, reasons = _with_tests(posterior, margins, table, lambda by_cell: by_cell[is_present], None, tests)
    return noted(table, *margins.notes("Estimates of"), *reasons, level=level)


def contrast_weights(
    levels: pd.DataFrame, contrasts: Contrasts, strata: int, draws: int
) -> tuple[list[str], Floats]:
    """Each contrast's label and its weights on the levels. Without `contrasts`, those of all pairs."""
    names = [" ".join(map(str, row)) for row in levels.itertuples(index=False)]
    if contrasts is None:
        if len(names) < 2:
            raise Error(
                f"{list_some(levels.columns)} has only one value here, so there is nothing to compare. "
                f"Give two or more, as in at={{{levels.columns[0]!r}: [...]}}, or use slopes()."
            )
        check_size(strata * math.comb(len(names), 2), max(draws, len(names)))
        first, second = np.array(list(combinations(range(len(names)), 2))).T
        names = [f"({name})" if "-" in name else name for name in names]
        labels = [f"{names[i]} - {names[k]}" for i, k in zip(first, second, strict=True)]
        return labels, np.eye(len(names))[first] - np.eye(len(names))[second]
    try:
        coefficients = np.array(list(contrasts.values()), dtype=float)
    except (AttributeError, TypeError, ValueError):
        coefficients = np.empty(0)
    if coefficients.shape[1:] != (len(names),) or not np.isfinite(coefficients).all():
        raise Error(
            f"contrasts maps each label to {len(names)} weights, one for each of {list_some(names, 12)}."
        )
    return [str(label) for label in contrasts], coefficients


def _with_tests(
    posterior: Posterior,
    margins: Margins,
    table: pd.DataFrame,
    contrast: Any,
    is_difference: Any,
    tests: TestOptions,
) -> tuple[pd.DataFrame, list[str]]:
    """`is_difference` marks the contrasts that are one cell minus another. It is None for slopes."""
    from .testing import contrast_bayes_factor

    results = np.full((len(table), 3), np.nan)
    remarks: dict[str, None] = {}
    priors: dict[str, list[str]] = {}
    reasons: dict[str, list[str]] = {}
    labels = [", ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in table.index]
    try:
        parameter, weights, faults = _tested(margins, contrast, is_difference, len(table))
    except Error as error:
        reasons[str(error)] = labels
    else:
        for row, label in enumerate(labels):
            try:
                if faults[row]:
                    raise Error(faults[row])
                name = f"the slope in {margins.slope}, {label}" if margins.slope else label
                found = contrast_bayes_factor(posterior, parameter, weights[row], name, tests)
            except Error as error:
                reasons.setdefault(str(error), []).append(label)
            else:
                results[row] = found.log_bf10, found.bf10, found.log_bf10_se
                priors.setdefault(f"{found.prior}.", []).append(label)
                # The first note describes each row's null model, which one sentence below does for all.
                remarks |= dict.fromkeys(found.notes[1:])
    notes = [with_paper_form(_READING, "Each null model fixed only its own contrast at zero.")] * bool(priors)
    if priors and margins.target.scale == "response" and not margins.is_linear:
        tested = f"The tests are of {margins.target.parameters[0]}, on the scale of its link."
        notes.append(with_paper_form(tested, "The tests are on the scale of the coefficients."))
    for heading, opening, texts in (
        ("Prior", "The test prior{} was", priors),
        ("No Bayes factor", "No Bayes factor was computed{}:", reasons),
    ):
        for text, rows in texts.items():
            which = f" for {list_some(map(repr, rows))}" * (len(rows) < len(table))
            in_paper = (
                f"{opening.format(which)} {re.sub(r' on it\b', ' on the contrast', without_advice(text))}"
            )
            notes.append(with_paper_form(f"{heading}{which}: {text}", in_paper))
    notes += remarks
    return table.assign(**dict(zip(("log_bf10", "bf10", "log_bf10_se"), results.T, strict=True))), notes


def _tested(margins: Margins, contrast: Any, is_difference: Any, rows: int) -> tuple[str, Floats, list[str]]:
    """The parameter, each row's weights on its columns, and why a zero there is not the row's null."""
    target, structure = margins.target, margins.target.structure
    parameter, predictors = target.parameters[0], structure.matrices.predictors
    if rows > MAX_TESTS:
        raise Error(f"at most {MAX_TESTS} rows are tested at once. Choose some levels with at=.")
    if margins.draws.ndim == 3:
        remedy = "scale='link'" if len(target.parameters) == 1 else f"dpar={parameter!r}, say"
        raise Error(f"the categories are not tested one by one. Give {remedy}.")
    if parameter not in predictors:
        raise Error(f"{parameter} has no linear formula. Give one of its formula's parameters as dpar=.")

    def weights_of(name: str) -> Floats:
        matrix = margins.matrix(name)
        found = contrast(matrix)
        return np.where(np.abs(found) > _ROUNDING * np.abs(matrix).max(axis=0), found, 0.0)

    weights = weights_of(parameter)
    special = {x.coefficient for x in structure.matrices.special if x.parameter == parameter}
    is_special = [name in special for name in predictors[parameter].matrix.names]
    checks = {
        "an offset enters the contrast.": weights[:, -1] != 0,
        "the formula makes it exactly zero.": ~weights.any(axis=1),
        "a special term enters the contrast. Test the term itself.": weights[:, :-1][:, is_special].any(
            axis=1
        ),
    }
    if target.scale == "response" and not margins.is_linear:
        # A link keeps the order of two means and the sign of a slope, but no other contrast's zero.
        remedy = "Give scale='link' to test it there."
        if is_difference is not None:
            is_kept = is_difference & (margins.slope is None)
            checks[f"it is zero on this scale where it is not zero on the link's. {remedy}"] = ~is_kept
        for other in (name for name in target.read if name != parameter):
            varies = (
                weights_of(other).any(axis=1) if other in predictors else other in structure.wiring.nonlinear
            )
            checks[f"{other} changes too, and enters the mean. {remedy}"] = np.broadcast_to(varies, rows)
    faults = [next((reason for reason, is_bad in checks.items() if is_bad[row]), "") for row in range(rows)]
    return parameter, weights[:, :-1], faults
