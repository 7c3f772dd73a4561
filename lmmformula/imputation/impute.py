"""Multiple imputation: `impute` checks its arguments, sets up a chain and collects the completed tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import whole_number
from ..designs import build_design
from ..designs.frames import Frame
from ..errors import DataError, Error, did_you_mean, list_some, warn
from ..formula import Name
from ..formula.terms import Term, label
from ..io.sources import as_table
from .analysis import Analysis, Side, SideMatrices, cheap_terms
from .compatible import CompatibleChain
from .derived import Derived, Values
from .linear import Clusters, Predictors, intercepts
from .patterns import chosen_columns, missing_cells
from .ranges import tails_off
from .sampler import ChainedEquations
from .supported_analyses import RECORD, describe
from .term_matrices import is_same_grouping, levels_of
from .variables import ImputedColumn, at_its_level, find_group, read_variables

_FIRST_ROUNDS = 4


def impute(
    data: Any,
    m: int = 20,
    seed: int | None = None,
    *,
    formula: str | Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    group: str | None = "auto",
    method: Mapping[str, str] | None = None,
    shift: Mapping[str, float] | None = None,
    iterations: int = 10,
) -> list[pd.DataFrame]:
    """Fill in the missing values `m` times. `fit` takes the list and pools the draws.

    Each incomplete column is drawn in turn from its regression on all the others. This is valid if values
    are missing at random given those columns, which must include the outcome. A column that was computed
    from others, such as a total or a z score, is computed again from their imputed values.

    Parameters
    ----------
    data
        A table or the path of a file. It is never modified.
    m, seed, iterations
        The number of completed tables, the seed, and the rounds through the columns for each table.
    formula
        The analysis, as `fit` takes it. The imputed values then follow its interactions, curves and group
        terms. Without it, `fit` refuses those that the imputation did not allow for.
    columns
        Those to impute and to impute from, beside the formula's; by default all. The others are left as
        they are.
    group
        The column of participants, if each has several rows. The regressions then have varying intercepts,
        and a column that is constant within participants stays so. "auto" finds names such as `id`,
        `participant` and `subject`.
    method
        Maps a column to "normal", "transformed" (the default for skewed and bounded numbers), "count",
        "ordinal" (for ratings and ordered factors), "logistic" (for labels and two values) or "pmm" (an
        observed value with a similar prediction, whose intervals can be too narrow).
    shift
        Maps a column to an amount that is added to its imputed values, to check how much a conclusion
        depends on their being missing at random. For a two-valued column it is added to the log odds of
        the second level.
    """
    for name, number, least in (("m", m, 1), ("iterations", iterations, 1), ("seed", seed or 0, 0)):
        whole_number(name, number, least)
    table = as_table(data)
    names = chosen_columns(table, columns)
    analysis = None if formula is None else Analysis(formula, table)
    options = {
        **({} if columns is None else {"columns": names}),
        **({} if group == "auto" else {"group": group}),
        **{key: dict(x) for key, x in (("method", method), ("shift", shift)) if isinstance(x, Mapping)},
    }
    group = find_group(table) if group == "auto" else group
    participants = None if group is None else (Name(str(chosen_columns(table, [group])[0])),)
    groups, keys = _read_groups(
        table, [*filter(None, [participants]), *(analysis.groups if analysis else ())]
    )
    in_formula = analysis.columns if analysis else []
    names = [
        name
        for name in dict.fromkeys([*names, *in_formula])
        if name != group and ((Name(str(name)),) not in keys or (analysis and name in analysis.predictors))
    ]
    methods, shifts = _by_column("method", method, names), _by_column("shift", shift, names)
    if analysis:
        analysis.refuse_other_parameters([name for name in in_formula if missing_cells(table[name]).any()])
    variables = read_variables(table, names, methods, in_formula)
    variables = [at_its_level(x, groups, participants and keys.get(participants)) for x in variables]
    barred = (
        dict.fromkeys(analysis.predictors, {*analysis.responses} - {*analysis.predictors}) if analysis else {}
    )
    derived = Derived(variables, groups, [*in_formula, *methods, *shifts], barred)
    _check_shifts(shifts, derived)
    if all(x.given.all() for x in variables):
        warn("no value is missing, so the completed tables are all the same. Fit the data as they are.")

    rng, shift_rng = np.random.default_rng(seed).spawn(2)
    if analysis:
        chain, sides, outcomes = _compatible_chain(rng, table, derived, groups, keys, analysis)
    else:
        chain, sides, outcomes = _plain_chain(rng, table, derived, groups, keys)
    record = describe(table, derived, sides, outcomes, analysis.predictors if analysis else None, options)
    rounds = chain.rounds_between_tables(iterations)
    chain.advance(rng, max(2 * _FIRST_ROUNDS, 3 * rounds))
    tables = []
    for _ in range(m):
        chain.advance(rng, rounds)
        tables.append(_completed(table, derived, chain.shifted(shift_rng, shifts)))
        tables[-1].attrs = {**table.attrs, RECORD: record}
    _warn_of_doubtful_counts([x for x in chain.variables if x.name not in {*methods, *shifts}], tables)
    return tables


def _plain_chain(
    rng: np.random.Generator,
    table: pd.DataFrame,
    derived: Derived,
    groups: Mapping[str, Clusters],
    keys: Mapping[Term, str],
) -> tuple[ChainedEquations, dict[str, Side], list[Any]]:
    """The chain, the terms that it allows for, and the columns whose regressions have those."""
    variables = [x for name, x in derived.variables.items() if name not in derived.relations]
    group = next(iter(keys), None)
    side = cheap_terms(variables, group, group and np.bincount(groups[keys[group]].codes))
    frame = Frame(table)
    common, _ = SideMatrices(side, frame, groups, keys)(frame)
    return ChainedEquations(rng, derived, common), {"mu": side}, [x.name for x in variables]


def _compatible_chain(
    rng: np.random.Generator,
    table: pd.DataFrame,
    derived: Derived,
    groups: Mapping[str, Clusters],
    keys: Mapping[Term, str],
    analysis: Analysis,
) -> tuple[ChainedEquations, dict[str, Side], list[Any]]:
    plain = ChainedEquations(rng, derived, Predictors(np.ones((len(table), 1)), groups))
    build_design(analysis.formulas, _completed(table, derived, plain.values))  # for its errors
    plain.advance(rng, _FIRST_ROUNDS)
    chain = CompatibleChain(rng, derived, groups, plain.values, analysis, keys, table)
    sides = {"mu": replace(analysis.mean, slopes={**dict.fromkeys(keys, ()), **analysis.mean.slopes})}
    sides |= {"sigma": analysis.sigma} if analysis.sigma else {}
    return chain, sides, [*analysis.responses, *(x.name for x in chain.outcomes)]


def _read_groups(table: pd.DataFrame, terms: Sequence[Term]) -> tuple[dict[str, Clusters], dict[Term, str]]:
    """The different grouping factors, and the key of each term among them."""
    frame, groups, keys = Frame(table), dict[str, Clusters](), {}
    for term in terms:
        codes = levels_of(frame, term)
        if codes.max() + 1 < len(codes):
            same = (key for key, own in groups.items() if is_same_grouping(own.codes, codes))
            keys[term] = next(same, label(term))
            groups.setdefault(keys[term], intercepts(codes))
    return groups, keys


def _completed(table: pd.DataFrame, derived: Derived, values: Values) -> pd.DataFrame:
    completed = table.copy(deep=False)
    for name, variable in derived.variables.items():
        if not variable.given.all():
            completed[name] = variable.completed(values[name])
    return completed


def _warn_of_doubtful_counts(variables: Sequence[ImputedColumn], tables: Sequence[pd.DataFrame]) -> None:
    """A small count looks like a rating with a floor. Say so where the choice changed the imputed values."""
    for x in variables:
        most = x.known.max()
        if x.is_complete or x.is_labelled or x.known.min() != 0 or most > 10 or not tails_off(x.known):
            continue
        imputed = np.concatenate([table[x.name].to_numpy(float)[~x.seen] for table in tables])
        if imputed.max() > most or np.mean(imputed == most) > 0.1:
            warn(
                f"'{x.name}' may be a rating that ends at {most:g}, or a count that can be higher. It was "
                f"taken for a {'count' if imputed.max() > most else 'rating'}, which changes its imputed "
                f"values. Choose with method={{{x.name!r}: 'ordinal'}} or method={{{x.name!r}: 'count'}}."
            )


def _by_column[T](option: str, given: Mapping[str, T] | None, names: Sequence[Any]) -> Mapping[str, T]:
    if given is not None and not isinstance(given, Mapping):
        raise Error(f"{option} maps each column's name to its {option}, but is {given!r}.")
    for name in given or ():
        if name not in names:
            raise DataError(
                f"{option} names '{name}', which is not imputed.{did_you_mean(str(name), map(str, names))}"
            )
    return given or {}


def _check_shifts(shifts: Mapping[str, float], derived: Derived) -> None:
    for name, shift in shifts.items():
        if not isinstance(shift, Real) or not math.isfinite(shift):
            raise Error(f"the shift of '{name}' must be a finite number, not {shift!r}.")
        variable = derived.variables.get(name)
        if variable is None or variable.is_complete:
            raise DataError(f"'{name}' has no missing value to shift.")
        if variable.is_labelled and variable.distinct != 2:
            raise DataError(f"'{name}' cannot be shifted: only numbers and columns with two levels can.")
        if variable.is_labelled and name in derived.relations:
            sources = list_some(map(repr, derived.origins(name)))
            raise DataError(f"'{name}' is computed from {sources}. Shift that instead.")
